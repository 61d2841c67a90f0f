"""Damaged and hostile sdists."""

import tarfile
from pathlib import Path

import pytest
from support.archives import sdist

from sitewheels.util import archives
from sitewheels.util.errors import BadInput


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([("../escaped", tarfile.REGTYPE, "")], "climbs out"),
        ([("demo/link", tarfile.SYMTYPE, "../..")], "points outside"),
        (
            [("demo/link", tarfile.SYMTYPE, "../.."), ("demo/link/escaped", tarfile.REGTYPE, "")],
            "as a file and as a directory",
        ),
        ([("demo/link", tarfile.LNKTYPE, "../escaped")], "climbs out"),
        ([("demo/link", tarfile.LNKTYPE, "demo/absent")], "does not hold"),
        ([("demo/pipe", tarfile.FIFOTYPE, "")], "device or a pipe"),
        ([], "it is empty"),
    ],
)
def test_a_bad_sdist_is_refused(members, words):
    with pytest.raises(BadInput, match=words):
        archives.unpack_sdist(sdist(*members), Path("out"))
    assert not Path("escaped").exists()


def test_an_sdist_keeps_its_own_links_and_must_be_whole():
    archive = sdist(
        ("demo/a", tarfile.REGTYPE, "text"), ("demo/b", tarfile.SYMTYPE, "a"), ("demo/c", tarfile.LNKTYPE, "demo/a")
    )
    root = archives.unpack_sdist(archive, Path("out"))
    assert [path.read_text() for path in root.iterdir()] == ["text"] * 3
    archive.write_bytes(archive.read_bytes()[:-6])
    with pytest.raises(BadInput, match="truncated or damaged"):
        archives.unpack_sdist(archive, Path("again"))
