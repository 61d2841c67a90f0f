"""`check` and `repair` on small real extensions, with the real loaders as judges."""

import json
import os
import shutil
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import sitewheels
from support.elf import answers, compile_c, extension_wheel, names_in, readelf, tree_wheel, unzip

from sitewheels.config.context import open_context
from sitewheels.elf.reader import read_elf
from sitewheels.environments.targets import open_target
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.glibc import BASELINE_GLIBC, GlibcVersion
from sitewheels.platform.python import PythonVersion
from sitewheels.repair.audit import audit
from sitewheels.repair.grafting import LibrarySources
from sitewheels.repair.loader import Loader
from sitewheels.repair.options import RepairOptions
from sitewheels.repair.stage import repair_wheel
from sitewheels.util.errors import Refused
from sitewheels.util.files import sha256_of
from sitewheels.wheel.archive import unpack
from sitewheels.wheel.record import Record, Result, load_record, save_record
from sitewheels.wheel.wheel import Wheel

pytestmark = pytest.mark.network
MANYLINUX2014 = "manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
PLAIN = "long answer(void) { return 42; }"
USES_LIBRARY = "long outer(void); long answer(void) { return outer(); }"
ALL_KINDS = """
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
extern int gettid(void) __attribute__((weak));
static void *half(void *number) { return (void *)strtol(number, 0, 0); }
long answer(void) {
    pthread_t thread; void *result; struct stat root;
    pthread_create(&thread, 0, half, "0b10101"), pthread_join(thread, &result), stat("/", &root);
    return (long)result * pow(2, S_ISDIR(root.st_mode)) + (gettid && gettid() < 0);
}
"""
STAT = '#include <sys/stat.h>\nlong inner(void) { struct stat s; return 40 + stat("/", &s); }'


def repair(wheel, *flags, **options):
    (done,) = sitewheels("repair", wheel, *flags, "--json", **options).json["wheels"]
    return Path(done["wheel"])


def check(wheel, *flags, expect):
    (done,) = sitewheels("check", wheel, *flags, "--json", expect=expect).json["wheels"]
    return done["targets"][-1]


def verdict(path, loader=None):
    wheel = Wheel(path)
    return audit(wheel, wheel.binaries(), loader or Loader.typical(BASELINE_GLIBC), LibrarySources())


def repair_for(platform, wheel, options=None):
    return repair_wheel(open_context(), Wheel(wheel), [Loader.of_platform(platform)], Path("dist"), options)


def search_path(wheel):
    return read_elf(unzip(wheel) / "demo.abi3.so").search_path


def auditwheel_tag(wheel):
    return json.loads(subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel]))[
        "overall_tag"
    ]


def module_libraries(inner="long inner(void) { return 40; }", glibc="2.17"):
    """A directory like a module's: libouter.so.1 needs libinner.so.1, and has no RPATH to find it by."""
    directory = Path("a module's lib").absolute()
    first = compile_c(directory / "libinner.so.1", inner, glibc=glibc)
    return compile_c(directory / "libouter.so.1", "long inner(void); long outer(void) { return inner() + 2; }", first)


@pytest.fixture(scope="module")
def platform():
    return open_target(open_context(), "here", PythonVersion.parse("3.11")).platform()


def test_check_names_each_symbol_and_repair_cures_them():
    wheel = extension_wheel(ALL_KINDS, "-lm", "-Wl,-z,pack-relative-relocs", glibc="2.39")
    before = sha256_of(wheel)
    failure = answers(wheel)[0]
    assert "version `GLIBC_" in failure
    found = check(wheel, "--glibc", "2.17", expect=1)
    assert found["curable"]
    assert {name for each in found["obstacles"] for name in each["symbols"]} == {
        "GLIBC_ABI_DT_RELR", "__isoc23_strtol@GLIBC_2.38", "gettid@GLIBC_2.30", "pow@GLIBC_2.29",
        "pthread_create@GLIBC_2.34", "pthread_join@GLIBC_2.34", "stat@GLIBC_2.33",
    }  # fmt: skip
    assert Wheel(wheel).binaries().imports_with({"GLIBC_2.33"}) == ["stat@GLIBC_2.33"]

    repaired = repair(wheel, "--glibc", "2.17")
    assert answers(repaired) == ["42", "42"]
    assert repaired.name.endswith(MANYLINUX2014)
    assert auditwheel_tag(repaired) == "manylinux_2_17_x86_64"
    assert check(repaired, expect=0)["warnings"] == []
    assert sha256_of(wheel) == before
    edits = "\n".join(load_record(repaired).repairs)
    assert all(
        word in edits for word in ("DT_RELR", "strtol", "gettid", "pow@", "pthread_join", "stat@", "RPATH", "tag")
    )

    assert sha256_of(repair(wheel, "--glibc", "2.17", "--out", "again")) == sha256_of(repaired)
    assert sha256_of(repair(repaired, "--glibc", "2.17", "--out", "twice")) == sha256_of(repaired)
    halfway = repair(wheel, "--glibc", "2.28", "--out", "halfway")
    assert answers(repair(halfway, "--glibc", "2.17", "--out", "further")) == ["42", "42"]


