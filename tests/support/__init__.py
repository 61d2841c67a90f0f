"""What many tests share: running the real command, and getting real wheels."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

from sitewheels.cli import main
from sitewheels.config.context import open_context
from sitewheels.util.cache_kinds import CacheKind
from sitewheels.util.files import key_of

ROOT = Path(__file__).parents[2]
PROJECTS = ROOT / "tests" / "projects"
TEST_FILES = CacheKind("tests", "what tests download and build once")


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


def command(*args, expect=0):
    """Run a command as `sitewheels` does, but in this process, which is ten times as fast."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(each) for each in args])
    run = Run(status, out.getvalue(), err.getvalue())
    assert expect in (None, status), run.text
    return run


def require(condition, reason):
    """Skip where the machine lacks something; in CI nothing may be skipped."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")


def kept(name, make):
    """Return a cached directory that `make(directory)` fills once. `name` must hold all that decides its content."""
    return open_context().cache.entry(TEST_FILES, name, make)


def upstream_wheel(requirement, python="3.11", platforms=("manylinux2014_x86_64", "manylinux2010_x86_64")):
    """A published wheel, shared between tests: copy it before smoke writes a record beside it."""

    def download(directory):
        options = ["--no-deps", "--only-binary=:all:", "--python-version", python, "--dest", directory]
        options += [f"--platform={platform}" for platform in platforms]
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", *options, requirement], check=True)

    (wheel,) = kept(f"wheel-{key_of(requirement, python, platforms)}", download).glob("*.whl")
    return wheel
