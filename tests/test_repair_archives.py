"""Damaged and hostile wheels and sdists."""

import io
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from repair_support import extension_wheel, make_wheel
from support import sitewheels

from sitewheels import archives
from sitewheels.context import open_context
from sitewheels.errors import BadInput
from sitewheels.repair.package import read_package
from sitewheels.repair.stage import Goal, repair_wheel


def plain_wheel():
    Path("tree").mkdir(exist_ok=True)
    Path("tree/demo.py").write_text("VALUE = 1\n")
    return make_wheel()


def rewritten(wheel, changes):
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)
    return wheel


def sdist(*members):
    with tarfile.open("demo-1.tar.gz", "w:gz") as archive:
        for name, kind, content in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            member.size, member.linkname = (len(content), "") if kind == tarfile.REGTYPE else (0, content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return Path("demo-1.tar.gz")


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
        ({"other-1.dist-info/METADATA": b""}, "2 .dist-info folders"),
    ],
)
def test_a_bad_wheel_is_refused(changes, words):
    with pytest.raises(BadInput, match=words):
        read_package(rewritten(plain_wheel(), changes))


@pytest.mark.parametrize("command", ["check", "repair"])
def test_both_commands_report_a_truncated_zip_and_a_truncated_elf(command):
    wheel = extension_wheel("long answer(void) { return 1; }")
    wheel.write_bytes(wheel.read_bytes()[:-100])
    assert "truncated or damaged" in sitewheels(command, wheel, "--glibc", "2.17", expect=2).err
    module = Path("tree/demo.abi3.so")
    module.write_bytes(module.read_bytes()[:5000])
    assert "demo.abi3.so is a damaged ELF file" in sitewheels(command, make_wheel(), "--glibc", "2.17", expect=2).err
    assert not Path("dist").exists()


def test_an_empty_extension_module_is_refused():
    Path("tree").mkdir()
    Path("tree/demo.abi3.so").touch()
    with pytest.raises(BadInput, match="is not an ELF library"):
        read_package(make_wheel())


def test_a_bomb_is_refused_from_its_listing(monkeypatch):
    monkeypatch.setattr(archives, "HARMLESS_BYTES", 10**6)
    with pytest.raises(BadInput, match="zip bomb"):
        read_package(rewritten(plain_wheel(), {"zeros": bytes(10**7)}))
    with pytest.raises(BadInput, match="zip bomb"):
        archives.unpack_sdist(sdist(("demo/zeros", tarfile.REGTYPE, "0" * 10**7)), Path("out"))
    assert not Path("out/demo/zeros").exists()


def test_too_many_members_are_refused(monkeypatch):
    monkeypatch.setattr(archives, "MOST_MEMBERS", 3)
    with pytest.raises(BadInput, match="more than 3 members"):
        read_package(plain_wheel())


def test_memory_does_not_grow_with_a_members_size():
    Path("tree").mkdir()
    with Path("tree/data.bin").open("wb") as file:
        file.truncate(60 * 10**6)
    wheel = extension_wheel("long answer(void) { return 1; }")
    tracemalloc.start()
    try:
        assert repair_wheel(open_context(), wheel, Goal("2.17"), Path("dist")).edits
        assert tracemalloc.get_traced_memory()[1] < 15 * 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([("../escaped", tarfile.REGTYPE, "")], "climbs out"),
        ([("demo/link", tarfile.SYMTYPE, "../..")], "points outside"),
        (
            [("demo/link", tarfile.SYMTYPE, "../.."), ("demo/link/escaped", tarfile.REGTYPE, "")],
            "as a file and as a folder",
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