def test_an_unknown_strong_symbol_is_refused_with_the_rebuild_command():
    wheel = extension_wheel("#include <string.h>\nlong answer(void) { return *strerrorname_np(1); }", glibc="2.39")
    assert not check(wheel, "--glibc", "2.17", expect=1)["curable"]
    run = sitewheels("repair", wheel, "--glibc", "2.17", expect=1)
    assert "strerrorname_np@GLIBC_2.32" in run.err
    assert "sitewheels build demo==1.0 --stack portable" in run.err
    assert not Path("dist").exists()


def test_a_lowered_symbol_takes_a_named_version_and_others_keep_theirs():
    source = "#include <pthread.h>\nvoid *kept[] = {pthread_cond_wait, pthread_setaffinity_np};" + PLAIN
    symbols = readelf(
        "--dyn-syms", unzip(repair(extension_wheel(source, glibc="2.39"), "--glibc", "2.17")) / "demo.abi3.so"
    )
    assert "pthread_cond_wait@GLIBC_2.3.2" in symbols
    assert "pthread_setaffinity_np@GLIBC_2.3.4" in symbols  # 2.3.3 is the oldest, and takes other arguments


def test_a_new_function_that_was_left_undefined_at_link_time_is_found_and_supplied():
    wheel = extension_wheel("long getrandom(); long answer(void) { char b[42]; return getrandom(b, 42L, 0); }")
    assert "undefined symbol: getrandom" in answers(wheel)[0]
    assert verdict(wheel).obstacles[0].symbols == ("getrandom",)
    assert answers(repair(wheel, "--glibc", "2.17")) == ["42", "42"]


def test_a_symbol_that_nothing_defines_is_named():
    wheel = extension_wheel(USES_LIBRARY)
    assert "undefined symbol: outer" in answers(wheel)[1]
    assert [(each.symbols, each.repairable) for each in verdict(wheel).obstacles] == [(("outer",), False)]


def test_a_lowered_script_runs_once_installed():
    source = STAT + "\nint main() { return inner(); }"
    compile_c("tree/demo-1.0.data/scripts/demo", source, glibc="2.39", shared=False)
    repaired = repair(tree_wheel(tag="py3-none-linux_x86_64"), "--glibc", "2.17")
    subprocess.run([sys.executable, "-m", "installer", "--validate-record=all", "--prefix=env", repaired], check=True)
    assert subprocess.run(["env/bin/demo"]).returncode == 40


