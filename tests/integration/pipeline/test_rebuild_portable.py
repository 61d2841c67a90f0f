"""`rebuild` of Rust with the portable stack, which it downloads again."""

import shutil
from pathlib import Path

import pytest
from support import PROJECTS, command
from support.wheels import write

from sitewheels.environments import stacks

pytestmark = pytest.mark.network


def test_the_kept_lock_and_toolchain_give_the_same_bytes(monkeypatch):
    shutil.copytree(PROJECTS / "witness", "witness")
    write("site.toml", '[site]\ntargets = "here"')
    (built,) = command("build", "./witness", "--json").json["wheels"]
    assert {"Cargo.lock", "conda/toolchain.json", "conda/python.json"} <= built["record"]["inputs"].keys()
    command("publish")
    for directory in ("witness", "dist"):
        shutil.rmtree(directory)
    monkeypatch.setattr(stacks, "PORTABLE_GCC", "99")  # a later default, which cannot be solved
    found = command("rebuild", Path(built["wheel"]).name, "--json").json
    assert found["rebuilt_sha256"] == built["record"]["sha256"]
