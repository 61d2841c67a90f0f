"""Nothing is published without a current pass, whatever happens between the test and the publish."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import command
from support.smoke import toy_wheel
from support.wheelhouse import names_in, problems
from support.wheels import make_wheel, write

from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.python import PythonVersion
from sitewheels.wheel.record import load_record, record_path
from sitewheels.wheel.sbom import copy_with_cpu

pytestmark = pytest.mark.usefixtures("only_the_import_check")
OURS = PythonVersion.running()
FRAGILE = "import os\nassert not os.path.exists(os.environ.get('BREAKS_IF', '/nonexistent'))"


def site(more="", targets="[targets.node]\nbase = 'here'\n", file="site.toml"):
    write(file, f"[site]\n{more}\n{targets}")


def renew(refusal):
    commands = [line.partition(": ")[2] for line in refusal.splitlines() if line.startswith("To test again")]
    assert commands
    for line in commands:
        command(*shlex.split(line)[1:])


@pytest.mark.parametrize(
    ("file", "text", "why"),
    [
        ("site.toml", "[targets.node]\nbase = 'here'\nenv = {A = '1'}", "the target's definition has changed"),
        ("recipes/toy/smoke.py", "import toy", "the checks have changed"),
        ("recipes/Toy/smoke/more.py", "def check_it(): pass", "the checks have changed"),
        ("recipes/toy/recipe.toml", "imports = ['toy']", "the checks have changed"),
    ],
)
def test_a_change_makes_a_pass_stale_and_the_printed_command_renews_it(file, text, why):
    site()
    command("smoke", toy_wheel())
    write(file, text)
    refusal = command("publish", expect=1).out
    assert f"is stale: {why}" in refusal
    renew(refusal)
    command("publish")


def test_a_pass_counts_for_another_user_with_another_cache(monkeypatch):
    site()
    command("smoke", toy_wheel())
    monkeypatch.setenv("SITEWHEELS_CACHE", str(Path("elsewhere").absolute()))
    command("publish")


def test_asking_for_a_python_that_does_not_fit_excuses_no_target():
    site(targets="[targets.a]\nbase = 'here'\n[targets.b]\nbase = 'here'")
    wheel = toy_wheel(metadata="Requires-Python: >=3.10\n")
    command("smoke", wheel, "--target", "a")
    command("smoke", wheel, "--target", "b", "--python", "3.8", expect=1)
    assert "it has not been tested on b" in command("publish", expect=1).out


@pytest.mark.network
def test_every_site_python_that_fits_is_tried_and_required():
    site(f"python = ['3.8', '{OURS}', '3.12']")
    wheel = toy_wheel(metadata="Requires-Python: >=3.10\n")
    command("smoke", wheel, "--python", OURS)
    assert "not been tested on node with Python 3.12" in command("publish", expect=1).out
    results = command("smoke", wheel, "--json").json["wheels"][0]["results"]
    assert [(each["python"], each["status"]) for each in results] == [(str(OURS), "passed"), ("3.12", "passed")]
    command("publish")
    asked = command("verify", "--offline", "--json").json["findings"]
    assert "Python 3.12" in " ".join(each["detail"] for each in asked if each["check"] == "installers")


def test_a_target_that_runs_another_python_than_was_asked_for_gives_no_pass():
    site("python = ['3.9']", f"[targets.node]\npython = '{sys.executable}'\nenv.V = '{{python}}'")
    assert "was asked for Python 3.9" in command("smoke", toy_wheel(), expect=3).out
    command("publish", expect=1)


def test_a_test_that_could_not_run_with_a_python_that_nobody_requires_blocks_nothing():
    Path(f"python{OURS}").symlink_to(sys.executable)
    site(targets="[targets.node]\npython = './python{python}'")
    wheel = toy_wheel()
    command("smoke", wheel)
    command("smoke", wheel, "--python", "3.9", expect=3)
    command("publish")


@pytest.mark.parametrize("wheelhouse", ["site/wheelhouse", "far/away"])
@pytest.mark.parametrize("exists", [False, True])
def test_another_directory_cannot_weaken_the_gate(wheelhouse, exists):
    root = Path(wheelhouse).absolute()
    targets = "[targets.node]\nbase = 'here'\n[targets.here]\nbase = 'here'\n[targets.glibc217]\nbase = 'here'"
    site(f"wheelhouse = '{root}'", targets, file="site/site.toml")
    if exists:
        command("smoke", toy_wheel(name="first", directory="first"), "--site", "site")
        command("publish", "first", "--site", "site")
    command("smoke", toy_wheel(), "--site", "site", "--target", "here,glibc217")
    assert "node" in command("publish", "--wheelhouse", root, expect=1).out
    if exists:
        site(targets="[targets.here]\nbase = 'here'")
        refusal = command("publish", "--wheelhouse", root, expect=1).out
        assert "not been tested on node (required by" in refusal
        renew(refusal)
        command("publish", "--wheelhouse", root)


def test_the_wheelhouse_keeps_its_targets_when_its_site_file_is_gone():
    site()
    command("smoke", toy_wheel(name="first", directory="first"))
    command("publish", "first")
    Path("site.toml").unlink()
    command("smoke", toy_wheel(), "--target", "here")
    assert "the wheelhouse requires the target node" in command("publish", expect=1).out


def test_its_own_site_file_can_drop_a_target_also_after_both_were_copied():
    site(targets="[targets.a]\nbase = 'here'\n[targets.b]\nbase = 'here'", file="one/site.toml")
    command("smoke", toy_wheel(name="first", directory="first"), "--site", "one")
    command("publish", "first", "--site", "one")
    shutil.copytree("one", "two")
    site(targets="[targets.a]\nbase = 'here'", file="two/site.toml")
    command("smoke", toy_wheel(), "--site", "two")
    assert "no longer requires b" in command("publish", "--site", "two").err


@pytest.mark.parametrize("name", ["toy-1.0-py2.py3-none-any.whl", "toy-1.0-py3-none-any (1).whl"])
def test_a_wheel_that_was_renamed_with_its_record_is_refused(name):
    site()
    wheel = toy_wheel()
    command("smoke", wheel)
    record_path(wheel).rename(record_path(wheel.rename(Path("dist", name))))
    said = command("publish", expect=2 if "(1)" in name else 1).text
    assert "is misnamed" in said or "it is for the file name toy-1.0-py3-none-any.whl" in said


@pytest.mark.parametrize("in_place", [False, True])
def test_a_retest_is_merged_and_its_failure_shows_until_a_later_pass(in_place):
    site(targets=f"[targets.node]\nbase = 'here'\nenv.BREAKS_IF = '{Path('broken').absolute()}'")
    wheel = toy_wheel(FRAGILE)
    command("smoke", wheel)
    command("publish")
    shutil.copytree("dist", "old")
    published = Path("wheelhouse/generic", wheel.name)
    write("broken", "")
    command("smoke", published if in_place else wheel, expect=1)
    for copy in ("dist", "old"):  # the earlier pass in an old copy of the record undoes nothing
        assert "failed a retest on node" in command("publish", copy, expect=1).out
    assert "FAILED on node" in command("avail").out
    assert "failed its last test on node" in command("verify", "--files-only", expect=1).out
    assert '"failing":["node"]' in Path("wheelhouse/catalogue/projects/toy.js").read_text()
    assert (names_in("generic"), problems()) == ([wheel.name], [])
    Path("broken").unlink()
    command("smoke", published)
    command("verify", "--files-only")
    assert command("avail", "--json").json["wheels"][0]["failing"] == []


def test_an_adopted_wheel_can_be_retested_in_place():
    site()
    wheel = toy_wheel(directory="wheelhouse/generic")
    wheel.parent.chmod(0o775)
    command("verify", "--rebuild", "--files-only")
    command("smoke", wheel)
    assert (command("avail", "--json").json["wheels"][0]["tested"], problems()) == (["node"], [])


def test_the_cpu_level_outlives_the_record():
    site()
    wheel = copy_with_cpu(toy_wheel(directory="raw"), CpuLevel.X86_64_V2, Path("work"))
    command("smoke", wheel)
    assert load_record(wheel).cpu == "x86-64-v2"
    record_path(wheel).unlink()
    assert command("publish", wheel, "--override", "why", "--json").json["wheels"][0]["path"].startswith("x86-64-v2/")


def test_repair_of_a_wheel_in_a_wheelhouse_puts_its_level_inside_the_wheel():
    make_wheel(files={"demo.py": "x = 1"}, directory="wheelhouse/avx2")
    command("verify", "--rebuild", "--files-only")
    command("repair", *Path("wheelhouse/avx2").glob("*.whl"), "--glibc", "2.17", "--out", "repaired")
    (record,) = Path("repaired").glob("*.json")
    assert json.loads(record.read_text())["cpu"] == "x86-64-v3"
    record.unlink()
    said = command("publish", "repaired", "--override", "why", "--wheelhouse", "other", "--json").json
    assert said["wheels"][0]["path"].startswith("x86-64-v3/")
