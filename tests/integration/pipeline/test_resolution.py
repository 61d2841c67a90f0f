"""Which release and which file the plan takes for each package, and how it tells a failure."""

import platform
import random

import pytest
from support import command
from support.index import QUICK, write_recipe
from support.wheels import write

OLD, NEW = "py3-none-manylinux_2_17_x86_64", "py3-none-manylinux_2_28_x86_64"
pytestmark = pytest.mark.usefixtures("index")


def plan(text, *flags, expect=0):
    """Plan for the target glibc217, which a dry run assumes, and does not install."""
    write("ticket.txt", text)
    run = command("build", "-r", "ticket.txt", "--stack", "host", "--dry-run", "--json", *flags, expect=expect)
    return {row["package"]: row for row in run.json["plan"]}, run.err


def chosen(text, *flags):
    return {name: f"{row['action']} {row['version']}" for name, row in plan(text, "--with-deps", *flags)[0].items()}


def native_release(index, name, version, tag, **keys):
    index.add_wheel(name, version, tag=tag, **keys)
    index.add_sdist(name, version, **keys)


def test_a_named_package_gets_its_newest_release_and_a_dependency_one_that_works_as_published(index):
    for name in ("named", "needed"):
        native_release(index, name, "1.0", OLD)
        native_release(index, name, "2.0", NEW)
    index.add_wheel("top", requires=["needed"])
    rows, _ = plan("top\nnamed", "--with-deps")
    assert [(row["version"], row["action"], row["why"], row["note"]) for row in rows.values()] == [
        ("1.0", "download", "ticket.txt:1", ""),
        ("2.0", "lower", "ticket.txt:2", ""),
        ("1.0", "download", "for top", "not 2.0, which needs glibc 2.28"),
    ]


def test_a_dependency_is_lowered_before_it_is_compiled_unless_that_is_turned_off(index):
    native_release(index, "needed", "1.0", NEW)
    native_release(index, "needed", "2.0", "py3-none-win_amd64")
    index.add_wheel("top", requires=["needed"])
    assert chosen("top")["needed"] == "lower 1.0"
    assert chosen("top", "--no-lowering")["needed"] == "compile 2.0"


def test_an_older_dependency_is_taken_to_spare_a_compile_but_no_older_named_package(index):
    native_release(index, "native", "1.0", "py3-none-win_amd64")
    index.add_wheel("middle", "1.0")
    index.add_wheel("middle", "2.0", requires=["native"])
    index.add_wheel("top", requires=["middle"])
    assert chosen("top") == {"top": "download 1.0", "middle": "download 1.0"}
    assert chosen("middle") == {"middle": "download 2.0", "native": "compile 1.0"}


@pytest.mark.parametrize(("file", "expected"), [("notes.txt", "compile 2.0"), ("speedups.c", "download 1.0")])
def test_a_pure_python_sdist_counts_as_a_wheel(index, file, expected):
    index.add_wheel("needed", "1.0")
    write(f"needed-2.0/{file}", "")
    index.add_sdist("needed", "2.0")
    index.add_wheel("top", requires=["needed"])
    assert chosen("top")["needed"] == expected


def test_the_sites_recipe_is_always_used_and_a_shipped_one_only_for_a_compile(index):
    for name in ("own", "tiktoken"):
        native_release(index, name, "1.0", OLD)
    write_recipe("own", "")
    index.add_wheel("top", requires=["own", "tiktoken"])
    assert chosen("top") == {"top": "download 1.0", "own": "compile 1.0", "tiktoken": "download 1.0"}


def test_markers_use_the_targets_real_python(index):
    index.add_wheel("exact")
    index.add_wheel("top", requires=[f"exact; python_full_version == '{platform.python_version()}'"])
    assert "exact" in chosen("top", "--target", "here")


def test_a_constraint_holds_for_dependencies_too(index):
    for version in ("1.0", "2.0"):
        index.add_wheel("needed", version)
    index.add_wheel("top", requires=["needed"])
    write("limits.txt", "needed<2\nunrelated==1")
    rows, _ = plan("top", "--with-deps", "-c", "limits.txt")
    assert (list(rows), rows["needed"]["note"]) == (["top", "needed"], "not 2.0: constrained to <2")


@pytest.mark.parametrize("flags", [[], ["--with-deps"]])
def test_pins_that_contradict_each_other_are_told_with_a_pin_that_works(index, flags):
    for version in ("1.0", "2.0"):
        index.add_wheel("low", version)
    index.add_wheel("top", requires=["low>=2"])
    index.add_wheel("other")
    rows, said = plan("low==1.0\ntop==1.0\nother", *flags, expect=2)
    assert [row["action"] for row in rows.values()] == ["refused", "refused", "download"]
    assert "ticket.txt:2 asks for top==1.0\n  |   top 1.0 needs low>=2" in said
    assert "low==2.0 in ticket.txt:1 would work" in said


def test_a_failure_deep_down_is_told_as_a_chain_with_a_python_that_works(index):
    index.add_wheel("low", tag="cp39-cp39-manylinux_2_17_x86_64")
    index.add_wheel("middle", requires=["low"])
    index.add_wheel("top", requires=["middle"])
    _, said = plan("top", "--with-deps", "--python", "3.11", expect=2)
    for words in ("asks for top", "top 1.0 needs middle", "middle 1.0 needs low", "--python 3.9 would work"):
        said = said[said.index(words) :]


def test_all_lines_that_cannot_be_served_are_listed_and_the_rest_is_built(index):
    index.add_wheel("fine")
    write("ticket.txt", "absent\nfine\nfine2 @ file:///croot/x/work\nfine==9; python_version < '3'\nnothing==1")
    run = command("build", "-r", "ticket.txt", "--with-deps", *QUICK, expect=2)
    assert "passed too: fine 1.0" in run.out
    assert "Missing or failed: fine2 @ file:///croot/x/work, absent, nothing==1" in run.out


def test_nothing_is_downloaded_past_the_limit(index):
    index.add_wheel("small")
    index.add_wheel("large", code=f"# {random.Random(0).randbytes(30_000).hex()}")
    index.add_wheel("top", requires=["small", "large"], code="import large")
    write("site.toml", "[site]\nmax_download = '10 KB'")
    write("ticket.txt", "top")
    said = command("build", "-r", "ticket.txt", "--with-deps", *QUICK, expect=2).err
    assert "the limit is 10 KB" in said
    assert "large-1.0-py3-none-any.whl" in said
    assert "the test needs other packages" in command("build", "-r", "ticket.txt", *QUICK, expect=3).out
    command("build", "-r", "ticket.txt", "--with-deps", *QUICK, "--max-download", "1MB")
