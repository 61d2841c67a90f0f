"""Damaged and hostile wheels and sdists."""

import tarfile
import zipfile
from pathlib import Path

import pytest
from support.archives import sdist
from support.elf import tree_wheel

from sitewheels.util import archives
from sitewheels.util.errors import BadInput
from sitewheels.wheel.binaries import read_binaries


def plain_wheel():
    Path("tree").mkdir(exist_ok=True)
    Path("tree/demo.py").write_text("VALUE = 1\n")
    return tree_wheel()


def rewritten(wheel, changes):
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)
    return wheel


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"../escaped": b""}, "climbs out"),
        ({"/escaped": b""}, "climbs out"),
        ({"demo.py": b"VALUE = 2\n"}, "does not match its hash"),
        ({"demo.py": b""}, "does not match its size"),
        ({"demo.py": None}, "RECORD lists demo.py"),
        ({"more.py": b""}, "no secure hash for more.py"),
        ({"demo-1.0.dist-info/RECORD": None}, "has no RECORD"),
        ({"demo-1.0.dist-info/RECORD": b"\xff,"}, "not rows of path"),
        ({"other-1.dist-info/METADATA": b""}, "2 .dist-info directories"),
    ],
)
def test_a_bad_wheel_is_refused(changes, words):
    with pytest.raises(BadInput, match=words):
        read_binaries(rewritten(plain_wheel(), changes))


def test_an_empty_extension_module_is_refused():
    Path("tree").mkdir()
    Path("tree/demo.abi3.so").touch()
    with pytest.raises(BadInput, match="is not an ELF library"):
        read_binaries(tree_wheel())


def test_a_bomb_is_refused_from_its_listing(monkeypatch):
    monkeypatch.setattr(archives, "UNCHECKED_BYTES", 10**6)
    with pytest.raises(BadInput, match="zip bomb"):
        read_binaries(rewritten(plain_wheel(), {"zeros": bytes(10**7)}))
    with pytest.raises(BadInput, match="zip bomb"):
        archives.unpack_sdist(sdist(("demo/zeros", tarfile.REGTYPE, "0" * 10**7)), Path("out"))
    assert not Path("out/demo/zeros").exists()


def test_too_many_members_are_refused(monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 3)
    with pytest.raises(BadInput, match="more than 3 members"):
        read_binaries(plain_wheel())
