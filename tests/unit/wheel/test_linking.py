"""How the loader would link a wheel's files to each other."""

import pytest
from support.wheels import elf_bytes, make_wheel

from sitewheels.elf.reader import Elf, Import
from sitewheels.platform.architecture import X86_64
from sitewheels.platform.glibc import GlibcVersion
from sitewheels.util.errors import BadInput
from sitewheels.wheel.binaries import Binaries, read_binaries
from sitewheels.wheel.linking import origin_rpath


def external(files):
    binaries = read_binaries(make_wheel(tag="cp38-abi3-linux_x86_64", files=files))
    return {link.request.library: link.request.directories for link in binaries.external_links}


@pytest.mark.parametrize(("kind", "missing"), [("rpath", {}), ("runpath", {"libinner.so": ()})])
def test_rpath_is_inherited_and_runpath_is_not(kind, missing):
    libraries = {"libs/libouter.so": elf_bytes("libinner.so"), "libs/libinner.so": elf_bytes()}
    assert external({"a.abi3.so": elf_bytes("libouter.so", **{kind: "$ORIGIN/libs"}), **libraries}) == missing


def test_directories_outside_the_wheel_are_passed_on_to_the_loader():
    assert external({"a.abi3.so": elf_bytes("libz.so", rpath="$ORIGIN:/opt/lib:relative")}) == {
        "libz.so": ("/opt/lib",)
    }


def test_libraries_that_need_each_other_are_followed_once():
    one, two = elf_bytes("two.so", rpath="$ORIGIN", soname="one.so"), elf_bytes("one.so", "libc.so.6", rpath="$ORIGIN")
    assert external({"one.so": one, "two.so": two}) == {"libc.so.6": ()}


def test_data_directories_are_where_an_installer_puts_them():
    assert origin_rpath("demo-1.0.data/platlib/a.so", "b.so") == "$ORIGIN"
    assert origin_rpath("demo/a.so", "demo-1.0.data/data/lib/b.so") == "$ORIGIN/../../.."


def test_a_damaged_file_is_named():
    with pytest.raises(BadInput, match=r"a\.so is a damaged ELF file"):
        external({"a.so": elf_bytes()[:100]})


@pytest.mark.parametrize(("version", "floor"), [("GLIBC_2.25", GlibcVersion(25)), ("GLIBC_PRIVATE", None)])
def test_the_glibc_floor_comes_from_the_imports(version, floor):
    binaries = Binaries(
        X86_64, {"a.so": Elf(X86_64, imports=(Import(1, "getrandom", "libc.so.6", version, False),))}, {}
    )
    assert binaries.glibc_floor == floor
    assert binaries.imports_with({version}) == [f"getrandom@{version}"]
