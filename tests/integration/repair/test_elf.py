"""Properties of reading and editing ELF files."""

import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.elf import answers, compile_c, extension_wheel, readelf, run_python, tree_wheel

from sitewheels.config.context import open_context
from sitewheels.elf import glibc
from sitewheels.elf.editor import rebind, simplify_relocations
from sitewheels.elf.image import DT, DamagedElf, mapped
from sitewheels.elf.reader import read_elf
from sitewheels.elf.string_table import move_section, reserve_space
from sitewheels.platform.glibc import BASELINE_GLIBC, GlibcVersion
from sitewheels.repair.loader import Loader
from sitewheels.repair.lowering import apply_plan, plan_lowering
from sitewheels.repair.rpaths import set_search_path
from sitewheels.repair.stage import repair_wheel
from sitewheels.wheel.wheel import Wheel

pytestmark = pytest.mark.network
SOURCE = """
#include <math.h>
#include <pthread.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
void *used[] = {pow, expf, pthread_once, pthread_sigmask, dlsym, fcntl64, memcpy};
long answer(void) { return pow(2, 5) + strlen("0123456789"); }
"""
LINKINGS = [
    "-Wl,--hash-style=gnu",
    "-Wl,--hash-style=sysv",
    "-Wl,-z,now,-z,noseparate-code",
    "-Wl,-z,pack-relative-relocs",
]
names = st.text("abcXYZ_09.", min_size=1, max_size=200)


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    directory = tmp_path_factory.mktemp("libraries")
    return [compile_c(directory / f"lib{n}.so", SOURCE, "-lm", flag, glibc="2.39") for n, flag in enumerate(LINKINGS)]


def fresh_copy(library):
    return Path(shutil.copy(library, tempfile.mkdtemp(dir="."))).absolute()


def imports_by_pyelftools(path):
    with path.open("rb") as file:
        elf = ELFFile(file)
        needs = elf.get_section_by_name(".gnu.version_r")
        versions = {aux["vna_other"]: (need.name, aux.name) for need, auxes in needs.iter_versions() for aux in auxes}
        indexes = elf.get_section_by_name(".gnu.version")
        return {
            (slot, symbol.name, *versions.get(indexes.get_symbol(slot)["ndx"], ("", "")))
            for slot, symbol in enumerate(elf.get_section_by_name(".dynsym").iter_symbols())
            if symbol["st_shndx"] == "SHN_UNDEF" and symbol.name
        }


def call(library, target, expression):
    run = run_python(target, ".", f"import ctypes; library = ctypes.CDLL({str(library)!r}); print({expression})")
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


@seeded(25)
@given(st.data())
def test_rebinding_changes_what_was_asked_and_nothing_else(libraries, data):
    path = fresh_copy(data.draw(st.sampled_from(libraries)))
    for _ in range(data.draw(st.integers(1, 3))):
        before = read_elf(path)
        chosen = data.draw(st.lists(st.sampled_from(before.imports), unique=True))
        places = st.just(("", "")) | st.tuples(st.sampled_from(["libc.so.6", "libnew.so"]), names)
        changes = {
            old.slot: old._replace(
                name=data.draw(names), **dict(zip(("library", "version"), data.draw(places), strict=True))
            )
            for old in chosen
        }
        rebind(path, list(changes.values()))
        after = read_elf(path)
        assert after.imports == tuple(changes.get(each.slot, each) for each in before.imports)
        assert {each[:4] for each in after.imports} == imports_by_pyelftools(path)
        assert (after.exports, after.soname) == (before.exports, before.soname)
        assert after.needed[: len(before.needed)] == before.needed
        assert {need[:2] for need in after.needs if "RELR" not in need.version} == {
            each[2:4] for each in after.imports if each.version
        }
        readelf("--all", path)
        if not after.needs:
            break


