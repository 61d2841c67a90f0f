"""The one function that decides whether a wheel fits a platform."""

import random

import pytest
from packaging import tags as reference
from packaging.specifiers import SpecifierSet
from support.wheels import elf_bytes, make_platform, make_wheel

from sitewheels.elf.reader import Elf
from sitewheels.platform.architecture import X86_64, Architecture
from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.python import PythonVersion
from sitewheels.wheel.binaries import Binaries
from sitewheels.wheel.compatibility import (
    DeclaredWheel,
    default_python,
    fits_python,
    incompatibilities,
    meant_for_another,
)
from sitewheels.wheel.wheel import Wheel

INTERPRETERS = ["py2.py3", "py3", "py310", "py27", "cp27", "cp36", "cp38", "cp310", "cp311", "cp313", "cp314", "pp310"]
ABIS = ["none", "abi3", "cp38", "cp311", "cp313", "cp313t", "cp314t", "abi3.cp311", "abi3t", "pypy310_pp73"]
SYSTEMS = ["linux", "manylinux1", "manylinux2010", "manylinux2014", "musllinux_1_2", "macosx_11_0"]
SYSTEMS += [f"manylinux_2_{minor}" for minor in (5, 17, 24, 28, 34, 39)]
MACHINES = ["x86_64", "x86_64", "aarch64", "i686"]
LEGACY = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def declared(tag, requires_python="", cpu="generic"):
    return DeclaredWheel(reference.parse_tag(tag), requires_python, CpuLevel(cpu))


def tags_by_packaging(minor, threading, glibc, machine, manylinux):
    """Return what pip would accept, with no code of ours."""
    systems = [f"manylinux_2_{each}" for each in range(5, glibc + 1)]
    systems += [name for each, name in LEGACY.items() if each <= glibc]
    platforms = [f"{system}_{machine}" for system in [*systems, "linux"] if manylinux or system == "linux"]
    return {
        *reference.cpython_tags((3, minor), [f"cp3{minor}{threading}"], platforms),
        *reference.compatible_tags((3, minor), f"cp3{minor}", platforms),
    }


def test_it_agrees_with_packaging_on_random_wheels_and_platforms():
    chance, outcomes = random.Random(12), []
    for _ in range(40):
        minor, glibc, machine = chance.randint(8, 15), chance.choice([17, 28, 36]), chance.choice(MACHINES[:3])
        threading = "t" if minor >= 13 and chance.random() < 0.4 else ""
        manylinux, release = chance.random() < 0.8, f"3.{minor}.{chance.randrange(9)}"
        changes = {"observed_markers": {"python_full_version": release}} | ({} if manylinux else {"manylinux": ()})
        platform = make_platform(f"3.{minor}{threading}", f"2.{glibc}", machine, **changes)
        accepted = tags_by_packaging(minor, threading, glibc, machine, manylinux)
        for _ in range(150):
            platform_tags = [f"{chance.choice(SYSTEMS)}_{chance.choice(MACHINES)}" for _ in range(chance.randint(1, 3))]
            system = "any" if chance.random() < 0.2 else ".".join(platform_tags)
            python = chance.choice(["py3-none", f"cp3{minor}-cp3{minor}", "cp38-abi3"])
            if chance.random() < 0.6:
                python = f"{chance.choice(INTERPRETERS)}-{chance.choice(ABIS)}"
            wheel = declared(f"{python}-{system}", chance.choice(["", "", ">=3.10", "<3.12", f">=3.{minor}.4"]))
            expected = not wheel.tags.isdisjoint(accepted) and release in SpecifierSet(wheel.requires_python)
            assert (not incompatibilities(wheel, platform)) == expected, (wheel, platform)
            outcomes.append(expected)
    assert min(outcomes.count(True), outcomes.count(False)) > 500


