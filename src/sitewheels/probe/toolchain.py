"""Which compilers this environment really offers."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from typing import Any

from . import facts

FLAG_VARIABLES = ("RUSTFLAGS", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")


def main(request: dict[str, Any]) -> dict[str, Any]:
    rustc = _tool(os.environ.get("RUSTC"), ["rustc"], "-vV")
    cc = _tool(os.environ.get("CC"), ["gcc", "cc"], "--version")
    cxx = _tool(os.environ.get("CXX"), ["g++", "c++"], "--version")
    details = dict(line.split(": ", 1) for line in rustc.pop("output").splitlines() if ": " in line)
    tools = {"rustc": rustc, "cargo": _tool(None, ["cargo"], "-V"), "cc": cc, "cxx": cxx}
    return {
        **{name: {key: tool[key] for key in ("path", "version", "error")} for name, tool in tools.items()},
        "rust": details.get("release", ""),
        "triple": details.get("host", ""),
        "rust_sysroot": _output(rustc["path"], "--print", "sysroot"),
        "libc": _library(cc["path"], "libc.so.6"),
        "static_libstdcxx": _library(cxx["path"], "libstdc++.a"),
        "modules": [name for name in os.environ.get("LOADEDMODULES", "").split(":") if name],
        "flags": {name: os.environ[name] for name in FLAG_VARIABLES if os.environ.get(name)},
        "facts": facts.main({}),
    }


def _tool(chosen: str | None, names: list[str], flag: str) -> dict[str, str]:
    path = next(filter(None, map(shutil.which, [chosen] if chosen else names)), "")
    if not path:
        return {"path": "", "version": "", "output": "", "error": f"{chosen or names[0]}: command not found"}
    works, output = _run(path, flag)
    if not works:
        return {"path": "", "version": "", "output": "", "error": f"{shlex.join([path, flag])} failed:\n{output}"}
    return {"path": path, "version": output.partition("\n")[0], "output": output, "error": ""}


def _run(*argv: str) -> tuple[bool, str]:
    try:
        # From the root folder, where no rust-toolchain file has a say.
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", cwd="/")
    except OSError as error:
        return False, str(error)
    return done.returncode == 0, (done.stderr if done.returncode else done.stdout).strip()


def _output(*argv: str) -> str:
    works, output = _run(*argv)
    return output if works else ""


def _library(compiler: str, name: str) -> str:
    path = _output(compiler, f"-print-file-name={name}")
    return os.path.realpath(path) if os.path.isabs(path) else ""
