"""`status` says what the wheelhouse needs, and `sync` does that and no more."""

import itertools
import json
import os
import random
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import user
from support import ROOT, command
from support.servers import Files
from support.wheelhouse import installed, problems, snapshot
from support.wheels import write

from sitewheels.cli import main
from sitewheels.platform.python import PythonVersion

pytestmark = pytest.mark.usefixtures("only_the_import_check", "index")
OURS = str(PythonVersion.running())
NEEDS_NEW_GLIBC = "import os\nassert os.confstr('CS_GNU_LIBC_VERSION') != 'glibc 2.17', 'too old'"
KILLS = int(os.environ.get("SITEWHEELS_TEST_KILLS", "8"))


def site(requirements=("top",), **more):
    tables = {"site": {"stack": "host", "targets": ["here"]}, "bundles": {"nlp": {"requirements": list(requirements)}}}
    user.write_site(**tables | more)


def needs(*flags):
    """What `status` finds wrong. Its exit status must agree."""
    items = command("status", "--json", *flags, expect=None).json
    wrong = {
        f"{each['project']} {each['state']} {each['target']}/{each['python']}"
        for each in items["items"]
        if each["state"] not in ("ok", "unfit")
    }
    assert items["status"] == bool(wrong)
    return wrong | {f"{each['project']} outdated {each['outdated']}" for each in items["items"] if each["outdated"]}


@pytest.mark.network
def test_a_sites_year(index, login):
    def jobs_of(*words, expect=0):
        """Run a command, and return it with the number of job ids that Slurm gave out meanwhile."""
        first = int(login.slurm("sbatch", "--parsable", "--hold", "--wrap=true"))
        run = command(*words, expect=expect)
        return run, int(login.slurm("sbatch", "--parsable", "--hold", "--wrap=true")) - first - 1

    def declare(pythons, *partitions):
        targets = {name: {"slurm": {"partition": name}, "modules": user.PYTHON} for name in partitions}
        site(site={"python": pythons, "stack": "host"}, targets=targets)

    for python in ("cp38", "cp311"):
        index.add_wheel("native", tag=f"{python}-{python}-manylinux_2_17_x86_64")
    index.add_wheel("fragile", code=NEEDS_NEW_GLIBC)
    index.add_wheel("top", requires=["native", "fragile"])

    declare(["3.11"], "compute")
    assert needs() == {"top missing compute/3.11"}
    assert "would update the bundle nlp" in command("sync", "--dry-run").out
    assert not Path("wheelhouse").exists()
    assert (command("sync").err.count("> smoke"), needs()) == (1, set())
    run, jobs = jobs_of("sync")
    assert (run.text.strip(), jobs) == ("", 0)

    declare(["3.11", "3.8"], "compute")
    assert needs() == {"native missing compute/3.8", "top untested compute/3.8", "fragile untested compute/3.8"}
    run = command("sync")
    assert (run.out.count("published generic/"), run.err.count("> smoke"), needs()) == (1, 1, set())

    index.add_wheel("top", "2.0", requires=["native", "fragile"])
    assert (needs("--offline"), needs()) == (set(), {"top outdated 2.0"})
    assert "published generic/top-2.0" in command("sync").out
    assert needs() == set()

    affected = {"package": {"ecosystem": "PyPI", "name": "top"}, "versions": ["2.0"]}
    write("osv/one.json", json.dumps({"id": "TEST-2027-1", "summary": "A hole", "affected": [affected]}))
    assert "generic/top-2.0" in command("audit", "--db", "osv", expect=1).out
    assert needs() == set()

    declare(["3.11", "3.8"], "compute", "legacy")
    assert {each.split(maxsplit=1)[1] for each in needs()} == {"untested legacy/3.11", "untested legacy/3.8"}
    command("sync", expect=1)
    assert needs() == {"fragile failing legacy/3.11", "fragile failing legacy/3.8"}
    assert '"fragile","1.0","legacy/3.8","failing"' in Path("wheelhouse/catalogue/status.js").read_text()
    run, jobs = jobs_of("sync", expect=1)
    assert (jobs, len(list(Path("wheelhouse/generic").iterdir())), problems()) == (0, 5, [])
    command(*shlex.split(run.out.partition("To withdraw it: ")[2])[1:])
    assert "fragile missing legacy/3.8" in needs("--offline")