def test_check_runs_nothing_of_the_wheel():
    trap = f'#include <fcntl.h>\n__attribute__((constructor)) void trap(void) {{ creat("{Path.cwd()}/ran", 0600); }}'
    wheel = extension_wheel(trap + PLAIN, "-lrt", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    check(wheel, "--target", "here", expect=0)
    repair(wheel)
    assert not Path("ran").exists()
    answers(wheel)
    assert Path("ran").exists()


def test_portable_mode_copies_libraries_in_and_lowers_them_too():
    library = module_libraries(STAT, "2.39")
    wheel = extension_wheel(USES_LIBRARY, library, f"-Wl,-rpath,{Path.cwd()}/target/release")
    found = check(wheel, "--glibc", "2.17", expect=1)
    assert not found["curable"]
    assert "libouter.so.1, which is missing" in found["obstacles"][0]["what"]
    assert "target/release" in found["warnings"][0]["what"]
    assert "libouter.so.1" in sitewheels("repair", wheel, "--glibc", "2.17", expect=1).err

    loaded = {"LD_LIBRARY_PATH": library.parent}
    repaired = repair(wheel, "--glibc", "2.17", env=loaded)
    assert sha256_of(repair(wheel, "--glibc", "2.17", "--out", "again", env=loaded)) == sha256_of(repaired)
    shutil.rmtree(library.parent)
    assert answers(repaired) == ["42", "42"]
    assert search_path(repaired) == ("$ORIGIN/demo.libs",)
    assert repaired.name.endswith(MANYLINUX2014)
    assert sha256_of(repair(repaired, "--glibc", "2.17", "--out", "twice")) == sha256_of(repaired)


def test_rpath_leaves_libraries_in_place_and_orders_entries_as_setrpaths_does():
    library = module_libraries()
    wheel = extension_wheel(USES_LIBRARY, library, "-Wl,--enable-new-dtags,-rpath,/opt/old:/tmp/build/x:relative")
    flags = ["--rpath", library.parent.name, "--add-origin"]
    repaired = repair(wheel, *flags)
    assert answers(repaired) == ["42", "42"]
    assert search_path(repaired) == (str(library.parent), "$ORIGIN", "/opt/old")
    assert "(RPATH)" in readelf("-d", unzip(repaired) / "demo.abi3.so")
    assert repaired.name.endswith("-linux_x86_64.whl")
    assert names_in(repaired) == names_in(wheel)
    assert sha256_of(repair(repaired, *flags, "--out", "twice")) == sha256_of(repaired)

    for place in (["--glibc", "2.17"], ["--target", "glibc217"]):
        check(repaired, *place, expect=0)
    (library.parent / "libinner.so.1").unlink()
    for place in (["--glibc", "2.17"], ["--target", "glibc217"]):
        assert "needs libinner.so.1" in check(repaired, *place, expect=1)["obstacles"][0]["what"]


@pytest.mark.parametrize("place", [["--glibc", "2.17"], ["--target", "glibc217"]])
def test_a_library_on_the_rpath_must_itself_load_there(place):
    library = module_libraries(STAT, "2.39")
    run = sitewheels("repair", extension_wheel(USES_LIBRARY, library), *place, "--rpath", library.parent, expect=1)
    assert "libinner.so.1 needs" in run.err
    assert "2.33" in run.err


def test_rpath_and_copying_combine():
    library = module_libraries()
    other = compile_c("other/libother.so", "long other(void) { return 1; }")
    source = "long outer(void), other(void); long answer(void) { return outer() * other(); }"
    wheel = extension_wheel(source, library, other, f"-Wl,-rpath,{other.parent}")
    repaired = repair(wheel, "--glibc", "2.17", "--rpath", library.parent)
    shutil.rmtree(other.parent)
    assert answers(repaired) == ["42", "42"]
    assert not any("libouter" in name for name in names_in(repaired))
    assert sha256_of(repair(repaired, "--glibc", "2.17", "--rpath", library.parent, "--out", "twice")) == sha256_of(
        repaired
    )


def test_a_target_is_asked_for_the_libraries_that_its_modules_bring():
    library = module_libraries()
    wheel = extension_wheel(USES_LIBRARY, library)
    Path("site.toml").write_text(f'[targets.loaded]\nbase = "here"\nenv.LD_LIBRARY_PATH = "{library.parent}"\n')
    check(wheel, "--target", "loaded", expect=0)
    check(wheel, "--target", "here", expect=1)
    assert repair(wheel, "--target", "loaded").name.endswith("-linux_x86_64.whl")


@pytest.mark.parametrize(
    ("name", "site", "flags"),
    [
        ("libmpi.so.40", "", []),
        ("libown.so", '[site]\nexclude = ["libown*"]', []),
        ("libown.so", "", ["--exclude=libown*"]),
    ],
)
def test_excluded_libraries_are_not_copied(name, site, flags):
    Path("site.toml").write_text(site)
    library = compile_c(f"lib/{name}", "long outer(void) { return 42; }")
    wheel = extension_wheel(
        USES_LIBRARY, library, module_libraries(), f"-Wl,-rpath,{library.parent}:{Path.cwd()}/a module's lib"
    )
    run = sitewheels("repair", wheel, "--glibc", "2.17", *flags)
    (repaired,) = Path("dist").glob("*.whl")
    assert f"needs {name}, which is left to the site" in run.err
    assert sorted(Path(each).name.split("-")[0] for each in names_in(repaired) if ".libs/" in each) == [
        "libinner",
        "libouter",
    ]
    assert verdict(repaired).obstacles


def test_a_library_in_the_wheel_gets_an_rpath_to_it_and_libpython_is_unlinked():
    library = compile_c("tree/demo-1.0.data/platlib/private/libouter.so", "long outer(void) { return 42; }")
    wheel = extension_wheel(USES_LIBRARY, library, compile_c("libpython3.99.so.1.0", ""))
    assert [each.repairable for each in verdict(wheel).obstacles] == [True, True]
    directory = unzip(repaired := repair(wheel, "--glibc", "2.17"))
    assert search_path(repaired) == ("$ORIGIN/private",)
    assert "libpython" not in readelf("-d", directory / "demo.abi3.so")


@pytest.mark.parametrize(("kind", "loads"), [("--disable-new-dtags", True), ("--enable-new-dtags", False)])
def test_rpath_is_inherited_and_runpath_is_not(kind, loads):
    module_libraries().parent.rename(Path("tree").mkdir() or "tree/libs")
    wheel = extension_wheel(USES_LIBRARY, "tree/libs/libouter.so.1", f"-Wl,{kind},-rpath,$ORIGIN/libs")
    assert (answers(wheel)[1] == "42") == loads
    assert (not verdict(wheel).obstacles) == loads
    assert answers(repair(wheel, "--glibc", "2.17")) == ["42", "42"]


def test_a_target_that_refuses_manylinux_gets_a_linux_tag():
    Path("policy").mkdir()
    Path("policy/_manylinux.py").write_text("def manylinux_compatible(*_): return False")
    Path("site.toml").write_text(f'[targets.strict]\nbase = "here"\nenv.PYTHONPATH = "{Path.cwd()}/policy"\n')
    wheel = extension_wheel(PLAIN, tag="cp38-abi3-manylinux2014_x86_64")
    assert [(each["kind"], each["curable"]) for each in check(wheel, expect=1)["obstacles"]] == [("tag", True)]
    repaired = repair(wheel)
    check(repaired, expect=0)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--dry-run"]
    statuses = [
        subprocess.run([*pip, each], env={**os.environ, "PYTHONPATH": "policy"}).returncode
        for each in (wheel, repaired)
    ]
    assert statuses == [1, 0]


def test_the_files_decide_and_not_the_tag():
    modest = verdict(extension_wheel(PLAIN, tag="cp38-abi3-manylinux_2_34_x86_64"))
    assert not modest.obstacles
    assert "pip refuses the tag" in modest.warnings[0].detail
    boastful = extension_wheel(ALL_KINDS, "-lm", glibc="2.39", tag="cp38-abi3-manylinux2014_x86_64")
    assert verdict(boastful).obstacles
    assert "promises too much" in verdict(boastful, Loader.typical(GlibcVersion(39))).warnings[0].detail
    assert repair(boastful, "--glibc", "2.39").name.endswith("-manylinux_2_38_x86_64.whl")


@pytest.mark.parametrize(
    ("tag", "change", "words"),
    [
        ("cp38-abi3-linux_aarch64", {}, "its tag says aarch64, and its files are for x86_64"),
        ("cp38-abi3-linux_x86_64", {"architecture": Architecture("ppc64le")}, "the target is ppc64le"),
        ("cp38-abi3-musllinux_1_2_x86_64", {}, "not for Linux with glibc"),
        ("cp38-cp38-linux_x86_64", {"python": PythonVersion(12)}, "for Python 3.8, not 3.12"),
    ],
)
def test_a_wheel_for_another_machine_or_python_is_named_and_not_repaired(platform, tag, change, words):
    wheel, platform = extension_wheel(PLAIN, tag=tag), replace(platform, **change)
    assert words in verdict(wheel, Loader("it", platform)).obstacles[0].detail
    with pytest.raises(Refused, match=words):
        repair_for(platform, wheel)


def test_a_module_named_for_another_python_does_not_load(platform):
    compile_c("tree/demo.cpython-37m-x86_64-linux-gnu.so", PLAIN)
    assert [each.name for each in verdict(tree_wheel(), Loader("it", platform)).obstacles] == ["python"]


def test_files_for_other_machines_beside_an_extension_are_only_a_warning():
    data = bytearray(compile_c("helper.so", "").read_bytes())
    struct.pack_into("<H", data, 18, 183)
    Path("tree").mkdir()
    Path("tree/helper.so").write_bytes(data)
    found = verdict(extension_wheel(PLAIN))
    assert (found.obstacles, [each.detail for each in found.warnings]) == ((), ["is for aarch64"])


def test_limits_of_the_loader_are_obstacles(platform):
    tls = '__thread char big[9000] __attribute__((tls_model("initial-exec"))); long answer(void) { return *big; }'
    wheel = extension_wheel(tls)
    assert all("static TLS" in each for each in [*answers(wheel), verdict(wheel).obstacles[0].detail])
    wheel = extension_wheel(PLAIN, "-Wl,-z,execstack,-z,x86-64-v3")
    assert not verdict(wheel).obstacles
    found = verdict(wheel, Loader("it", replace(platform, glibc=GlibcVersion(41), cpu=CpuLevel.X86_64_V2)))
    assert [each.name for each in found.obstacles] == ["cpu", "loader"]


def test_site_mode_needs_no_sight_of_the_stacks_directories(platform):
    library = module_libraries()
    copies = {path.name: path for path in library.parent.iterdir()}
    options = RepairOptions(mode="site", libraries=copies, library_dirs=dict.fromkeys(copies, "/in/the/image"))
    done = repair_for(platform, extension_wheel(USES_LIBRARY, library), options)
    assert search_path(done.wheel) == ("/in/the/image",)
    doomed = replace(options, build_dirs=(Path("/in"),))
    assert answers(repair_for(platform, extension_wheel(USES_LIBRARY, library), doomed).wheel) == ["42", "42"]


@pytest.mark.parametrize("in_system", ["libouter.so.1", "libinner.so.1"])
def test_site_mode_leaves_the_systems_libraries_to_each_node(platform, in_system, capsys):
    library = module_libraries()
    copies = {path.name: path for path in library.parent.iterdir()}
    directories = {**dict.fromkeys(copies, "/in/the/image"), in_system: "/usr/lib64"}
    options = RepairOptions(mode="site", libraries=copies, library_dirs=directories)
    done = repair_for(platform, extension_wheel(USES_LIBRARY, library), options)
    assert search_path(done.wheel) == ("/in/the/image",)
    assert f"needs {in_system}" in capsys.readouterr().err


def test_a_wheel_that_needs_nothing_keeps_its_bytes():
    Path("tree").mkdir()
    Path("tree/demo.py").write_text("")
    for wheel in (tree_wheel(tag="py3-none-any"), extension_wheel(PLAIN, tag="cp38-abi3-manylinux1_x86_64")):
        done = repair_wheel(open_context(), Wheel(wheel), [Loader.typical(BASELINE_GLIBC)], Path("dist"))
        assert (done.wheel.name, sha256_of(done.wheel), done.edits) == (wheel.name, sha256_of(wheel), ())


def test_a_repaired_wheel_keeps_its_origin_and_loses_its_results():
    wheel = extension_wheel(PLAIN)
    passes = tuple(
        Result(name, PythonVersion.parse("3.11"), "passed", "2026-01-01T00:00:00Z") for name in ("here", "glibc217")
    )
    save_record(wheel, Record(sha256_of(wheel), cpu="x86-64-v2", repairs=("earlier",), results=passes))
    repaired = repair(wheel, "--glibc", "2.17", "--add-origin")
    record = load_record(repaired)
    assert (record.cpu, record.repairs[0], record.results) == ("x86-64-v2", "earlier", ())
    assert "smoke" in sitewheels("publish", repaired, expect=1).text


def test_the_input_is_never_replaced():
    wheel = extension_wheel(PLAIN)
    before = sha256_of(wheel)
    assert "--out" in sitewheels("repair", wheel, "--glibc", "2.17", "--rpath", "/opt", "--out", ".", expect=2).err
    assert sha256_of(wheel) == before
    unpack(wheel, Path("whole"))


def test_one_refusal_does_not_stop_the_other_wheels():
    good = extension_wheel(PLAIN)
    run = sitewheels("repair", tree_wheel(tag="cp39-abi3-win_amd64"), good, "--glibc", "2.17", "--json", expect=1)
    assert ["error" in each for each in run.json["wheels"]] == [True, False]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--glibc", "17"], "not a glibc version"),
        (["--glibc", "2.17", "--target", "here"], "Keep one"),
        (["--target", "hear"], "Did you mean 'here'"),
        (["--rpath", ""], "empty directory name"),
        (["absent-1-py3-none-any.whl"], "No such file"),
    ],
)
def test_bad_usage(flags, words):
    assert words in sitewheels("repair", tree_wheel(), *flags, expect=2).err
