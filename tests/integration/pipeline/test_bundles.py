"""A requirements file goes through as one bundle: tested together, published whole, and installed by the reply."""

import shlex
import tomllib
from pathlib import Path

import pytest
from packaging.pylock import Pylock
from support import command
from support.smoke import statuses
from support.wheelhouse import installed, names_in, problems
from support.wheels import write

from sitewheels.environments.environment import Environment
from sitewheels.platform.python import PythonVersion

BUNDLE = Path("wheelhouse/bundles/ticket")


@pytest.fixture(autouse=True)
def site(index, request):
    if "every_check" not in request.node.name:
        request.getfixturevalue("only_the_import_check")
    write("site.toml", "[site]\nstack = 'host'\ntargets = ['here']")
    index.add_wheel("low")
    index.add_wheel("extra")
    index.add_wheel("middle", requires=["low", "extra; extra == 'more'"], code="import low")
    index.add_sdist("top", requires=["middle[more]"], code="import middle, extra")


@pytest.fixture
def jobs(monkeypatch):
    """The names of the probe's tasks that were run."""
    tasks, run_probe = [], Environment.run_probe
    monkeypatch.setattr(
        Environment, "run_probe", lambda self, task, *a, **k: tasks.append(task.name) or run_probe(self, task, *a, **k)
    )
    return tasks


def build(text, name="ticket", expect=0):
    write(f"{name}.txt", text)
    return command("build", "-r", f"{name}.txt", "--with-deps", expect=expect)


def test_the_reply_and_the_lock_file_install_it_also_from_a_moved_tree(jobs):
    build("top")
    assert (jobs.count("smoke"), jobs.count("compile")) == (1, 1)
    lines = [shlex.split(line) for line in command("publish").out.partition("Reply:")[2].splitlines() if " -r " in line]
    for words in lines:
        marks = installed(words[0], *words[words.index("install") + 1 :])
        assert sorted(marks) == ["extra", "low", "middle", "top"]
    assert ([words[0] for words in lines], problems()) == (["pip", "uv"], [])
    Pylock.from_dict(tomllib.loads((BUNDLE / "pylock.toml").read_text()))
    moved = Path("wheelhouse").rename("moved").absolute() / "bundles/ticket"
    for name in ("pylock.toml", f"requirements-{PythonVersion.running()}.txt"):
        for installer in ("pip", "uv"):
            assert len(installed(installer, "--no-index", "-r", moved / name)) == 4


def test_a_rerun_tests_nothing_and_a_second_ticket_fetches_only_what_is_new(index, jobs):
    build("top")
    command("publish")
    index.add_wheel("low", "2.0")
    index.add_wheel("new", requires=["middle"])
    jobs.clear()
    index.requests.clear()
    build("top")
    assert not {"smoke", "compile"} & set(jobs)
    assert "not 2.0: the wheelhouse has this one" in build("top\nnew", "second").err
    assert [Path(each).name for each in index.requests if each.endswith((".whl", ".gz"))][-1:] == [
        "new-1.0-py3-none-any.whl"
    ]
    assert not [each for each in index.requests if "low-" in each]
    assert "compile" not in jobs
    assert [each["whole"] for each in command("publish", "--json").json["bundles"]] == [True, True]


@pytest.mark.parametrize("fault", ["import os; os.abort()", "raise SystemExit(0)"])
def test_a_crash_costs_no_other_wheel_its_result_and_holds_back_only_what_needs_it(index, fault):
    index.add_wheel("broken", code=fault)
    index.add_wheel("lazy", requires=["broken; extra == 'x'"])
    index.add_wheel("user", requires=["lazy[x]"])
    assert "passed too: user 1.0, low 1.0, lazy 1.0" in build("user\nlow", expect=1).out
    said = command("publish", expect=1).out
    assert "it is held back: it needs broken" in said
    assert "is not whole" in said
    assert "pip install" not in said
    assert ([name.split("-")[0] for name in names_in("generic")], BUNDLE.exists()) == (["lazy", "low"], False)


def test_a_wheel_is_held_back_when_its_dependency_did_not_compile(index):
    index.add_sdist("bad", hook="raise SystemExit('no')")
    index.add_wheel("user", requires=["bad"])
    build("user", expect=4)
    assert "it needs bad" in command("publish", expect=1).out


@pytest.mark.parametrize("second_name", ["ticket", "corrected"])
def test_wheels_of_an_earlier_try_do_not_spoil_it(index, second_name):
    index.add_wheel("low", "2.0", code="assert False")
    build("middle", expect=1)
    build("middle\nlow<2", second_name)
    run = command("publish")
    assert "left out dist/low-2.0-py3-none-any.whl" in run.err
    assert "low==1.0" in next(Path("wheelhouse/bundles", second_name).glob("*.txt")).read_text()


def test_another_users_file_of_the_same_name_loses_nothing_and_a_yank_is_noticed():
    for text in ("low", "extra"):
        build(text)
        said = command("publish").err
    assert "is kept as bundles/ticket.1" in said
    command("yank", "low==1.0")
    assert "bundles/ticket.1 needs generic/low-1.0" in command("verify", "--files-only", expect=1).out


def test_each_stack_compiles_what_a_file_asks_for():
    write("site.toml", "[site]\ntargets = ['here']\n[stacks.a]\n[stacks.b]")
    write("ticket.txt", "top")
    command("build", "-r", "ticket.txt", "--stack", "a,b")
    assert [path.parent.name for path in sorted(Path("dist").glob("*/top-*.whl"))] == ["a", "b"]


def test_users_text_stays_text_on_the_page():
    build("low; os_name != '<script>'")
    command("publish")
    assert "&lt;script&gt;" in (BUNDLE / "index.html").read_text()


def test_every_check_is_run_for_each_wheel_and_the_one_that_fails_is_named(index):
    index.add_wheel("forks", code="import os\nos.register_at_fork(after_in_child=os.abort)")
    write("ticket.txt", "low\nforks")
    wheels = command("build", "-r", "ticket.txt", "--json", expect=1).json["wheels"]
    low, forks = (statuses(each["record"]["results"][0]) for each in wheels)
    assert [low[name] for name in ("import", "fork", "spawn", "gil-stays-off")] == ["passed"] * 3 + ["skipped"]
    assert [forks[name] for name in ("import", "threads", "fork")] == ["passed", "passed", "failed"]
