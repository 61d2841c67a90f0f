"""Every later release must read what format 1 wrote. Never make tests/stored/format-1 again: add a folder beside it."""

import json
import shutil
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest
from support import ROOT
from wheelhouse_support import built, by_index, command, installed, problems, put, snapshot

from sitewheels.environments.facts import Facts
from sitewheels.publish.entries import Entry
from sitewheels.record import Build, Check, Hazard, Record, Result, Source, load_record, record_path

STORED = ROOT / "tests" / "stored" / "format-1"
FRESH = Path("dist/fresh-1.0+site-py3-none-any.whl")
DEMO_RECORD = "wheelhouse/files/demo/generic/demo-1.0+site-py3-none-any.whl.record.json"


@pytest.fixture(autouse=True)
def stored(in_empty_folder):
    subprocess.run(["tar", "--no-same-owner", "-xpf", STORED / "wheelhouse.tar.xz"], check=True)
    shutil.copy(STORED / "record.json", record_path(FRESH))


def edit(path, **changes):
    Path(path).write_text(json.dumps({**json.loads(Path(path).read_text()), **changes}))


def test_a_stored_record_is_read_in_full():
    record = load_record(FRESH)
    result = record.results[0]
    assert (record.source.origin, record.glibc, record.repairs) == ("fresh-1.0.tar.gz", "2.17", ("a repair",))
    assert (record.build.toolchain, record.build.flags) == ({"rustc": "1.96.0"}, {"rustflags": ("-Cdebuginfo=0",)})
    assert result.facts.runtimes["libstdc++.so.6"].versions == ("GLIBCXX_3.4.19",)
    assert (result.checks[1].status, result.hazards[0].advice) == ("skipped", "some advice")


def test_a_stored_wheelhouse_is_listed_published_to_rebuilt_and_installed_from():
    def listed():
        wheels = command("avail", "demo", "old", "forced", "--all", "--yanked", "--json").json["wheels"]
        return [(w["path"].removesuffix("-py3-none-any.whl"), w["yanked"], w["override"], w["adopted"]) for w in wheels]

    expected = [
        ("generic/demo-2.0+site", "wrong ids", "", False),
        ("avx2/demo-1.0+site-3000", "", "", False),
        ("generic/demo-1.0+site-1", "", "", False),
        ("generic/demo-1.0+site", "", "", False),
        ("generic/forced-1.0+site", "", "urgent", False),
        ("avx2/old-1.0", "", "", True),
        ("generic/old-1.0", "", "", True),
    ]
    assert listed() == expected
    command("publish")
    assert problems() == []
    command("verify", "--rebuild", "--files-only")
    assert listed() == expected
    marks = installed("uv", *by_index("x86-64-v3"), "demo", "old", "fresh")
    assert marks == {"demo": "v3", "old": "avx2", "fresh": "stored"}


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (record_path(FRESH), "publish"),
        ("wheelhouse/wheelhouse.json", "publish"),
        ("wheelhouse/wheelhouse.json", "verify --rebuild"),
        ("wheelhouse/projects/demo.json", "avail demo"),
        ("wheelhouse/projects/demo.json", "yank demo==1.0"),
        (DEMO_RECORD, "verify --files-only"),
    ],
    ids=str,
)
def test_a_newer_format_is_refused_and_nothing_is_changed(file, words):
    edit(file, format=2)
    before = snapshot(".")
    said = command(*words.split(), expect=2).err
    assert "has format 2, newer than 1" in said
    assert "Upgrade sitewheels" in said
    assert snapshot(".") == before


def test_keys_that_a_later_release_adds_are_passed_over_and_kept():
    edit(record_path(FRESH), later=1)
    edit("wheelhouse/wheelhouse.json", later=1)
    edit(DEMO_RECORD, later=1)
    put(FRESH, built("other", name="other"))
    command("yank", "demo==1.0")
    assert [json.loads(Path(each).read_text())["later"] for each in ("wheelhouse/wheelhouse.json", DEMO_RECORD)] == [
        1,
        1,
    ]


def test_every_stored_key_is_documented():
    manual = (ROOT / "docs" / "formats.md").read_text()
    keys = {
        field.name for kind in (Record, Source, Build, Result, Check, Hazard, Facts, Entry) for field in fields(kind)
    }
    assert [key for key in sorted(keys) if f"`{key}`" not in manual] == []
