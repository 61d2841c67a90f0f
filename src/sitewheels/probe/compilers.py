"""Wrappers around the C and C++ compilers. Unlike LDFLAGS, they reach every build system."""

from __future__ import annotations

import os
import shlex
import shutil

from .protocol import BackendRequest

USUAL_NAMES = {"CC": ("cc", "gcc"), "CXX": ("c++", "g++")}
BINUTILS = ("ar", "as", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip")
# PATH is restored for compilers such as ccache, which look for the real one there. The runtime's symbols are hidden,
# or the loader would bind them to another copy of libstdc++ in the process.
WRAPPER = """\
PATH={path}
case " $* " in *" -shared "*) set -- -Wl,--exclude-libs,libstdc++.a "$@";; esac
exec {compiler} -L{runtime} "$@\""""


def wrap(request: BackendRequest, env: dict[str, str]) -> dict[str, str]:
    """Fill a directory with the compilers that a build is to find, and return the variables that select them.

    The portable stack's tools also get their usual names, or a Makefile that says `g++` would run the machine's.
    """
    directory, static_runtime, portable = (
        os.path.join(request["work"], "bin"),
        request["static_runtime"],
        request["portable"],
    )
    shutil.rmtree(directory, ignore_errors=True)
    os.mkdir(directory)
    variables = {"PATH": directory + os.pathsep + env["PATH"]}
    for variable, usual_names in USUAL_NAMES.items():
        compiler = shutil.which(env.get(variable, ""), path=env["PATH"])
        if not compiler or not (static_runtime or portable):
            continue
        # A bare name, because build systems split these variables at spaces.
        variables[variable] = os.path.basename(compiler)
        script = f'exec {shlex.quote(compiler)} "$@"'
        if static_runtime:
            words = {"path": env["PATH"], "compiler": compiler, "runtime": static_runtime}
            script = WRAPPER.format(**{name: shlex.quote(word) for name, word in words.items()})
        for name in (variables[variable], *usual_names) if portable else (variables[variable],):
            write_script(os.path.join(directory, name), script)
    if portable:
        # conda-forge's Python would add its own directory in the cache to every extension's RPATH.
        variables["LDSHARED"] = env.get("LDSHARED", "gcc -pthread -shared")
        variables["LDCXXSHARED"] = env.get("LDCXXSHARED", "g++ -pthread -shared")
        for name in BINUTILS:
            os.symlink(os.environ["CC"].rpartition("-")[0] + "-" + name, os.path.join(directory, name))
    return variables


def write_script(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(f"#!/bin/sh\n{text}\n")
    os.chmod(path, 0o755)
