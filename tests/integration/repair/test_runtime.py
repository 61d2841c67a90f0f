"""Private copies of libstdc++, libgcc_s and libgomp, beside the system's own on the real loaders."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import command
from support.elf import answers, compile_c, compile_cxx, names_in, on_loader, readelf, tree_wheel, unzip
from support.wheels import elf_bytes, write

from sitewheels.config.context import open_context
from sitewheels.elf.reader import read_elf
from sitewheels.platform.architecture import X86_64
from sitewheels.repair import runtime
from sitewheels.repair.stage import prepare
from sitewheels.util.cache import Cache
from sitewheels.util.files import sha256_of
from sitewheels.wheel.record import load_record

pytestmark = pytest.mark.network
MANYLINUX2014 = "manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
# Streams, locales, threads and exceptions, with an instance of a template that libstdc++ has too.
WORK = r"""
#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>
template std::basic_stringstream<char>::basic_stringstream();
extern "C" long answer() {
    std::stringstream text;
    std::thread([&] { text << std::setprecision(3) << 40.04; }).join();
    try {
        return std::vector<int>().at(1);
    } catch (const std::out_of_range &) {
        return std::stol(text.str()) + 2;
    }
}
extern "C" std::ostream *new_stream() { return new std::ostringstream; }
extern "C" long write_to(std::ostream *stream) { return (*stream << 1.5).tellp(); }
extern "C" void fail() { throw std::invalid_argument(std::string("forty-two")); }
"""
# Needs no more than GCC 4.8's runtime.
OLD_CATCHER = r"""
#define _GLIBCXX_USE_CXX11_ABI 0
#include <cstring>
#include <stdexcept>
extern "C" long catches(void (*fail)()) {
    try { fail(); } catch (const std::logic_error &error) { return std::strlen(error.what()); }
    return 0;
}
"""
LOAD = "from ctypes import *; one = CDLL('./one/lib.so'); "


def repair(wheel, *flags):
    return Path(command("repair", wheel, *(flags or ["--glibc", "2.17"]), "--json").json["wheels"][0]["wheel"])


def library_wheel(name, source, *flags, compiler=compile_cxx):
    compiler(f"tree-{name}/{name}/lib.so", source, *flags)
    return tree_wheel(f"tree-{name}", tag="py3-none-manylinux_2_28_x86_64", name=name)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The same C++ library in two wheels, as it was built and as it was repaired."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("wheels"))
        built = {name: library_wheel(name, WORK) for name in ("one", "two")}
        return {"built": built["one"], **{name: repair(wheel).absolute() for name, wheel in built.items()}}


def test_check_says_that_repair_can_supply_the_runtime(wheels):
    assert "version `" in answers(wheels["built"], LOAD)[0]
    for place in (["--glibc", "2.17"], ["--target", "glibc217"]):
        (found,) = command("check", wheels["built"], *place, "--json", expect=1).json["wheels"][0]["targets"]
        assert found["curable"]
        assert "version" in [each["kind"] for each in found["obstacles"]]
        command("check", wheels["one"], *place)


@pytest.mark.parametrize("order", ["{system}; {ours}", "{ours}; {system}"], ids=["system first", "ours first"])
@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_it_works_beside_the_systems_runtime(wheels, order, mode):
    loads = order.format(system=f"CDLL('libstdc++.so.6', {mode})", ours=f"one = CDLL('./one/lib.so', {mode})")
    assert answers(wheels["one"], f"from ctypes import *; {loads}; print(one.answer())") == ["42", "42"]


def test_repaired_wheels_share_one_copy_and_can_pass_objects(wheels):
    code = """two = CDLL('./two/lib.so'); one.new_stream.restype = c_void_p
