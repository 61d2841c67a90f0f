"""sitewheels away from its checkout, and behind nox."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROJECTS, ROOT
from support.index import QUICK, make_project

pytestmark = pytest.mark.network


def run(*argv, expect=0, **options):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == expect, done.stdout
    return done.stdout


def test_installed_from_a_wheel(tmp_path):
    uv, scripts = [sys.executable, "-m", "uv", "--system-certs"], tmp_path / "env" / "bin"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "ours", ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(*uv, "pip", "install", "--python", scripts / "python", *Path("ours").iterdir())
    assert "tokenizers 0.23.3" in run(scripts / "sitewheels", "build", "--dry-run")
    run(scripts / "sitewheels", "init", "site")
    shutil.copytree(PROJECTS / "witness", "site/witness")
    assert "passed" in run(scripts / "nox", "-s", "build", "--", "./witness", "--stack=portable", cwd="site")
    run(scripts / "nox", "-s", "publish", cwd="site")
    assert list(Path("site/wheelhouse").rglob("witness-1.0.0+*.whl"))


def test_nox_keeps_the_users_directory_and_the_exit_status():
    nox = [sys.executable, "-m", "nox", "--noxfile", ROOT / "noxfile.py", "-s", "build", "--"]
    run(*nox, f"./{make_project('toy').name}", *QUICK)
    assert Path("dist/toy-1.0+site-py3-none-any.whl").exists()
    assert "Did you mean 'portable'" in run(*nox, "--stack", "portible", expect=2)
