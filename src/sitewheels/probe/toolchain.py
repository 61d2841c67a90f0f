"""Report which compilers this environment has, and their versions."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess

from . import facts
from .protocol import NoArguments, ToolchainFacts, ToolFacts

FLAG_VARIABLES = re.compile(r"(RUST|C|CXX|CPP|LD)FLAGS|CARGO_(PROFILE|UNSTABLE)_.*")


def main(request: NoArguments) -> ToolchainFacts:
    rustc, rustc_output = _find_tool(os.environ.get("RUSTC"), ["rustc"], "-vV")
    cargo, _ = _find_tool(None, ["cargo"], "-V")
    cc, _ = _find_tool(os.environ.get("CC"), ["gcc", "cc"], "--version")
    cxx, _ = _find_tool(os.environ.get("CXX"), ["g++", "c++"], "--version")
    programs = {name: output_of(name, "--version") for name in ("git", "cmake")}
    details = dict(line.split(": ", 1) for line in rustc_output.splitlines() if ": " in line)
    return {
        "rustc": rustc,
        "cargo": cargo,
        "cc": cc,
        "cxx": cxx,
        "rust": details.get("release", ""),
        "triple": details.get("host", ""),
        "rust_sysroot": output_of(rustc["path"], "--print", "sysroot"),
        "libc": _library(cc["path"], "libc.so.6"),
        "static_libstdcxx": _library(cxx["path"], "libstdc++.a"),
        "modules": [name for name in os.environ.get("LOADEDMODULES", "").split(":") if name],
        "flags": {
            name: value for name, value in sorted(os.environ.items()) if value and FLAG_VARIABLES.fullmatch(name)
        },
        "programs": {name: version.partition("\n")[0] for name, version in programs.items() if version},
        "link_path": _directories("LIBRARY_PATH"),
        "load_path": _directories("LD_LIBRARY_PATH"),
        "facts": facts.main({}),
    }


def _directories(variable: str) -> list[str]:
    return [os.path.normpath(each) for each in os.environ.get(variable, "").split(os.pathsep) if each]


def _find_tool(chosen: str | None, names: list[str], version_flag: str) -> tuple[ToolFacts, str]:
    """Find the chosen program, or else the first of `names`. Return its facts and all that the flag makes it print."""
    path = next(filter(None, map(shutil.which, [chosen] if chosen else names)), "")
    if not path:
        return {"path": "", "version": "", "error": f"{chosen or names[0]}: command not found"}, ""
    works, output = _run(path, version_flag)
    if not works:
        return {"path": "", "version": "", "error": f"{shlex.join([path, version_flag])} failed:\n{output}"}, ""
    return {"path": path, "version": output.partition("\n")[0], "error": ""}, output


def _run(*argv: str) -> tuple[bool, str]:
    try:
        # From the root directory, where no rust-toolchain file has a say.
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", cwd="/")
    except OSError as error:
        return False, str(error)
    return done.returncode == 0, (done.stderr if done.returncode else done.stdout).strip()


def output_of(*argv: str) -> str:
    works, output = _run(*argv)
    return output if works else ""


def _library(compiler: str, name: str) -> str:
    path = output_of(compiler, f"-print-file-name={name}")
    return os.path.realpath(path) if os.path.isabs(path) else ""
