"""The gate's rules, on records that are written and not earned. tests/integration has them with real tests."""

from dataclasses import replace
from pathlib import Path

import pytest
from support import command
from support.wheelhouse import built, put
from support.wheels import write

from sitewheels.wheel.record import load_record, record_path, save_record

TWO = "[targets.a]\nbase = 'here'\n[targets.b]\nbase = 'here'\n"
BOTH_PASS = {"a": "passed", "b": "passed"}


def reasons(wheel, *flags):
    return " ".join(command("publish", wheel, "--json", *flags, expect=None).json["wheels"][0]["reasons"])


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("site.toml", f"{TWO}env.A = '1'", "b with Python 3.11 is stale: the target's definition has changed"),
        ("site.toml", f"[site]\npython = ['3.11', '3.12']\n{TWO}", "not been tested on a with Python 3.12"),
        ("site.toml", f"{TWO}[targets.c]\npython = '3.9'", "not been tested on c"),
        ("recipes/demo/smoke.py", "", "the checks have changed"),
    ],
)
def test_what_a_change_of_the_site_leaves_lacking(file, text, said):
    write("site.toml", TWO)
    wheel = built("one", results=BOTH_PASS)
    write(file, text)
    assert said in reasons(wheel)


def test_a_target_whose_own_python_does_not_fit_needs_no_result():
    write("site.toml", f"{TWO}[targets.c]\npython = '3.8'")
    assert reasons(built("one", results=BOTH_PASS, tag="cp310-abi3-linux_x86_64")) == ""


def test_a_result_is_for_one_file_name():
    wheel = built("one", tag="py3-none-any")
    renamed = wheel.rename(wheel.with_name(wheel.name.replace("py3", "py2.py3")))
    record_path(wheel).rename(record_path(renamed))
    assert f"it is for the file name {wheel.name}" in reasons(renamed)


def test_the_wheelhouse_and_the_record_both_remember_the_required_targets(monkeypatch, capsys):
    write("site/site.toml", TWO)
    monkeypatch.chdir("site")
    put(built("first", name="first", results=BOTH_PASS))
    wheel = built("one", results={"a": "passed", "here": "passed", "glibc217": "passed"}).absolute()
    save_record(wheel, replace(load_record(wheel), required_targets=("a", "b")))
    monkeypatch.chdir("..")
    assert "not been tested on b (required by" in reasons(wheel, "--wheelhouse", "site/wheelhouse")
    assert "it was tested for requires the target a" in reasons(wheel, "--wheelhouse", "new")
    Path("site/site.toml").unlink()
    assert "the wheelhouse requires the target b" in reasons(wheel, "--wheelhouse", "site/wheelhouse")
    write("site/site.toml", TWO.partition("[targets.b]")[0])
    assert "no longer requires b" in command("publish", wheel, "--site", "site").err


def test_a_damaged_memory_is_an_error():
    put(built("first"))
    description = Path("wheelhouse/wheelhouse.json")
    description.write_text(description.read_text().replace('"targets"', '"other"'))
    assert "is damaged" in command("publish", built("two"), expect=2).err


def test_the_sites_tokenizer_files_are_part_of_the_suite_that_loads_them():
    write("site.toml", "[site]\ntokenizers = ['model.json']")
    write("model.json", "{}")
    wheels = built("one", name="tokenizers"), built("other")
    write("model.json", "{ }")
    assert ["the checks have changed" in reasons(wheel) for wheel in wheels] == [True, False]
    Path("model.json").unlink()
    assert "cannot read" in command("publish", wheels[0], expect=2).err
