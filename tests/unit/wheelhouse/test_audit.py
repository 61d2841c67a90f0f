import json
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from support import ROOT, command
from support.wheelhouse import problems, snapshot
from support.wheels import make_wheel, write

from sitewheels.platform.semver import SemVer
from sitewheels.wheelhouse import components


def advise(name, package, *events, ecosystem="crates.io", affected=None, **more):
    """Write an advisory. Each event is a text such as `fixed 1.2`."""
    ranges = [{"type": "ECOSYSTEM", "events": [dict([each.split()]) for each in events]}] if events else []
    entry = {"package": {"ecosystem": ecosystem, "name": package}, "ranges": ranges, **(affected or {})}
    write(f"db/crates/{name}.json", json.dumps({"id": name, "summary": "A hole", "affected": [entry], **more}))


def cyclonedx(*crates):
    return {"bomFormat": "CycloneDX", "components": [{"purl": f"pkg:cargo/{each}"} for each in crates]}


def offer(name, version="1.0+site", sbom=None, filename="x.cyclonedx.json"):
    text = sbom if isinstance(sbom, str) else json.dumps(sbom)
    files = {f"{name}-{version}.dist-info/sboms/{filename}": text} if sbom else {}
    command("publish", make_wheel(name, version, files=files), "--override", "a test")


def hits(expect=1):
    found = command("audit", "--db", "db", "--json", expect=expect).json["hits"]
    return {hit["advisory"]: (hit["status"], hit["fixed"]) for hit in found}


def test_semantic_versions_are_in_the_order_of_their_specification():
    texts = "0.0.0-0 0.9.0 0.10.0 1.0.0-2 1.0.0-a 1.0.0-a.1 1.0.0-a.b 1.0.0-b.2 1.0.0-b.11 1.0.0-rc.1 1.0.0"
    assert all(one < other for one, other in pairwise(map(SemVer.parse, texts.split())))
    assert SemVer.parse("1.0.0+zstd.1.5") == SemVer.parse("1.0.0")


@pytest.mark.parametrize("ecosystem", ["crates.io", "PyPI"])
def test_ranges_and_lists_of_versions(ecosystem):
    offer("my_lib", "1.10.0+site", cyclonedx("my_lib@1.10.0%2Bbuild.1?download_url=x"))
    cases = {
        "inside": ("introduced 1.9.0", "fixed 1.10.1"),
        "first": ("introduced 1.10.0",),
        "last": ("introduced 0", "last_affected 1.10.0"),
        "only": ("last_affected 1.10.0", "introduced 1.10.0"),
        "unordered": ("fixed 2.0.0", "introduced 1.10.0", "fixed 1.10.0", "introduced 0"),
        "no-fixed": ("introduced 0", "fixed 1.10.0"),
        "no-later": ("introduced 1.10.1",),
        "no-past": ("introduced 0", "last_affected 1.9.0"),
        "no-between": ("introduced 0", "fixed 1.2.0", "introduced 2.0.0", "fixed 2.1.0"),
        "no-prerelease": ("introduced 0", "fixed 1.10.0-rc.1"),
        "no-limit": ("introduced 0", "limit 1.5.0"),
        "unreadable": ("introduced 0", "fixed last-tuesday"),
    }
    for name, events in cases.items():
        advise(name, "My-Lib", *events, ecosystem=ecosystem)
    advise("listed", "my-lib", ecosystem=ecosystem, affected={"versions": ["junk", "1.10.0"]})
    advise("no-unlisted", "my-lib", ecosystem=ecosystem, affected={"versions": ["1.1.0"]})
    advise("no-withdrawn", "my-lib", "introduced 0", ecosystem=ecosystem, withdrawn="2026-01-01T00:00:00Z")
    advise("no-npm", "my-lib", "introduced 0", ecosystem="npm")
    advise("purl", "", "introduced 0", affected={"package": {"purl": "pkg:cargo/my_lib"}})
    assert hits() == {
        **dict.fromkeys(["first", "last", "only", "listed", "purl"], ("vulnerable", None)),
        "inside": ("vulnerable", "1.10.1"),
        "unordered": ("vulnerable", "2.0.0"),
        "unreadable": ("undecided", None),
    }


