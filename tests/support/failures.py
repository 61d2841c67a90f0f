"""Real failures, and what `doctor` and `explain` say of them."""

import os
import subprocess
from pathlib import Path

from cluster import modules

import support
from sitewheels.explain.matcher import explain_text


def rules_in(log):
    return [finding.name for finding in explain_text(log)]


def output_of(script, **variables):
    """What a shell script prints, as a job's log would hold it."""
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    argv = ["bash", "-c", f"{script}\n"]
    return subprocess.run(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def software(*names):
    """A PATH with these modules' programs, and no other Rust."""
    tree = Path(modules.module_environment()["MODULEPATH"]).with_name("software")
    return ":".join([*(str(tree / name) for name in names), "/usr/bin", "/bin"])


def write_crate(library="", manifest="", directory="."):
    Path(directory, "src").mkdir(parents=True, exist_ok=True)
    Path(directory, "src/lib.rs").write_text(library)
    Path(directory, "Cargo.toml").write_text(
        f'[package]\nname = "{Path(directory).name or "sample"}"\nversion = "1.0.0"\n{manifest}'
    )


def mounted(directory, options):
    """A command prefix under which `directory` is a private tmpfs."""
    Path(directory).mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o "$1" tmpfs "$2" && shift 2 && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", options, str(directory)]


def without_locks():
    """A library for LD_PRELOAD that answers as Lustre does when mounted without `flock`."""
    Path("nolock.c").write_text(
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <errno.h>\n"
        "int flock(int file, int how) { errno = ENOSYS; return -1; }\n"
        "int fcntl(int file, int what, void *more) {\n"
        "  if (what == 6 || what == 7) { errno = ENOSYS; return -1; }\n"
        '  return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl"))(file, what, more);\n}\n'
    )
    subprocess.run(["gcc", "-shared", "-fPIC", "nolock.c", "-ldl", "-o", "nolock.so"], check=True)
    return Path("nolock.so").absolute()


def doctor(*words, expect=0, **more):
    """Its checks, by subject and name; where a name comes twice, the worse."""
    checks = support.sitewheels("doctor", "--json", *words, expect=expect, **more).json["checks"]
    checks.sort(key=lambda check: ["passed", "skipped", "warning", "failed"].index(check["status"]))
    return {(check["subject"].removeprefix("this "), check["name"]): check for check in checks}