@pytest.mark.parametrize(
    ("wheel", "name", "said"),
    [
        (declared("cp311-cp311-win_amd64"), "platform", "it is for win_amd64, not for Linux with glibc"),
        (declared("cp311-cp311-linux_aarch64"), "platform", "it is for aarch64, and the target is x86_64"),
        (declared("cp38.cp39-none-any"), "python", "for Python 3.8, 3.9, not 3.11"),
        (declared("cp312-abi3-linux_x86_64"), "python", "for Python 3.12 or later, not 3.11"),
        (declared("py2-none-any"), "python", "fits no CPython from 3.8 on"),
        (declared("py3-none-any", ">=3.11.4"), "python", "requires Python >=3.11.4, not 3.11.2"),
        (declared("py3-none-any", cpu="x86-64-v4"), "cpu", "needs an x86-64-v4 CPU, and the target's is x86-64-v3"),
        (declared("py3-none-manylinux_2_28_x86_64"), "tag", "pip refuses the tag manylinux_2_28_x86_64"),
    ],
)
def test_each_reason_is_named(wheel, name, said):
    (finding,) = incompatibilities(wheel, make_platform(observed_markers={"python_full_version": "3.11.2"}))
    assert (finding.name, finding.repairable) == (name, name == "tag")
    assert said in finding.detail
    assert meant_for_another([finding]) == ([] if name == "tag" else [finding])


@pytest.mark.parametrize(
    ("files", "tag", "said"),
    [
        ({"a.abi3.so": elf_bytes()}, "linux_x86_64", None),
        ({"a.abi3.so": elf_bytes(), "helper.so": elf_bytes(machine=183)}, "linux_x86_64", None),
        ({"a.abi3.so": elf_bytes(), "a.cpython-38-x86_64-linux-gnu.so": elf_bytes()}, "linux_x86_64", None),
        ({"a.cpython-38-x86_64-linux-gnu.so": elf_bytes()}, "linux_x86_64", "named for another Python than 3.11"),
        ({"a.abi3.so": elf_bytes(machine=183)}, "linux_x86_64", "its tag says x86_64, and its files are for aarch64"),
        ({"helper.so": elf_bytes(machine=183)}, "any", "it is for aarch64, and the target is x86_64"),
        ({"a.abi3.so": elf_bytes(), "b.abi3.so": elf_bytes(machine=183)}, "linux_x86_64", "unlike the other extension"),
    ],
)
def test_the_binaries_must_agree_too(files, tag, said):
    wheel = Wheel(make_wheel(tag=f"py3-none-{tag}", files=files))
    assert incompatibilities(wheel, make_platform()) == []
    details = [finding.detail for finding in incompatibilities(wheel, make_platform(), wheel.binaries())]
    assert [said in detail for detail in details] == ([True] if said else [])


def test_a_note_in_a_file_raises_the_cpu_level():
    binaries = Binaries(X86_64, {"a.so": Elf(X86_64, cpu=CpuLevel.X86_64_V4)}, {})
    (finding,) = incompatibilities(declared("py3-none-linux_x86_64"), make_platform(), binaries)
    assert (finding.name, finding.file) == ("cpu", "a.so")


def test_files_that_we_cannot_read_never_fit():
    binaries = Binaries(Architecture("s390x"), {}, {})
    (finding,) = incompatibilities(declared("py3-none-linux_s390x"), make_platform(architecture="s390x"), binaries)
    assert "cannot read" in finding.detail


def test_the_python_to_try_a_wheel_on():
    assert fits_python(declared("cp38-abi3-linux_aarch64"), PythonVersion(12))
    assert not fits_python(declared("cp38-abi3-linux_x86_64"), PythonVersion(13, free_threaded=True))
    preferred = [PythonVersion(9), PythonVersion(25)]
    assert default_python(declared("cp310-abi3-linux_x86_64"), preferred) == PythonVersion(25)
    assert default_python(declared("py3-none-any"), []) == PythonVersion.running()
    assert default_python(declared("cp38-cp38-linux_x86_64"), preferred) == PythonVersion(8)
