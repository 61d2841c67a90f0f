import sys
from pathlib import Path

import pytest
from cluster import user
from support import sitewheels
from support.failures import doctor, mounted, without_locks

from sitewheels.config.context import Context, open_context
from sitewheels.doctor import preflight, tools
from sitewheels.doctor.machine import check_own_directory
from sitewheels.environments.stacks import open_stack
from sitewheels.platform.python import PythonVersion
from sitewheels.util.cache import Cache
from sitewheels.util.errors import Unusable

pytestmark = pytest.mark.network
# With no compilers there is nothing to wait for.
BARE = {"python": sys.executable, "env": {"CC": "no-cc", "CXX": "no-cxx", "RUSTC": "no-rustc"}}
QUICK = ["--stack", "bare", "--target", "here"]


def test_the_defaults_pass():
    run = sitewheels("doctor")
    assert "C, C++, Rust from stack portable loaded and ran" in run.out.partition("target glibc217")[2]
    assert "on glibc 2.17" in run.out
    assert run.out.splitlines()[-1].startswith("0 failed")


def test_missing_compilers_are_named_and_nothing_passes_for_them():
    user.write_site(stacks={"bare": BARE})
    checks = doctor(*QUICK, expect=3)
    for name, program in {"C": "no-cc", "C++": "no-cxx", "Rust": "no-rustc"}.items():
        assert checks["stack bare", name]["status"] == "failed"
        assert program in checks["stack bare", name]["evidence"]
    assert checks["target here", "load"]["status"] == "skipped"


@pytest.mark.compiler
def test_a_compiler_that_reports_a_version_and_cannot_compile():
    user.write_site(stacks={"bare": {**BARE, "env": {"RUSTC": "no-rustc", "CXXFLAGS": "-nostdinc++"}}})
    checks = doctor(*QUICK, expect=3)
    assert checks["stack bare", "C"]["status"] == "passed"
    assert "stdexcept" in checks["stack bare", "C++"]["evidence"]
    assert checks["target here", "load"]["detail"] == "C from stack bare loaded and ran"


@pytest.mark.compiler
def test_a_library_that_no_repair_can_make_load():
    Path("absent.h").write_text("void absent(void);\n__attribute__((constructor)) static void f(void) { absent(); }\n")
    env = {**BARE["env"], "CC": "gcc", "CFLAGS": f"-include {Path('absent.h').absolute()}"}
    user.write_site(stacks={"bare": {**BARE, "env": env}})
    load = doctor(*QUICK, expect=3)["target here", "load"]
    assert load["status"] == "failed"
    assert "undefined symbol: absent" in load["evidence"]


def test_one_unusable_place_hides_no_other():
    user.write_site(stacks={"bare": BARE}, targets={"gone": {"python": "/nowhere/python"}})
    checks = doctor("--stack", "bare", "--target", "gone,here", expect=3)
    assert "/nowhere/python" in checks["target gone", "start"]["detail"]
    assert [checks[f"target {name}", "start"]["status"] for name in ("gone", "here")] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("options", "name", "said"),
    [("noexec", "programs", "noexec"), ("size=1m", "space", "only 1.0 MB"), ("nr_inodes=50", "inodes", "inodes free"),
     ("ro", "space", "Read-only")],
)  # fmt: skip
@pytest.mark.namespaces
def test_a_bad_work_directory_is_found_by_doctor_and_stops_build(tmp_path, options, name, said):
    there = {"prefix": mounted(tmp_path / "cache", options), "env": {"SITEWHEELS_CACHE": tmp_path / "cache"}}
    checks = doctor(expect=3, **there)
    assert checks["machine", name]["status"] == "failed"
    assert checks["stack portable", "start"]["status"] == "skipped"
    refused = sitewheels("build", "--offline", expect=3, **there).err
    assert said in refused
    assert "SITEWHEELS_CACHE" in refused


@pytest.mark.compiler
def test_no_locks_and_low_limits_are_warnings():
    user.write_site(stacks={"bare": BARE})
    checks = doctor(*QUICK, expect=3, env={"LD_PRELOAD": without_locks()}, prefix=["prlimit", "--cpu=300"])
    assert (checks["machine", "locks"]["status"], checks["stack bare", "limits"]["status"]) == ("warning", "warning")
    assert "ulimit -t" in checks["stack bare", "limits"]["cure"]


def test_the_work_directory_is_left_as_it_was(tmp_path):
    assert {check.name for check in check_own_directory(tmp_path)} == {"programs", "space", "inodes", "locks"}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("version", "status"), [("0.14.3", "failed"), ("0.18.0", "warning"), ("0.17.2", "passed")])
def test_patchelf_versions(monkeypatch, tmp_path, version, status):
    (program := tmp_path / "patchelf").write_text(f"#!/bin/sh\necho patchelf {version}\n")
    program.chmod(0o755)
    monkeypatch.setattr(tools, "find_patchelf", lambda: str(program))
    assert tools.check_patchelf().status == status


@pytest.mark.namespaces
def test_the_wheelhouse(tmp_path):
    (tmp_path / "private").mkdir(mode=0o700)
    closed = tools.check_wheelhouse(tmp_path / "private" / "wheelhouse")
    assert closed.status == "warning"
    assert f"{tmp_path / 'private'}`" in closed.hint
    (tmp_path / "file").touch()
    assert tools.check_wheelhouse(tmp_path / "file" / "wheelhouse").status == "failed"
    user.write_site(site={"wheelhouse": "shared"}, stacks={"bare": BARE})
    checks = doctor(*QUICK, expect=3, prefix=mounted(tmp_path / "shared", "ro"))
    assert "you cannot write" in checks["machine", "wheelhouse"]["detail"]


def test_jobs_and_containers(cluster, monkeypatch):
    user.log_in(monkeypatch, cluster.env)
    targets = {
        "job": {"modules": user.PYTHON, "slurm": {"cpus": 1}},
        "huge": {"modules": user.PYTHON, "slurm": {"cpus": 4096}},
        "image": {"container": "/nowhere/image.sif"},
    }
    user.write_site(stacks={"job": {"modules": user.TOOLCHAIN, "slurm": {"cpus": 1}}}, targets=targets)
    checks = doctor("--stack", "job", expect=3)
    for key in [("machine", "Slurm"), ("stack job", "job"), ("stack job", "Rust"), ("target job", "load")]:
        assert checks[key]["status"] == "passed", checks[key]
    assert checks["target huge", "job"]["status"] == "failed"
    assert checks["target image", "start"]["status"] == "failed"
    assert "image.sif" in checks["target image", "start"]["detail"]


def test_a_pass_of_the_proc_macro_check_is_kept_and_a_failure_is_not(monkeypatch, tmp_path):
    user.log_in_with(monkeypatch, "lmod")
    calls, broken, compiler = tmp_path / "calls", tmp_path / "broken", tmp_path / "cc"
    script = f'case "$*" in *-shared*) echo >>{calls}; [ -e {broken} ] && exit 1;; esac; exec gcc "$@"'
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    user.write_site(stacks={"it": {"modules": user.TOOLCHAIN, "env": {"CC": compiler}}})
    context = Context(open_context().site, Cache(tmp_path / "cache"))
    broken.touch()
    with pytest.raises(Unusable, match="cannot compile a proc-macro"):
        preflight.check_proc_macros(context, open_stack(context, "it", PythonVersion.parse("3.8")))
    broken.unlink()
    calls.unlink()
    for _ in range(2):
        preflight.check_proc_macros(context, open_stack(context, "it", PythonVersion.parse("3.8")))
    assert calls.read_text() == "\n\n"  # the macro and its user, once
