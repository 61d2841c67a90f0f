"""Call the package's PEP 517 backend with no network, and say what the result links to."""

from __future__ import annotations

import ctypes
import glob
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile

from . import compilers
from .facts import loaded_files, node
from .protocol import CompileReply, CompileRequest
from .resources import compile_jobs

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
NICENESS = 10
GLIBC_ITSELF = re.compile(r"(ld-linux.*|ld64|lib(c|m|dl|rt|util|pthread|resolv|nsl|anl|mvec))\.so")
# The request has the stack's flags, without those that tie a wheel to one processor. These would bypass that.
UNFILTERED_FLAGS = re.compile(r"(CARGO_\w+_)?RUSTFLAGS|(HOST|TARGET)_C(XX)?FLAGS|C(XX)?FLAGS_.*")
HOOK = """\
import functools, importlib, site, sys
library, backend, out, *in_tree = sys.argv[1:]
sys.path[:1] = in_tree
site.addsitedir(library)
module, _, attributes = backend.partition(":")
functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module)).build_wheel(out)
"""


def main(request: CompileRequest) -> CompileReply:
    work, backend, out = request["work"], request["backend_directory"], request["out"]
    jobs = request["jobs"] or compile_jobs()
    env = {
        **{name: value for name, value in os.environ.items() if not UNFILTERED_FLAGS.fullmatch(name)},
        **request["env"],
        **dict.fromkeys(("CARGO_BUILD_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"), str(jobs)),
        "PATH": _joined(os.path.join(backend, "bin"), os.path.dirname(sys.executable), os.environ["PATH"]),
        "PYTHONPATH": os.path.join(backend, "lib"),
        "RUSTC_WRAPPER": _write_wrapper(work),
    }
    env.update(compilers.wrap(os.path.join(work, "bin"), env, request["static_runtime"], request["portable"]))
    if not os.path.exists(os.path.join(sysconfig.get_path("include"), "crypt.h")) and request["portable"]:
        env["CPATH"] = os.path.dirname(sysconfig.get_path("include"))  # Python 3.8's headers need crypt.h from there
    os.nice(NICENESS)
    isolated = _leave_network()
    print(f"sitewheels: {jobs} jobs on {node()}, network {'off' if isolated else 'not used'}", flush=True)
    hook = [sys.executable, "-S", "-c", HOOK, env["PYTHONPATH"], request["backend"], out, *request["backend_path"]]
    status = subprocess.call(hook, cwd=os.path.join(work, "tree"), env=env)
    wheels = glob.glob(os.path.join(glob.escape(out), "*.whl"))
    if status or not wheels:
        return {"status": status or 1, "wheel": "", "crates": [], "libraries": {}, "left_out": []}
    compiled = _compiled(work)
    directories = [directory for _, _, searched, _ in compiled for directory in searched]
    return {
        "status": 0,
        "wheel": os.path.basename(wheels[0]),
        "crates": [list(crate) for crate in sorted({(name, version) for name, version, _, _ in compiled})],
        "libraries": copy_libraries(wheels[0], directories, os.path.join(out, "libraries")),
        "left_out": sorted({flag for _, _, _, dropped in compiled for flag in dropped}),
    }


def _joined(*directories: str) -> str:
    return os.pathsep.join(filter(None, directories))


def _write_wrapper(work: str) -> str:
    script = shutil.copy(os.path.join(os.path.dirname(__file__), "rustc_wrapper.py"), work)
    command = shlex.join([sys.executable, "-ISB", script, os.path.join(work, "rustc.json")])
    path = os.path.join(work, "rustc-wrapper")
    compilers.write_script(path, f'exec {command} "$@"')
    return path


def _leave_network() -> bool:
    """Move into an empty network namespace, and return whether the kernel allowed it."""
    unshare, user, group = ctypes.CDLL(None).unshare, os.getuid(), os.getgid()
    if unshare(CLONE_NEWNET) == 0:
        return True
    # Tried in a child first: some systems allow the namespace and then refuse the mapping, with no way back.
    child = os.fork()
    if child == 0:
        os._exit(0 if unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 and _map_ids(user, group) else 1)
    return os.waitpid(child, 0)[1] == 0 and unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 and _map_ids(user, group)


def _map_ids(user: int, group: int) -> bool:
    try:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    except OSError:
        return False
    return True


def _compiled(work: str) -> list[tuple[str, str, list[str], list[str]]]:
    try:
        with open(os.path.join(work, "compiled.jsonl"), encoding="utf-8") as file:
            return [json.loads(line) for line in file]
    except FileNotFoundError:
        return []


def copy_libraries(wheel: str, directories: list[str], copies: str) -> dict[str, str]:
    """Copy each library that a wheel needs here into `copies`, and return the directory that each came from.

    The machine that repairs the wheel may not be able to see those directories.
    """
    loader = next(path for path in loaded_files() if re.match(r"ld(-|64\.so)", os.path.basename(path)))
    search = _joined(*directories, os.environ.get("LD_LIBRARY_PATH", ""), os.environ.get("LIBRARY_PATH", ""))
    found = {}
    os.makedirs(copies, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(wheel)) as unpacked, zipfile.ZipFile(wheel) as archive:
        for member in filter(re.compile(r"\.so(\.\d+)*$").search, archive.namelist()):
            env = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_LIBRARY_PATH": search}
            trace = subprocess.run([loader, archive.extract(member, unpacked)], env=env, capture_output=True, text=True)
            for name, path in re.findall(r"(?m)^\s*([^/\s]+) => (/.*) \(0x", trace.stdout):
                if not GLIBC_ITSELF.match(name) and not path.startswith(unpacked):
                    shutil.copyfile(path, os.path.join(copies, name))
                    found[name] = os.path.dirname(os.path.normpath(path))
    return found
