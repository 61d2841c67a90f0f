"""The lowering table and the compatibility library, against real releases of glibc."""

import os
import platform
import shutil
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from support import PROJECTS, require, sitewheels
from support.elf import compile_c, on_loader, sysroot, tree_wheel, unzip

from sitewheels.config.context import open_context
from sitewheels.elf import glibc
from sitewheels.elf.reader import read_elf, read_symbols
from sitewheels.platform.glibc import BASELINE_GLIBC
from sitewheels.platform.versions import version_order
from sitewheels.repair import lowering
from sitewheels.repair.compat_library import compat_library
from sitewheels.util.cache import Cache

pytestmark = pytest.mark.network
HOST = platform.libc_ver()[1]
NO_SECCOMP = 77


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """One program: as linked on 2.39, and lowered to each release, where it keeps whatever that release has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("programs"))
        source = (PROJECTS / "new-glibc" / "exercise.c").read_text()
        flags = ["-lm", "-fPIE", "-pie", "-Wl,-z,pack-relative-relocs"]
        found = {"2.39": compile_c("tree/demo/exercise", source, *flags, glibc="2.39", shared=False)}
        wheel = tree_wheel(tag="py3-none-linux_x86_64")
        for release in {"2.17", "2.28", HOST}:
            (done,) = sitewheels("repair", wheel, "--glibc", release, "--out", release, "--json").json["wheels"]
            found[release] = unzip(done["wheel"]) / "demo" / "exercise"
        return found


def in_glibc_2_39(names):
    """Leave out what has a version from after the newest sysroot."""
    return [name for name in names if max(map(version_order, glibc.symbols()[name])) <= (2, 39)]


def run(loader, program, *arguments):
    done = on_loader(loader, program, *arguments, cwd=tempfile.mkdtemp(dir="."))
    require(done.returncode != NO_SECCOMP, "seccomp")
    assert done.returncode == 0, done.stderr
    return done


def test_the_program_calls_every_function_of_the_library(programs):
    exported = {name for name in read_elf(compat_library(open_context())).exports if not name.startswith("_")}
    corrected = {name for name, behaviour in lowering.table().changed.items() if behaviour.corrected}
    assert exported == {lowering.COMPAT_PREFIX + name for name in lowering.table().compat | corrected}
    # test_behaviour.py calls the others.
    wanted = {lowering.COMPAT_PREFIX + name for name in in_glibc_2_39(lowering.table().compat) if "_ZGV" not in name}
    program = read_elf(programs["2.17"])  # which holds its own copy of a variable, and so exports that name
    uncalled = wanted - {symbol.name for symbol in program.imports} - program.exports
    assert uncalled == {lowering.COMPAT_PREFIX + name for name in ("fmemopen", "strfromf128", "strtof128")}


def test_the_program_needs_lowering(programs):
    assert "version `GLIBC_2.38' not found" in on_loader("2.17", programs["2.39"]).stderr


@pytest.mark.parametrize("kernel", [(), ("old",)], ids=["this kernel", "old kernel"])
@pytest.mark.parametrize(
    ("lowered_to", "loader"), [("2.17", "2.17"), ("2.17", "2.28"), ("2.28", "2.28"), ("2.17", None), ("2.17", "2.39")]
)
def test_each_function_does_what_glibcs_own_does(programs, lowered_to, loader, kernel):
    ours = run(loader, programs[lowered_to], *kernel)
    assert ours.stdout.endswith("destructor of the main thread\n")
    for own in (run("2.39", programs["2.39"], *kernel), run(None, programs[HOST], *kernel)):
        pairs = zip(ours.stdout.splitlines(), own.stdout.splitlines(), strict=True)
        assert not "\n".join(f"ours: {one}\nglibc: {other}" for one, other in pairs if one != other)


def test_getentropy_works_on_a_kernel_without_getrandom(programs):
    assert run("2.17", programs["2.17"], "old").stderr == "getentropy 1\n"


@pytest.mark.compiler
def test_this_machines_compiler_makes_a_library_for_the_oldest_glibc(programs, tmp_path):
    library = compat_library(replace(open_context(), cache=Cache(tmp_path / "cache"), offline=True))
    directory = shutil.copytree(programs["2.17"].parents[1], tmp_path / "copy")
    shutil.copyfile(library, next(directory.glob("demo.libs/*")))
    assert run("2.17", directory / "demo" / "exercise").stdout == run("2.39", programs["2.39"]).stdout


def test_a_machine_with_no_compiler_downloads_one(tmp_path, monkeypatch):
    shared = open_context().cache.root / "conda"
    sysroot("2.17")
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "conda").symlink_to(shared)
    monkeypatch.setenv("PATH", os.devnull)
    library = compat_library(replace(open_context(), cache=Cache(tmp_path / "cache")))
    assert glibc.required_by_file(read_elf(library)) <= BASELINE_GLIBC


def test_every_entry_has_a_reason_and_names_versions_that_exist():
    written = tomllib.loads(lowering.TABLE.read_text())
    assert all(entry["reason"].endswith(".") for entries in written.values() for entry in entries)
    known = glibc.symbols()
    for (name, version), older in lowering.table().rebindings.items():
        assert version in known[name], name
        assert older.version in known[older.name], name
        assert version_order(older.version) < version_order(version)
    assert lowering.table().compat | lowering.table().changed.keys() <= known.keys()


def test_versions_said_to_be_the_same_code_have_one_address():
    libraries = [Path(sysroot("2.39"), "lib64", name) for name in ("libc.so.6", "libm.so.6")]
    address = {(each.name, each.version): each.address for path in libraries for each in read_symbols(path)}
    same = {new: older[:2] for new, older in lowering.table().rebindings.items() if older.same_code}
    assert len(same) > 150
    assert [new for new, older in same.items() if address[new] != address[older]] == []


@pytest.mark.parametrize("release", ["2.17", "2.28"])
def test_every_entry_binds_on_the_real_loader(release):
    wanted = [
        *(each for each in lowering.table().rebindings if in_glibc_2_39(each[:1])),
        *((name, max(glibc.symbols()[name], key=version_order)) for name in in_glibc_2_39(lowering.table().compat)),
    ]
    lines = [
        f'extern char s{n}[]; __asm__(".symver s{n},{name}@{version}"); void *p{n} = s{n};'
        for n, (name, version) in enumerate(sorted(set(wanted)))
        if not name.endswith("attr_default_np")
    ]
    library = compile_c("tree/demo/liball.so", "\n".join(lines), "-lm", "-lmvec", glibc="2.39")
    compile_c("tree/demo/main", "int main() { return 42; }", "-Wl,--no-as-needed", library, glibc="2.39", shared=False)
    (done,) = sitewheels("repair", tree_wheel(), "--glibc", release, "--json").json["wheels"]
    program = unzip(done["wheel"]) / "demo" / "main"
    for loader in (release, None, "2.39"):
        ran = on_loader(loader, program)
        assert (ran.returncode, ran.stderr) == (42, "")
