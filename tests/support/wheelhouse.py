"""Small wheels with records, and the real installers cut off from this machine's settings."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from sitewheels.config.context import open_context
from sitewheels.pipeline.publish import publish_wheels
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.glibc import BASELINE_GLIBC
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.smoke.evidence import Evidence
from sitewheels.util.files import sha256_of
from sitewheels.wheel.compatibility import default_python
from sitewheels.wheel.record import Record, Result, save_record
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse.layout import open_wheelhouse
from sitewheels.wheelhouse.verification import check_tree
from support.wheels import make_wheel

BOTH = "manylinux_2_17_x86_64.manylinux2014_x86_64.linux_x86_64"
PASSED = {"here": "passed", "glibc217": "passed"}
PYTHON = f"cp3{sys.version_info[1]}"


def marked_wheel(directory, mark, name="demo", version="1.0+site", tag=f"cp38-abi3-{BOTH}", metadata="", padding=0):
    """Its module holds `mark`, which tells which wheel an installer took."""
    files = {f"{name}.py": mark, f"{name}-{version}.dist-info/padding": random.Random(0).randbytes(padding)}
    return make_wheel(name, version, tag, files=files, metadata=metadata, directory=directory)


def built(mark, cpu="generic", results=PASSED, directory=None, **more):
    wheel = marked_wheel(directory or tempfile.mkdtemp(dir="."), mark, **more)
    record_results(wheel, results, cpu=cpu)
    return wheel


def record_results(wheel, results, cpu="generic"):
    """Give a wheel the record that `smoke` would, under the site as it is now. An unfit target is an Arm machine."""
    context, python = open_context(), default_python(Wheel(wheel), [PythonVersion.parse("3.11")])
    evidence, found = Evidence(context), []
    for target, status in results.items():
        basis = evidence.basis(wheel.name, target, python) if target in context.site.targets else None
        platform = Platform.assumed(python, architecture=Architecture("aarch64")) if status == "unfit" else None
        found.append(Result(target, python, status, "2026-01-01T00:00:00Z", platform=platform, basis=basis))
    save_record(wheel, Record(sha256_of(wheel), cpu=CpuLevel(cpu), glibc=BASELINE_GLIBC, results=tuple(found)))


def put(*wheels, root="wheelhouse", site=None):
    """Publish without starting Python again."""
    return publish_wheels(open_context(site), Path(root), wheels).wheels


def clean_environment(**more):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_", "PYTHONPATH"))}
    quiet = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_NO_CACHE": "1",
        "no_proxy": "127.0.0.1",
    }
    return {**kept, **quiet, **{name: str(value) for name, value in more.items()}}


def installer_command(installer):
    if installer == "uv":
        return [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    return [sys.executable, "-m", "pip", "install", "--no-compile", "--no-cache-dir"]


def installed(installer, *args, env=None, shell_first=":"):
    """The marks of what was installed, by module; None if the installer failed. `shell_first` may set variables."""
    with tempfile.TemporaryDirectory() as target:
        words = [*installer_command(installer), "--target", target, *map(str, args)]
        done = subprocess.run(
            ["bash", "-c", f'{shell_first} && exec "$@"', "bash", *words],
            env=clean_environment(**(env or {})),
            capture_output=True,
            text=True,
        )
        print(done.stdout, done.stderr)
        return None if done.returncode else {path.stem: path.read_text() for path in Path(target).glob("*.py")}


def by_links(*directories, root="wheelhouse"):
    return [
        "--no-index",
        *(word for directory in directories for word in ("--find-links", Path(root, directory).absolute())),
    ]


def by_index(level="generic", root="wheelhouse"):
    return ["--index-url", Path(root, "simple" if level == "generic" else f"indexes/{level}").absolute().as_uri()]


def snapshot(root):
    return {path: (path.stat().st_ino, path.read_bytes()) for path in Path(root).rglob("*") if path.is_file()}


def names_in(directory, root="wheelhouse"):
    return sorted(os.listdir(Path(root, directory)))


def problems(root="wheelhouse"):
    """What `verify --files-only` objects to, without starting Python again."""
    _, findings = check_tree(open_wheelhouse(Path(root)), ())
    return [each.detail for each in findings if each.status != "passed"]
