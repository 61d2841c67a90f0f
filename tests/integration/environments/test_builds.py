"""One recipe through every layer, the matrix as jobs, and the plan."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import support
from cluster import modules, user
from cluster.user import PYTHON, TOOLCHAIN, report_of, witness
from support import sitewheels

from sitewheels.config.context import open_context
from sitewheels.environments.conda.prefixes import python_prefix
from sitewheels.platform.python import PythonVersion
from sitewheels.wheel.record import load_record

pytestmark = pytest.mark.network
NODES = {
    "new": {"slurm": {"partition": "compute"}, "modules": PYTHON},
    "old": {"slurm": {"partition": "legacy"}, "modules": PYTHON},
}
HOST_LINKED = ["StdEnv/2020", "gcc/host", "rust/1.96.0", "python/{python}"]


@pytest.fixture(autouse=True)
def with_a_variable_to_leak(monkeypatch):
    monkeypatch.setenv("SET_BY_CALLER", "1")


def built(run):
    """The record's toolchain and the extension's own word, for the one wheel of a build that passed."""
    (item,) = run.json["wheels"]
    assert item["compiled"]
    assert {result["status"] for result in item["record"]["results"]} == {"passed"}
    toolchain, said = item["record"]["build"]["toolchain"], report_of(item["wheel"])
    assert said["rustc"] == toolchain["rustc"]
    assert said["cc"] in toolchain["cc"]
    assert said["c++"] in toolchain["c++"]
    assert "SET_BY_RECIPE" in said["variables"]
    assert "SET_BY_CALLER" not in said["variables"]
    return toolchain, said


def submitted(login, task=""):
    return login.slurm("squeue", "-h", "--states=all", "-o%j").count(f"sitewheels-{task}")


@pytest.mark.parametrize("system", modules.SYSTEMS)
def test_it_builds_under_modules(system, monkeypatch):
    user.log_in_with(monkeypatch, system)
    user.write_site(stacks={"it": {"modules": TOOLCHAIN}}, targets={"it": {"modules": PYTHON}})
    toolchain, said = built(sitewheels("build", witness(), "--stack=it", "--python=3.8", "--json"))
    assert (said["rustc"].split()[1], said["cc"], said["c++"]) == ("1.53.0", "9.3.0", "9.3.0")
    assert toolchain["modules"] == "StdEnv/2020 gcc/9.3.0 rust/1.53.0 python/3.8"
    assert toolchain["linker"].endswith("software/gcc/9.3.0/gcc")


@pytest.mark.root
def test_it_builds_inside_apptainer_as_an_unprivileged_user(monkeypatch):
    nobody, context = pwd.getpwnam("nobody"), open_context()
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.chdir(home)
        user.log_in(monkeypatch, {"SITEWHEELS_CACHE": f"{home}/cache"})
        # Our own Python may be in root's home, so install as a user would. Downloads are shared with the other tests.
        subprocess.run(
            [python_prefix(context, PythonVersion.parse("3.11")) / "bin/python", "-m", "venv", "--without-pip", "env"],
            check=True,
        )
        install = ["--python", "env/bin/python", "install", "-q", "--no-compile", support.ROOT]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        Path("cache/conda").mkdir(parents=True)
        for name in ("packages", "repodata", "solutions"):
            Path("cache/conda", name).symlink_to(context.cache.root / "conda" / name)
        user.write_site(stacks={"it": {"container": "glibc217"}})
        arguments = [witness(), "--stack=it", "--target=here", "--python=3.11"]
        sitewheels("fetch", *arguments)
        for made_by_root in ("cache/images", "cache/locks"):
            shutil.rmtree(made_by_root)
        for directory, _, _ in os.walk(home):  # not files, which are hard links into the shared cache
            os.chown(directory, nobody.pw_uid, nobody.pw_gid)
        done = subprocess.run(
            ["env/bin/sitewheels", "build", *arguments, "--offline", "--json"],
            env={**os.environ, "HOME": home, "USER": "nobody", "PATH": "/usr/bin:/bin"},
            user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[], capture_output=True, text=True,
        )  # fmt: skip
        assert done.returncode == 0, done.stderr
        assert "build the image glibc217" in done.stderr
        toolchain, said = built(support.Run(0, done.stdout, done.stderr))
    assert (said["user"], said["glibc"]) == (nobody.pw_uid, "2.17")
    assert toolchain["container"].startswith("glibc217-")


def test_it_builds_as_a_slurm_job_inside_apptainer_and_a_users_job_installs_it(login):
    stack = {"container": "glibc217", "slurm": {"constraint": "bigmem", "cpus": 2, "time": "10"}}
    user.write_site(stacks={"it": stack}, targets=NODES)
    toolchain, said = built(sitewheels("build", witness(), "--stack=it", "--json"))
    assert (said["node"], said["glibc"]) == ("node3", "2.17")
    assert toolchain["container"].startswith("glibc217-")

    sitewheels("publish")
    image = sitewheels("image", "runtime", "--python=3.11").out.strip()
    job = "python -m venv e && e/bin/pip install witness && e/bin/python -c 'import witness; print(witness.ANSWER)'"
    apptainer = ["apptainer", "exec", "--userns", "--cleanenv", f"--bind={Path.cwd()}/wheelhouse:/wheelhouse:ro", image]
    done = user.target(slurm={}, modules=["apptainer/1"]).run(*apptainer, "sh", "-c", job)
    assert "Successfully installed witness-1.0.0+site" in done.output
    assert done.output.endswith("\n42")


@pytest.mark.compiler
def test_a_host_linked_wheel_passes_on_the_new_node_fails_on_the_old_and_is_not_published(login):
    user.write_site(stacks={"it": {"modules": HOST_LINKED}}, targets=NODES)
    project = witness()
    sitewheels("build", project, "--stack=it", "--target=new")
    (wheel,) = Path("dist").glob("*.whl")
    new, old = sitewheels("smoke", wheel, "--json", expect=1).json["wheels"][0]["results"]
    assert (new["status"], old["status"]) == ("passed", "failed")
    details = "\n".join([old["detail"], *(check["detail"] for check in old["checks"])])
    assert re.search(r"import on old1: .* version `GLIBC_2\.\d+' not found", details)
    assert re.search(r"needs it for \w+@GLIBC_2\.\d+", details), details
    assert "it failed on old" in sitewheels("publish", expect=1).text
    assert not list(Path("wheelhouse").rglob("*.whl"))

    # With both targets, the repair aims at the older one, though nobody named a glibc.
    (item,) = sitewheels("build", project, "--stack=it", "--out=both", "--json").json["wheels"]
    assert "manylinux_2_17" in item["wheel"]
    assert not item["compiled"]


def test_the_matrix_spreads_over_the_cluster_and_a_rerun_does_only_what_is_missing(login):
    user.write_site(stacks={"it": {"modules": TOOLCHAIN, "slurm": {"cpus": 2}}}, targets={"old": NODES["old"]})
    abi3, plain, broken = witness("abi3"), witness("plain", abi3=False), witness("broken")
    for project, version in ((plain, "2.0.0"), (broken, "3.0.0")):
        (project / "pyproject.toml").write_text((project / "pyproject.toml").read_text().replace("1.0.0", version))
    (broken / "build.rs").write_text('compile_error!("broken on purpose");')
    arguments = ["--stack=it", "--python=3.8,3.11", "--json"]

    before = submitted(login, "compile")
    items = sitewheels("build", broken, abi3, plain, *arguments, expect=4).json["wheels"]
    assert [item["status"] for item in items] == [4, 4, 0, 0, 0, 0]
    assert "broken on purpose" in items[0]["error"]["why"]
    assert sum(item["compiled"] for item in items) == 3
    assert submitted(login, "compile") - before == 3 + 2
    wheels = sorted(Path("dist").glob("*.whl"))
    passes = [[str(each.python) for each in load_record(wheel).results if each.status == "passed"] for wheel in wheels]
    assert passes == [["3.8", "3.11"], ["3.11"], ["3.8"]]
    assert report_of(wheels[0])["node"].startswith("node")

    before = submitted(login, "compile"), submitted(login, "smoke")
    sitewheels("build", abi3, plain, *arguments)
    assert (submitted(login, "compile"), submitted(login, "smoke")) == before


def test_a_stack_that_cannot_be_used_stops_no_other(login):
    stacks = {"bad": {"modules": TOOLCHAIN, "slurm": {"partition": "gone"}}, "good": {"modules": TOOLCHAIN}}
    user.write_site(stacks=stacks, targets={"it": {"modules": PYTHON}})
    bad, good = sitewheels("build", witness(), "--stack=bad,good", "--json", expect=3).json["wheels"]
    assert "invalid partition" in bad["error"]["why"]
    assert (good["status"], Path(good["wheel"]).parent.name) == (0, "good")


def test_a_dry_run_prints_the_commands_and_scripts_and_compiles_nothing(login):
    comment = "--comment=it's $(echo run)"
    stack = {"modules": TOOLCHAIN, "slurm": {"account": "def-staff", "qos": "long", "cpus": 2, "args": [comment]}}
    user.write_site(stacks={"it": stack}, targets=NODES)
    before = submitted(login)
    (plan,) = sitewheels("build", witness(), "--stack=it", "--python=3.8", "--dry-run", "--json").json["plan"]
    command, script = next(text for name, text in plan["steps"].items() if "compile" in name).split("\n", 1)
    assert {"sbatch", "--account=def-staff", "--qos=long", "--cpus-per-task=2", comment} <= set(shlex.split(command))
    assert "--load rust/1.53.0 --load python/3.8" in script
    subprocess.run(["sh", "-n"], input=script, text=True, check=True)
    assert "--partition=legacy" in plan["steps"]["smoke on old"]
    assert submitted(login) == before
    assert not Path("dist").exists()


@pytest.mark.parametrize("example", ["alliance", "easybuild"])
def test_an_example_site_file_gives_a_plan(example, monkeypatch, tmp_path):
    user.log_in(monkeypatch, {"SCRATCH": tmp_path})
    run = sitewheels("build", witness(), "--dry-run", "--site", support.ROOT / "docs" / "examples" / f"{example}.toml")
    assert "--cpus-per-task=8" in run.out
    assert "-- smoke on" in run.out
