import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import command
from support.wheelhouse import built, snapshot
from support.wheels import write

from sitewheels.config.context import open_context
from sitewheels.util.errors import Unusable
from sitewheels.wheelhouse.editing import editing
from sitewheels.wheelhouse.staging import transaction


def stage(more="", **statuses):
    """Write a site whose commands add their names to the file `calls`."""
    lines = [
        f"{key} = {json.dumps(['sh', '-c', f'echo {key} >>calls; exit {statuses.get(key, 0)}'])}"
        for key in ("before", "after", "on_failure")
    ]
    write("site.toml", "\n".join(["[staging]", more, *lines]))


def calls():
    return Path("calls").read_text().split() if Path("calls").exists() else []


def test_only_a_change_of_the_sites_wheelhouse_runs_the_commands():
    stage()
    wheel = built("a")
    command("publish", wheel, "--dry-run")
    command("publish", wheel, "--wheelhouse", "other")
    assert calls() == []
    command("publish", wheel, built("b", name="more"))
    command("verify", "--files-only")
    command("yank", "absent==1", expect=2)
    assert calls() == ["before", "after"]
    command("yank", "demo==1.0")
    assert calls() == ["before", "after"] * 2


def test_several_changes_are_one_transaction_and_an_error_that_was_caught_aborts_it():
    def change_twice(error):
        with transaction(open_context()):
            with editing(Path("wheelhouse")):
                pass
            with suppress(KeyError), editing(Path("wheelhouse")):
                if error:
                    raise error

    stage()
    change_twice(None)
    assert calls() == ["before", "after"]
    with pytest.raises(Unusable, match="was not run"):
        change_twice(KeyError())
    with pytest.raises(KeyboardInterrupt):
        change_twice(KeyboardInterrupt())
    assert calls()[2:] == ["before", "on_failure"] * 2


@pytest.mark.parametrize(
    ("failing", "expected"), [("before", ["before"]), ("after", ["before", "after", "on_failure"])]
)
def test_a_command_of_the_site_that_fails(failing, expected):
    stage(**{failing: 7})
    assert "status 7" in command("publish", built("a"), expect=3).err
    assert calls() == expected
    assert Path("wheelhouse").exists() == (failing == "after")


def test_a_killed_publisher_aborts():
    stage()
    code = """if True:
        import os, pathlib
        from sitewheels.config.context import open_context
        from sitewheels.wheelhouse.editing import editing
        from sitewheels.wheelhouse.staging import transaction
        with transaction(open_context()), editing(pathlib.Path("wheelhouse")):
            os.kill(os.getpid(), 9)
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    deadline = time.monotonic() + 60
    while len(calls()) < 2 and time.monotonic() < deadline:
        time.sleep(0.02)
    assert calls() == ["before", "on_failure"]


def test_users_are_told_the_location_and_a_read_only_copy_verifies():
    stage('location = "/cvmfs/site/wheels"')
    out = command("publish", built("a")).out
    assert str(Path.cwd()) not in out.partition("Catalogue")[2]
    assert "--find-links /cvmfs/site/wheels/generic" in out
    assert "module use /cvmfs/site/wheels/modulefiles" in out
    own_path = bytes(Path("wheelhouse").absolute())
    assert not [path for path, (_, content) in snapshot("wheelhouse").items() if own_path in content]

    Path("site.toml").unlink()
    command("yank", "demo==1.0")
    assert "/cvmfs/site/wheels/generic" in Path("wheelhouse/settings/pip-generic.conf").read_text()
    shutil.copytree("wheelhouse", "copy")
    for directory in list(Path("copy").glob("**/")):
        (directory / ".cvmfscatalog").touch()
    subprocess.run(["chmod", "-R", "a-w", "copy"], check=True)
    findings = command("verify", "--files-only", "--wheelhouse", "copy", "--json").json["findings"]
    subprocess.run(["chmod", "-R", "u+w", "copy"], check=True)
    assert [each["detail"] for each in findings if each["status"] in ("failed", "warning")] == []

    stage()
    command("verify", "--rebuild", "--files-only")
    assert str(Path("wheelhouse/generic").absolute()) in Path("wheelhouse/settings/pip-generic.conf").read_text()
