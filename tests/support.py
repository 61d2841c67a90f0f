"""What many tests share: running the real command, and getting real wheels."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from sitewheels.context import open_context
from sitewheels.files import key_of

ROOT = Path(__file__).parents[1]
PROJECTS = ROOT / "tests" / "projects"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


def sitewheels(*args, cwd=None, env=None, expect=0, stdin=None, prefix=()):
    """Run the command as a user would. `env` adds to ours; `expect=None` takes any exit status."""
    done = subprocess.run(
        [*prefix, sys.executable, "-m", "sitewheels", *map(str, args)],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        input=stdin or "",
        capture_output=True,
        text=True,
        timeout=3000,
    )
    run = Run(done.returncode, done.stdout, done.stderr)
    assert expect in (None, run.status), run.text
    assert "sitewheels/cli.py" not in run.err, run.err  # a traceback of ours
    return run


def require(condition, reason):
    """Skip where the machine lacks something; in CI nothing may be skipped."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")


def kept(name, make):
    """A folder in the tests' cache that `make(folder)` fills once; put all that decides its content into `name`."""
    return open_context().cache.entry("tests", name, make)


def upstream_wheel(requirement, python="3.11", platforms=("manylinux2014_x86_64", "manylinux2010_x86_64")):
    """A published wheel, shared between tests: copy it before smoke writes a record beside it."""

    def download(folder):
        options = ["--no-deps", "--only-binary=:all:", "--python-version", python, "--dest", folder]
        options += [f"--platform={platform}" for platform in platforms]
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", *options, requirement], check=True)

    (wheel,) = kept(f"wheel-{key_of(requirement, python, platforms)}", download).glob("*.whl")
    return wheel
