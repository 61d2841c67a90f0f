"""What `doctor` tries: the work folder, the limits, tiny compiles, and loading their results."""

from __future__ import annotations

import fcntl
import os
import resource
import signal
import subprocess
import sys
import tempfile
import zipfile
from typing import Any

from . import facts, resources
from .compile import copy_libraries

LIMITS = {
    "open_files": resource.RLIMIT_NOFILE,
    "address_space": resource.RLIMIT_AS,
    "cpu_seconds": resource.RLIMIT_CPU,
    "file_size": resource.RLIMIT_FSIZE,
}
LOAD = "import ctypes, sys; got = ctypes.CDLL(sys.argv[1]).sample(2); sys.exit(0 if got == 42 else f'wrong: {got}')"


def main(request: dict[str, Any]) -> dict[str, Any]:
    """`compile` names commands and `load` libraries; `errors` has the words of each that failed."""
    folder = request["folder"]
    commands = {name: [[sys.executable, "-c", LOAD, path]] for name, path in request.get("load", {}).items()}
    commands.update(request.get("compile", {}))
    errors = {
        name: next(filter(None, (_error(argv, folder) for argv in steps)), "") for name, steps in commands.items()
    }
    return {
        "errors": {name: error for name, error in errors.items() if error},
        "libraries": _libraries(folder) if "compile" in request else {},
        "folder": examine_folder(folder),
        "limits": limits(),
        "facts": facts.main({}),
    }


def examine_folder(folder: str) -> dict[str, Any]:
    """Tried as well as read off the mount: quotas and security policies show nowhere else."""
    disk = os.statvfs(folder)
    found: dict[str, Any] = dict.fromkeys(("write", "execute", "lock"), "")
    # Some file systems count neither, and say 0 of 0.
    found["bytes"] = disk.f_bavail * disk.f_frsize if disk.f_blocks else None
    found["inodes"] = disk.f_favail if disk.f_files else None
    try:
        with tempfile.TemporaryDirectory(prefix=".checkup-", dir=folder) as inner:
            script = os.path.join(inner, "script")
            with open(script, "w") as file:
                file.write("#!/bin/sh\n")
                file.flush()
                os.fsync(file.fileno())
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError as error:
                    found["lock"] = error.strerror
            os.chmod(script, 0o700)
            # Not started: with another thread forking, a file that was just written may still be busy.
            if disk.f_flag & os.ST_NOEXEC or not os.access(script, os.X_OK):
                found["execute"] = "noexec"
    except OSError as error:
        found["write"] = error.strerror
    return found


def limits() -> dict[str, int | None]:
    soft = {name: resource.getrlimit(kind)[0] for name, kind in LIMITS.items()}
    return {
        "cpus": resources.granted_cpus(),
        "memory": resources.granted_memory(),
        "processes": resources.granted_processes(),
        **{name: None if value == resource.RLIM_INFINITY else value for name, value in soft.items()},
    }


def _error(argv: list[str], folder: str) -> str:
    env = {**os.environ, "TMPDIR": folder}
    try:
        done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return str(error)
    ending = signal.strsignal(-done.returncode) if done.returncode < 0 else ""
    return (f"{done.stderr}{ending}".strip() or f"exit status {done.returncode}") if done.returncode else ""


def _libraries(folder: str) -> dict[str, str]:
    with zipfile.ZipFile(os.path.join(folder, "samples.zip"), "w") as archive:
        for name in os.listdir(folder):
            if name.startswith("sample_") and name.endswith(".so"):
                archive.write(os.path.join(folder, name), name)
    return copy_libraries(str(archive.filename), [], os.path.join(folder, "libraries"))