@seeded(10)
@given(st.data())
def test_lowering_in_any_steps_among_rpath_edits_gives_a_library_that_works(libraries, data):
    path = fresh_copy(data.draw(st.sampled_from(libraries)))
    for release in [*data.draw(st.lists(st.integers(18, 39), max_size=2)), 17]:
        set_search_path(path, data.draw(st.lists(names.map("/{}".format), max_size=3)))
        apply_plan(path, plan_lowering(read_elf(path), GlibcVersion(release)))
        assert glibc.required_by_file(read_elf(path)) <= GlibcVersion(release)
    lowered = path.read_bytes()
    apply_plan(path, plan_lowering(read_elf(path), BASELINE_GLIBC))
    assert path.read_bytes() == lowered
    assert [call(path, target, "library.answer()") for target in ("glibc217", "here")] == ["42", "42"]


@seeded(6)
@given(st.lists(st.integers(0, 400), min_size=1, max_size=150, unique=True))
def test_unpacked_relocations_fill_the_same_places(slots):
    source = (
        f"static char base[500]; char *table[401] = {{{', '.join(f'[{slot}] = base + {slot}' for slot in slots)}}};"
    )
    source += "int right(void) { int n = 0; for (int i = 0; i < 401; i++) n += table[i] == base + i; return n; }"
    path = compile_c("librelr.so", source, "-nostdlib", "-Wl,-z,pack-relative-relocs")
    assert read_elf(path).packed_relocations
    simplify_relocations(path)
    assert call(path, "glibc217", "library.right()") == str(len(slots))


def test_a_file_can_lose_its_last_version():
    source = "int gettid(void) __attribute__((weak)); long answer(void) { return gettid ? gettid() > 0 : 2; }"
    path = compile_c("libweak.so", source, "-nostartfiles", "-Wl,--no-as-needed", glibc="2.39")
    apply_plan(path, plan_lowering(read_elf(path), BASELINE_GLIBC))
    assert read_elf(path).needs == ()
    assert [call(path, target, "library.answer()") for target in ("glibc217", "here")] == ["2", "1"]


def test_relocation_tables_that_lie_apart_crash_the_old_loader_and_are_joined():
    extension_wheel("long answer(void) { return 42; }")
    with reserve_space(Path("tree/demo.abi3.so").absolute(), 1000, ()) as space:
        table = space.image.table(DT.RELA, DT.RELASZ)
        move_section(space.image, space.image.tags[DT.RELA], address := space.fill(table), len(table))
        space.set({DT.RELA: address})
    wheel = tree_wheel()
    assert [each == "42" for each in answers(wheel)] == [False, True]
    assert Wheel(wheel).binaries().glibc_floor == GlibcVersion(23)
    assert answers(
        repair_wheel(open_context(), Wheel(wheel), [Loader.typical(BASELINE_GLIBC)], Path("dist")).wheel
    ) == ["42", "42"]


def test_a_version_that_the_table_does_not_know_is_never_guessed(libraries):
    elf = read_elf(libraries[0])
    symbol = next(each for each in elf.imports if each.name == "pow")
    for name, version, weak in [
        ("pow", "GLIBC_2.77", True),
        ("stat", "GLIBC_2.77", False),
        ("x", "GLIBC_PRIVATE", True),
    ]:
        strange = symbol._replace(name=name, version=version, weak=weak)
        plan = plan_lowering(type(elf)(elf.architecture, imports=(strange,)), BASELINE_GLIBC)
        assert (plan.changes, plan.refused) == ((), (f"{name}@{version}",))


@seeded(400)
@given(st.data())
def test_a_damaged_file_is_read_or_refused(libraries, data):
    library = data.draw(st.sampled_from(libraries))
    content = bytearray(library.read_bytes())
    with mapped(library) as image:
        dynamic = next(each.offset for each in image.segments if each.type == 2)
    places = st.integers(0, 250).map(lambda n: n * 8) | st.integers(0, 60).map(lambda n: dynamic + n * 8)
    for at, value in data.draw(
        st.lists(st.tuples(places, st.integers(0, 2**64 - 1) | st.integers(0, 9000)), max_size=6)
    ):
        struct.pack_into("<Q", content, at, value)
    cut = data.draw(st.none() | st.integers(20, len(content) - 1))
    Path("damaged.so").write_bytes(content[:cut])
    try:
        read_elf(Path("damaged.so"))
    except DamagedElf:
        return
    assert cut is None or content[:64] != library.read_bytes()[:64]
