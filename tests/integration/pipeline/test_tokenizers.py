"""The shipped recipe against the real releases, and the request that the project began with."""

import re
from pathlib import Path

import pytest
from cluster import user
from packaging.requirements import Requirement
from support import sitewheels
from token_ids import compare_ids

from sitewheels.compile.profiles import PROFILES
from sitewheels.config.context import open_context
from sitewheels.config.recipe import find_recipe
from sitewheels.fetch.edits import copy_edited
from sitewheels.fetch.source import fetch_source
from sitewheels.platform.python import PythonVersion

pytestmark = pytest.mark.network


@pytest.fixture
def old_stack(monkeypatch):
    user.log_in_with(monkeypatch, "lmod")
    user.write_site(site={"label": "computecanada", "stack": "old"}, stacks={"old": {"modules": user.TOOLCHAIN}})


def test_0_10_3_with_rust_1_53_passes_on_glibc_2_17(old_stack):
    (built,) = sitewheels("build", "tokenizers==0.10.3", "--python", "3.8", "--json").json["wheels"]
    record, wheel = built["record"], Path(built["wheel"])
    assert wheel.name.startswith("tokenizers-0.10.3+computecanada-cp38-cp38-")
    assert record["build"]["toolchain"]["rustc"].startswith("rustc 1.53.0")
    assert ("passed", "2.17") in [(each["status"], each["facts"]["glibc"]) for each in record["results"]]
    count, differing = compare_ids(open_context(), wheel, PythonVersion.parse("3.8"))
    assert count > 100_000
    assert differing == 0


def test_rust_too_old_is_refused_with_the_sites_module(old_stack):
    run = sitewheels("build", "tokenizers==0.23.3", "--python", "3.11", expect=3)
    assert "has Rust 1.53.0, and tokenizers 0.23.3 needs >=1.85" in run.err
    assert "> compile" not in run.err
    module = re.search(r"Put the module (\S+) in", run.err)[1]
    Path("site.toml").write_text(Path("site.toml").read_text().replace("rust/1.53.0", module))
    assert "warning" not in sitewheels("fetch", "tokenizers==0.23.3", "--python", "3.11").err


def test_python_too_new_is_refused_with_one_that_fits():
    run = sitewheels("build", "tokenizers==0.19.1", "--python", "3.13", expect=2)
    assert "Use --python 3.12" in run.err
    assert "nearest release for Python 3.13 is tokenizers==0.20.2" in run.err
    assert "> compile" not in run.err


def test_every_listed_release_has_its_hash_its_lock_and_rules_that_apply():
    context = open_context()
    releases = find_recipe(context.site, "tokenizers").sha256
    assert len(releases) >= 40
    for release in releases:
        source = fetch_source(context, Requirement(f"tokenizers=={release}"))
        version = source.project.version
        assert source.recipe.pinned(version, ".lock") or (source.root / "bindings/python/Cargo.lock").exists(), release
        for profile in PROFILES:
            with context.cache.scratch("edits") as directory:
                copy_edited(source, source.recipe.rules_for(version, profile), directory / "tree")
