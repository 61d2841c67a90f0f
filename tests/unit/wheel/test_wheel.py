"""Names, metadata and records."""

import json
from dataclasses import replace

import pytest
from support.wheels import make_platform, make_wheel

from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.glibc import BASELINE_GLIBC
from sitewheels.platform.python import PythonVersion
from sitewheels.util.errors import BadInput
from sitewheels.util.findings import Finding
from sitewheels.wheel.metadata import Metadata
from sitewheels.wheel.name import parse_name, renamed
from sitewheels.wheel.record import Record, Result, load_record, record_path, save_record, update_record
from sitewheels.wheel.wheel import Wheel


def result(target, python, status="passed"):
    return Result(target, PythonVersion.parse(python), status, "2026-01-01T00:00:00Z")


def test_each_part_of_a_wheel_is_read_once():
    path = make_wheel(metadata="Requires-Python: >=3.9\n")
    wheel = Wheel.open(path)
    parts = (wheel.requires_python, wheel.sha256, wheel.cpu, wheel.binaries())
    path.unlink()
    assert (wheel.requires_python, wheel.sha256, wheel.cpu, wheel.binaries()) == parts
    assert parts[0] == ">=3.9"


def test_renaming_changes_only_the_parts_that_are_given():
    name = "My_Pkg-1.0-7-cp38-abi3-linux_x86_64.whl"
    assert renamed(name) == name
    assert renamed(name, version="1.0+site", build=8) == "My_Pkg-1.0+site-8-cp38-abi3-linux_x86_64.whl"
    assert renamed(name, python_tag=("py3", "none"), platform_tags=["b", "a"]) == "My_Pkg-1.0-7-py3-none-a.b.whl"
    assert (parse_name(name).project, parse_name(name).build_number) == ("my-pkg", 7)


def test_metadata_with_folded_lines_and_any_bytes():
    metadata = Metadata.parse(b"Name: My.Pkg\nVersion: 1.0\nSummary: caf\xc3\xa9\n \xff\nRequires-Dist: a\n\nName: no")
    assert (metadata.summary, list(map(str, metadata.dependencies()))) == ("caf\xe9 \ufffd", ["a"])
    assert metadata.agrees_with(parse_name("my_pkg-1.0.0-py3-none-any.whl"))
    assert not metadata.agrees_with(parse_name("my_pkg-2-py3-none-any.whl"))
    assert not Metadata.parse(b"Name: my-pkg").agrees_with(parse_name("my_pkg-1-py3-none-any.whl"))


def test_a_record_reads_back_as_it_was_written():
    wheel = Wheel(make_wheel())
    checks = (Finding("import", "passed", "fine", seconds=1.5),)
    results = (replace(result("here", "3.14t"), platform=make_platform(), checks=checks),)
    record = Record(wheel.sha256, cpu=CpuLevel.X86_64_V2, glibc=BASELINE_GLIBC, results=results)
    save_record(wheel.path, record)
    assert load_record(wheel.path) == record


@pytest.mark.parametrize("change", [{"cpu": "fast"}, {"glibc": "new"}, {"results": [{}]}, {"results": 1}])
def test_a_record_with_a_bad_value_is_named(change):
    wheel = Wheel(make_wheel())
    record_path(wheel.path).write_text(json.dumps({"format": 1, "sha256": wheel.sha256, **change}))
    with pytest.raises(BadInput, match="is not a valid record"):
        load_record(wheel.path)


def test_the_latest_result_is_kept_for_each_target_and_python():
    wheel = Wheel(make_wheel())
    first = [result("a", "3.9"), result("a", "3.11"), result("fixed", "3.9")]
    update_record(wheel.path, wheel.sha256, lambda record: record.with_results(first))
    later = [result("a", "3.11", "failed"), result("fixed", "3.12")]
    record = update_record(wheel.path, wheel.sha256, lambda record: record.with_results(later, ["fixed"]))
    assert record.results == (result("a", "3.9"), *later)
    assert record.with_results([result("a", "3.11", "not-run"), result("a", "3.9", "not-run")]) == record
    with pytest.raises(BadInput, match="changed while it was being tested"):
        update_record(wheel.path, "0" * 64, lambda record: record)