copies = {line.split()[-1] for line in open('/proc/self/maps') if 'libstdc++' in line}
print(two.write_to(c_void_p(one.new_stream())), len(copies))"""
    assert answers(wheels["one"], LOAD + code, [wheels["two"]]) == ["3 1", "3 1"]


def test_an_exception_unwinds_from_our_runtime_into_the_systems(wheels):
    untouched = library_wheel("old", OLD_CATCHER)
    assert answers(wheels["one"], LOAD + "print(CDLL('./old/lib.so').catches(one.fail))", [untouched]) == ["9", "9"]


def test_the_wheel_is_manylinux_and_carries_its_licence_and_sbom(wheels):
    wheel, tree = wheels["one"], unzip(wheels["one"])
    assert wheel.name.endswith(MANYLINUX2014)
    shown = json.loads(subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel]))
    assert shown["overall_tag"] == "manylinux_2_17_x86_64"
    (copy,) = tree.glob("one.libs/libstdc++*")
    assert "UNIQUE" not in readelf("--all", copy)
    assert not any(version.startswith(("GLIBCXX", "CXXABI")) for version in read_elf(copy).versions)
    licences = tree / "one-1.0.dist-info/licenses/gcc-runtime"
    assert "GNU GENERAL PUBLIC LICENSE" in (licences / "COPYING3").read_text()
    assert "GCC RUNTIME LIBRARY EXCEPTION" in (licences / "COPYING.RUNTIME").read_text()
    (component,) = json.loads((tree / "one-1.0.dist-info/sboms/sitewheels-runtime.cdx.json").read_text())["components"]
    assert (component["name"], component["hashes"][0]["content"]) == ("libstdcxx", sha256_of(copy))
    assert any(f"libstdcxx {runtime.GCC}" in edit for edit in load_record(wheel).repairs)


def test_repairing_again_gives_the_same_bytes(wheels):
    assert sha256_of(repair(wheels["built"])) == sha256_of(wheels["one"])
    assert sha256_of(repair(wheels["one"], "--glibc", "2.17", "--out", "twice")) == sha256_of(wheels["one"])


def test_a_wheel_that_the_systems_runtime_serves_gets_no_copy():
    assert not any("libstdc++" in name for name in names_in(repair(library_wheel("old", OLD_CATCHER))))


def test_only_new_arithmetic_comes_from_the_private_libgcc():
    source = """
    #include <pthread.h>
    __int128 __divmodti4(__int128, __int128, __int128 *);
    static void add_two(long **sum) { **sum += 2; }
    static void *leave(void *sum) { long *kept __attribute__((cleanup(add_two))) = sum; pthread_exit(0); }
    long answer(void) {
        __int128 rest; pthread_t thread; long sum = __divmodti4(81, 2, &rest);
        pthread_create(&thread, 0, leave, &sum), pthread_join(thread, 0);
        return sum;
    }"""
    wheel = library_wheel("one", source, "-fexceptions", "-shared-libgcc", "-pthread", compiler=compile_c)
    assert "GCC_7.0.0" in answers(wheel, LOAD)[0]
    repaired = repair(wheel)
    assert answers(repaired, LOAD + "print(one.answer())") == ["42", "42"]
    imports = read_elf(unzip(repaired) / "one/lib.so").imports
    assert [each.name for each in imports if runtime.MARK in each.library] == ["__divmodti4"]


def test_openmp_works_beside_the_systems_libgomp():
    source = """
    int omp_get_thread_num(void);
    long answer(void) {
        long sum = 36;
        #pragma omp parallel num_threads(4) reduction(+ : sum)
        sum += omp_get_thread_num();
        return sum;
    }"""
    repaired = repair(library_wheel("one", source, "-fopenmp", compiler=compile_c))
    assert repaired.name.endswith(MANYLINUX2014)
    code = f"import ctypes; ctypes.CDLL('libgomp.so.1', ctypes.RTLD_GLOBAL); {LOAD} print(one.answer())"
    assert answers(repaired, code) == ["42", "42"]


def test_a_version_newer_than_the_private_copys_is_refused():
    Path("newer.map").write_text("GLIBCXX_3.4.99 { global: *; };")
    newer = compile_c("libstdc++.so.6", "void later(void) {}", "-Wl,--version-script=newer.map")
    wheel = library_wheel("one", "void later(void), *kept = later;", newer, compiler=compile_c)
    assert "`repair` alone cannot" in command("check", wheel, "--glibc", "2.17", expect=1).out
    assert "later@GLIBCXX_3.4.99" in command("repair", wheel, "--glibc", "2.17", expect=1).err


def test_the_listed_newest_versions_are_those_of_the_copies():
    directory = runtime.runtime_directory(open_context())
    defined = {name for library in directory.glob("lib*") for name in read_elf(library).versions}
    assert set(map(runtime.private_version, runtime.NEWEST_VERSIONS)) <= defined
    assert runtime.can_supply(runtime.LIBSTDCXX, ["GLIBCXX_3.4.9", "CXXABI_TM_1"], X86_64)


def test_fetch_gets_the_runtime_for_offline_use(tmp_path):
    (tmp_path / "cache").mkdir()
    context = replace(open_context(), cache=Cache(tmp_path / "cache"))
    (tmp_path / "cache" / "conda").symlink_to(open_context().cache.root / "conda")
    prepare(context)
    (tmp_path / "cache" / "conda").unlink()
    assert list(runtime.runtime_directory(replace(context, offline=True)).glob("libstdc++*"))


def test_calls_into_another_packages_cxx_library_are_named():
    other = compile_cxx(
        "other/libother.so", WORK + "long show(std::ostream &to) { return 1; } long add(int) { return 2; }"
    )
    source = WORK + "long show(std::ostream &), add(int); long use(std::ostream &to) { return show(to) + add(1); }"
    wheel = library_wheel("one", source, other, "-Wl,-rpath,$ORIGIN/../other")
    run = command("repair", wheel, "--glibc", "2.17", "--exclude", "libother.so", "--json")
    assert "has a private libstdc++, and calls C++ in libother.so" in run.err
    (found,) = command("check", run.json["wheels"][0]["wheel"], "--target=here", "--json", expect=1).json["wheels"][0][
        "targets"
    ]
    assert [each["symbols"] for each in found["warnings"] if each["kind"] == "runtime"] == [["_Z4showRSo"]]


def test_a_cxx_file_with_no_symbol_table_is_refused_by_name():
    write("tree-one/one/odd.so", elf_bytes("libstdc++.so.6"))
    assert "one/odd.so" in command("repair", library_wheel("one", WORK), "--glibc", "2.17", expect=1).err


def test_a_cxx_program_runs_once_installed():
    source = "#include <iostream>\n" + WORK + "int main() { std::cout << answer(); }"
    compile_cxx("tree/demo-1.0.data/scripts/demo", source, "-pthread", "-no-pie", shared=False)
    repaired = repair(tree_wheel(tag="py3-none-linux_x86_64"))
    subprocess.run([sys.executable, "-m", "installer", "--validate-record=all", "--prefix=env", repaired], check=True)
    assert [on_loader(release, "env/bin/demo").stdout for release in ("2.17", None)] == ["42", "42"]
