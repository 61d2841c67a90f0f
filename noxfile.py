"""`nox -s COMMAND -- ARGS` is `sitewheels COMMAND ARGS`. The other sessions serve the project's own upkeep."""

import sys
from pathlib import Path

import nox

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT / "src"))

from sitewheels.sessions import register  # noqa: E402

register(source=ROOT)


@nox.session(reuse_venv=True)
def lint(session: nox.Session) -> None:
    """ruff on everything, strict mypy on the source"""
    session.install("--editable", ".[lint]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")


@nox.session(reuse_venv=True)
def tests(session: nox.Session) -> None:
    """the test suite"""
    session.install("--editable", ".[test]")
    session.run("pytest", "--numprocesses=2", "--dist=loadfile", *session.posargs)


@nox.session(reuse_venv=True, default=False)
def matrix(session: nox.Session) -> None:
    """build and smoke-test every release of the support table"""
    _script(session, "benchmarks/matrix.py")


@nox.session(reuse_venv=True, default=False)
def bench(session: nox.Session) -> None:
    """time our wheels and builds against upstream's"""
    session.install("--editable", ".[bench]")
    session.run("python", "benchmarks/bench.py", *session.posargs)


@nox.session(reuse_venv=True, default=False)
def cluster(session: nox.Session) -> None:
    """start or stop a demonstration cluster on loopback"""
    _script(session, "tests/cluster")


def _script(session: nox.Session, path: str) -> None:
    session.install("--editable", ".[test]")
    session.run("python", path, *session.posargs)
