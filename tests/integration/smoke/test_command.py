"""`sitewheels smoke` as users run it: verdicts, reports, dependencies and bad input."""

import shutil
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest
import support
from support.smoke import WORKS, by_name, compile_on_host, only_result, statuses, toy_wheel, try_checks
from support.wheels import elf_bytes, write

from sitewheels.config.context import open_context
from sitewheels.pipeline.smoke import make_tester, smoke_and_record
from sitewheels.wheel.record import load_record
from sitewheels.wheel.wheel import Wheel

NEEDS_NEW_GLIBC = """#include <Python.h>
    #include <sys/random.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "toy"};
    PyMODINIT_FUNC PyInit_toy(void) { char byte; return getrandom(&byte, 1, 0) ? PyModule_Create(&module) : NULL; }"""


def smoke(*args, **options):
    return support.sitewheels("smoke", *args, "--target", "here", **options)


@pytest.mark.compiler
@pytest.mark.network
def test_extension_linked_against_the_hosts_glibc_is_stopped_at_the_gate():
    library = compile_on_host(NEEDS_NEW_GLIBC, f"-I{sysconfig.get_path('include')}", "-DPy_LIMITED_API=0x03080000")
    wheel = toy_wheel(files={"toy.abi3.so": library}, tag="cp38-abi3-linux_x86_64")
    run = support.sitewheels("smoke", wheel, "--junit", "out/smoke.xml", expect=1)
    assert "version `GLIBC_2.25' not found" in run.out
    assert "getrandom@GLIBC_2.25" in run.out
    assert {each.target: each.status for each in load_record(wheel).results} == {"here": "passed", "glibc217": "failed"}
    report = ElementTree.parse("out/smoke.xml").getroot()
    assert [suite.get("failures") for suite in report] == ["0", "2"], "the import and the binaries"
    assert "GLIBC_2.25" in report.find(".//testcase[@name='import']/failure").text
    assert "it failed on glibc217" in support.sitewheels("publish", wheel, expect=1).text
    assert not list(Path().glob("wheelhouse/**/*.whl"))


def test_pass_is_reused_until_the_suite_changes():
    wheel, context = toy_wheel(), open_context()
    first = smoke_and_record(make_tester(context, reuse=True), Wheel(wheel), ["here"])
    assert [result.status for result in first] == ["passed"]
    assert smoke_and_record(make_tester(context, reuse=True), Wheel(wheel), ["here"]) == first
    write("recipes/toy/smoke.py", "import toy\nassert toy.double(2) == 5, 'the new script ran'")
    (result,) = smoke_and_record(make_tester(context, reuse=True), Wheel(wheel), ["here"])
    assert "the new script ran" in result.detail


def test_a_scripts_checks_skips_and_hazards():
    script = '''
        import unittest
        def check_good(): return "measured"
        def check_absent(): raise unittest.SkipTest("no GPU")
        def check_false(): return False
        def hazard_seen():
            """The fix."""
            return "it happened"
        def hazard_unseen(): pass
        def hazard_broken(): 1 / 0
    '''
    write("recipes/toy/smoke.py", script)
    names = ("good", "absent", "false", "seen", "unseen", "broken")
    found = by_name(try_checks(toy_wheel(), *names))
    assert [found[name].status for name in names] == ["passed", "skipped", "failed", "present", "absent", "skipped"]
    assert (found["good"].detail, found["seen"].advice) == ("measured", "The fix.")


@pytest.mark.network
def test_the_manuals_script_runs():
    manual = (support.ROOT / "docs" / "smoke.md").read_text()
    write("recipes/regex/smoke.py", manual.partition("```python")[2].partition("```")[0])
    result = try_checks(support.upstream_wheel("regex"), "fork", "fuzzy", "version-0", python="3.11")
    assert [each.status for each in (*result.checks[-2:], *result.hazards)] == ["passed", "passed", "present"]


def test_hostile_output_stays_text():
    wheel = toy_wheel(r"raise ValueError('\x1b[2J\x00</failure> https://me:hunter2@example.org/')")
    run = smoke(wheel, "--junit", "smoke.xml", expect=1)
    assert "\x1b" not in run.text
    assert "</failure>" in ElementTree.parse("smoke.xml").find(".//failure").text
    assert "hunter2" not in run.text + Path("smoke.xml").read_text() + repr(load_record(wheel))