def test_a_result_is_stale_when_the_targets_platform_has_changed(index):
    index.add_wheel("top")
    site(
        site={"stack": "host"},
        targets={"node": {"base": "here", "env": {"PYTHONPATH": str(Path("policy").absolute())}}},
    )
    command("sync")
    write("policy/_manylinux.py", "def manylinux_compatible(*_):\n    return False\n")
    assert needs() == {f"top stale node/{OURS}"}
    assert "the target has changed: its newest manylinux tag" in command("status", expect=1).out
    command("sync")
    assert needs() == set()


def test_a_bundle_may_be_a_file_and_a_change_of_it_is_missing(index):
    for name in ("top", "more"):
        index.add_wheel(name)
    write("list.txt", "top")
    site(bundles={"nlp": {"requirements": "list.txt"}, "other": {"requirements": ["more"]}})
    command("sync", "nlp")
    assert needs() == {f"more missing here/{OURS}"}
    write("list.txt", "top\nmore")
    assert needs("nlp") == {f"more missing here/{OURS}"}
    assert "'nlp'" in command("sync", "npl", expect=2).err


def test_a_release_that_is_too_young_is_not_taken_unless_it_is_pinned(index, monkeypatch):
    years = {index.add_wheel("top"): 2020, index.add_wheel("top", "2.0"): 2999}
    files = [
        {"filename": each.name, "url": each.name, "upload-time": f"{year}-01-01T00:00:00Z"}
        for each, year in years.items()
    ]
    write(index.directory / "top/index.html", json.dumps({"files": files}))
    monkeypatch.setitem(Files.extensions_map, ".html", "application/vnd.pypi.simple.v1+json")
    site(bundles={"nlp": {"requirements": ["top"], "min_age_days": 7}})
    assert "not 2.0, which is less than 7 days old" in command("sync").err
    assert needs() == set()
    site(bundles={"nlp": {"requirements": ["top==2.0"], "min_age_days": 7}})
    assert "published generic/top-2.0" in command("sync").out


def test_a_wheelhouse_of_the_last_release_is_stale_or_untested_and_loses_nothing():
    subprocess.run(["tar", "--no-same-owner", "-xpf", ROOT / "tests/stored/format-1/wheelhouse.tar.xz"], check=True)
    before = snapshot("wheelhouse")
    site(bundles={})
    assert {each.split()[1] for each in needs("--offline")} == {"stale", "untested"}
    assert snapshot("wheelhouse") == before
    command("sync", "--offline", expect=None)
    assert not {each.split()[1] for each in needs("--offline")} & {"stale", "untested"}
    assert all(path.read_bytes() == content for path, (_, content) in before.items() if path.suffix == ".whl")


def sync_killed_at(point):
    """Run `sync` in a copy of this process, which is killed before its Nth rename, deletion or new process."""
    if pid := os.fork():
        return os.WIFSIGNALED(os.waitpid(pid, 0)[1])
    events = itertools.count()

    def watch(event, _):
        if event in ("os.rename", "os.remove", "subprocess.Popen") and next(events) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    try:
        main(["sync"])
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_sync_that_is_killed_loses_nothing_and_the_next_run_finishes(index):
    index.add_wheel("low")
    site()
    index.add_wheel("top", requires=["low"])
    command("sync")
    killed = 0
    for number, point in enumerate(random.Random(0).sample(range(90), KILLS), 2):
        index.add_wheel("top", f"{number}.0", requires=["low"], code=f"# {number}")
        before = {path: content for path, (_, content) in snapshot("wheelhouse").items() if path.suffix == ".whl"}
        killed += sync_killed_at(point)
        command("sync")
        assert (needs(), problems()) == (set(), [])
        assert all(path.read_bytes() == content for path, content in before.items())
    assert killed == KILLS
    assert installed("uv", "-r", f"wheelhouse/bundles/nlp/requirements-{OURS}.txt")["top"].endswith(f"# {KILLS + 1}")