def test_the_way_out_and_accepting_and_yanking():
    offer("demo", sbom=cyclonedx("regex@1.4.3", "old@0.1.0"))
    advise("R-1", "regex", "introduced 0.0.0-0", "fixed 1.5.5", aliases=["CVE-1"])
    advise("R-2", "old", "introduced 0", affected={"database_specific": {"informational": "unmaintained"}})
    out = command("audit", "--db", "db", expect=1).out
    assert "sitewheels lock demo==1.0 --raise regex@1.5.5" in out
    write("site.toml", '[audit.accepted]\ncve-1 = "no pattern comes from users"')
    assert hits(expect=0) == {"R-1": ("accepted", "1.5.5"), "R-2": ("informational", None)}
    assert "no pattern comes from users" in command("audit", "--db", "db").out
    write("site.toml", '[audit.accepted]\nR-1 = " "')
    assert "no reason" in command("audit", "--db", "db", expect=2).err
    Path("site.toml").unlink()
    command(*next(line for line in out.splitlines() if "sitewheels yank" in line).split()[1:])
    assert hits(expect=0) == {}


def test_a_wheel_is_unknown_unless_an_sbom_lists_what_was_compiled():
    reference = {"referenceType": "purl", "referenceLocator": "pkg:cargo/regex@1.0.0"}
    offer("spdx", sbom={"packages": [{"externalRefs": [reference]}]}, filename="x.spdx.json")
    offer("nested", sbom={"components": [cyclonedx("regex@1.0.0")]})
    offer("bare")
    offer("damaged", sbom="{")
    offer("grafted", sbom={"components": [{"purl": "pkg:rpm/zlib@1"}]}, filename="auditwheel.cdx.json")
    offer("repaired", sbom={"metadata": {"properties": []}}, filename="sitewheels.cdx.json")
    advise("R-1", "regex", "introduced 0")
    found = command("audit", "--db", "db", "--json", expect=1).json
    assert [Path(each).name.split("-")[0] for each in found["unknown"]] == ["bare", "damaged", "grafted", "repaired"]
    assert [Path(each).name.split("-")[0] for each in found["hits"][0]["wheels"]] == ["nested", "spdx"]


def test_wheels_are_opened_only_if_the_index_lacks_them(monkeypatch):
    offer("demo", sbom=cyclonedx("regex@1.4.3"))
    advise("R-1", "regex", "introduced 0")
    write("wheelhouse/files/demo/components.json", "damaged")
    assert (list(hits()), problems()) == (["R-1"], [])
    command("verify", "--rebuild", "--files-only")
    offer("demo", "2.0+site", sbom=cyclonedx("regex@1.4.4"))
    monkeypatch.setattr(components, "read_components", pytest.fail)
    assert len(command("audit", "--db", "db", "--json", expect=1).json["hits"]) == 2


def test_a_wheel_that_could_not_be_read_is_not_indexed_as_unknown(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(components, "read_components", lambda wheel: Path("absent").read_bytes())
        offer("demo", sbom=cyclonedx("regex@1.4.3"))
    advise("R-1", "regex", "introduced 0")
    assert list(hits()) == ["R-1"]


def test_a_wheelhouse_of_the_last_release_is_audited_and_left_alone():
    subprocess.run(["tar", "--no-same-owner", "-xpf", ROOT / "tests/stored/format-1/wheelhouse.tar.xz"], check=True)
    advise("P-1", "demo", "introduced 0", "fixed 3", ecosystem="PyPI")
    before = snapshot("wheelhouse")
    found = command("audit", "--db", "db", "--json", expect=1).json
    assert [(hit["purl"], len(hit["wheels"])) for hit in found["hits"]] == [("pkg:pypi/demo@1.0", 3)]
    assert found["audited"] == len(found["unknown"]) == 6
    assert snapshot("wheelhouse") == before


@pytest.mark.parametrize("text", [None, "{", "[]", '{"affected": []}', '{"id": "X", "affected": [1]}'])
def test_a_database_that_is_empty_or_damaged_is_no_pass(text):
    offer("demo")
    write("db/README.md" if text is None else "db/x.json", text or "")
    assert "advisor" in command("audit", "--db", "db", expect=2).err


def test_avail_selects_by_crate():
    offer("demo", "1.0", cyclonedx("pyo3@0.9.0", "onig_sys@69.0.0"))
    offer("demo", "2.0", cyclonedx("pyo3@0.24.1"))
    offer("other")

    def versions(*words):
        return [each["version"] for each in command("avail", *words, "--json").json["wheels"]]

    assert versions("--crate", "pyo3") == ["2.0", "1.0"]
    assert versions("--crate", "pyo3>=0.8,<0.24.1") == versions("--crate", "onig-*") == ["1.0"]
    assert versions("other", "--crate", "pyo3") == []
    assert "does not select a crate" in command("avail", "--crate", "pyo3<x", expect=2).err