@pytest.mark.parametrize(
    ("tag", "said"), [("cp311-cp311-linux_aarch64", "is for aarch64"), ("cp27-cp27mu-linux_x86_64", "no CPython")]
)
def test_wheel_for_another_machine_is_not_a_pass(tag, said):
    result = only_result(smoke(toy_wheel(tag=tag), "--json", expect=1))
    assert result["status"] == "unfit"
    assert said in result["detail"]


def test_tag_that_the_targets_pip_refuses():
    result = try_checks(toy_wheel(tag="py3-none-manylinux_2_99_x86_64"))
    assert (result.status, by_name(result)["tags"].status) == ("failed", "failed")


def test_unusable_target_says_nothing_of_the_wheel():
    write("site.toml", '[targets.gone]\npython = "/no/such/python"')
    assert only_result(support.sitewheels("smoke", toy_wheel(), "--json", expect=3))["status"] == "not-run"


@pytest.mark.parametrize("files", [{"toy-stubs/__init__.pyi": ""}, {"toy/lib/libtoy.so.1": elf_bytes()}])
def test_wheel_that_rightly_has_no_code_skips_the_checks(files):
    result = try_checks(toy_wheel(files=files), "threads")
    assert result.status == "passed"
    assert [by_name(result)[name].status for name in ("import", "threads")] == ["skipped", "skipped"]


def test_dependencies_come_from_the_wheels_beside_it_offline():
    wheel = toy_wheel("from middle import double", metadata="Requires-Dist: middle[fast]>=1\n")
    requires = "Requires-Dist: toy\nRequires-Dist: base; extra == 'fast'\nRequires-Dist: never; os_name == 'nt'\n"
    toy_wheel("from base import double", name="middle", metadata=requires)
    write("dist/stray.whl", "")
    assert "the cache lacks base" in smoke(wheel, "--offline", expect=3).out
    toy_wheel(WORKS, name="base")
    assert statuses(only_result(smoke(wheel, "--offline", "--json")))["spawn"] == "passed"


@pytest.mark.network
def test_published_dependencies_are_fetched_once_and_then_serve_offline(monkeypatch, tmp_path):
    monkeypatch.setenv("SITEWHEELS_CACHE", str(tmp_path / "cache"))
    wheel = toy_wheel("import tomli_w", metadata="Requires-Dist: tomli-w\n")
    smoke(wheel, "--offline", expect=3)
    smoke(wheel)
    smoke(wheel, "--offline")


def test_undeclared_dependency_fails_the_wheel():
    assert "No module named 'forgotten'" in smoke(toy_wheel("import forgotten"), "--offline", expect=1).out


def test_with_brings_a_package():
    toy_wheel(name="helper")
    smoke(toy_wheel("import helper"), "--with", "helper", "--offline")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--timeout", "nan"], "--timeout cannot be"),
        (["--tokenizer", "missing.json"], "cannot read"),
        (["--tokenizer", "list.json"], "It has no model"),
        (["--with", "two words"], "is not a requirement"),
        (["--junit", "dist"], "is a directory"),
        (["--target", "hear"], "Did you mean 'here'"),
        (["cut-1.0-py3-none-any.whl"], "cut-1.0-py3-none-any.whl"),
    ],
)
def test_bad_input(args, said):
    wheel = toy_wheel()
    write("list.json", "[]")
    write("cut-1.0-py3-none-any.whl", wheel.read_bytes()[:100])
    assert said in smoke(wheel, *args, expect=2).err
    assert list(wheel.parent.iterdir()) == [wheel]


@pytest.mark.parametrize(
    ("requirement", "check"),
    [("safetensors==0.8.0", "refuses-a-cut-file"), ("hf-xet==1.8.2", "hash"), ("tiktoken==0.14.0", "threads")],
)
@pytest.mark.network
def test_shipped_scripts_pass_upstreams_wheels(requirement, check):
    platforms = ("manylinux2014_x86_64", "manylinux_2_28_x86_64")
    wheel = shutil.copy(support.upstream_wheel(requirement, platforms=platforms), ".")
    assert statuses(only_result(smoke(wheel, "--python", "3.11", "--json")))[check] == "passed"
