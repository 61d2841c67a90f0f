"""`check` and `repair` on wheels that hold programs."""

import subprocess
from pathlib import Path

import pytest
from support import command, upstream_wheel
from support.elf import compile_c, tree_wheel, unzip

from sitewheels.elf.reader import read_elf

pytestmark = pytest.mark.network
MAIN = "int main() { return 42; }"
SITE_LOADER = "/cvmfs/soft/gentoo/lib64/ld-linux-x86-64.so.2"


def program_wheel(*flags, tag="py3-none-linux_x86_64"):
    compile_c("tree/demo/run", MAIN, *flags, glibc="2.28", shared=False)
    return tree_wheel(tag=tag)


def repair(wheel, *flags):
    return Path(command("repair", wheel, "--glibc", "2.17", *flags, "--json").json["wheels"][0]["wheel"])


@pytest.mark.parametrize("kind", [["-static", "-no-pie"], ["-static-pie", "-Wl,-z,pack-relative-relocs"]], ids=str)
@pytest.mark.parametrize("flags", [[], ["--rpath", "/opt", "--add-origin"]], ids=str)
def test_a_static_program_loads_anywhere_and_is_left_as_it_is(kind, flags):
    program = compile_c("tree/demo/run", MAIN, *kind, glibc="2.39", shared=False)
    wheel = tree_wheel(tag="py3-none-linux_x86_64")
    command("check", wheel, "--glibc", "2.17")
    repaired = unzip(repair(wheel, *flags)) / "demo/run"
    assert repaired.read_bytes() == program.read_bytes()
    assert subprocess.run([repaired]).returncode == 42


def test_the_static_program_of_maturin():
    wheel = upstream_wheel("maturin==1.17.0")
    command("check", wheel, "--target", "glibc217")
    assert repair(wheel).read_bytes() == wheel.read_bytes()


@pytest.mark.parametrize("place", [["--glibc", "2.17"], ["--target", "glibc217"]], ids=str)
def test_a_program_whose_loader_is_missing_does_not_load(place):
    wheel = program_wheel(f"-Wl,--dynamic-linker={SITE_LOADER}", tag="py3-none-manylinux2014_x86_64")
    said = command("check", wheel, *place, expect=1).out
    assert f"is a program for the loader {SITE_LOADER}, which is missing" in said
    assert "no manylinux tag is true of it" in said
    repaired = repair(wheel)
    command("check", repaired, *place)
    assert subprocess.run([unzip(repaired) / "demo/run"]).returncode == 42


def test_site_mode_keeps_a_loader_that_is_there():
    loader = str(Path("/lib64/ld-linux-x86-64.so.2").resolve())
    wheel = program_wheel(f"-Wl,--dynamic-linker={loader}")
    command("check", wheel, "--target", "here")
    done = command("repair", wheel, "--target", "here", "--rpath", "/opt", "--json").json["wheels"][0]["wheel"]
    assert done.endswith("-linux_x86_64.whl")
    assert read_elf(unzip(done) / "demo/run").interpreter == loader


def test_a_program_for_another_c_library_is_refused():
    wheel = program_wheel("-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1")
    assert "/lib/ld-musl-x86_64.so.1" in command("repair", wheel, "--glibc", "2.17", expect=1).err
