"""Report whether rustc supports profile-guided optimisation, and find the llvm-profdata that matches it."""

from __future__ import annotations

import glob
import os
import re

from .protocol import ProfilerReply, ProfilerRequest
from .toolchain import output_of


def main(request: ProfilerRequest) -> ProfilerReply:
    libraries = output_of(request["rustc"], "--print", "target-libdir")
    llvm = _llvm_of(request["rustc"], "-vV")
    has_runtime = glob.glob(os.path.join(glob.escape(libraries), "libprofiler_builtins-*"))
    candidates = [os.path.join(libraries, "..", "bin", "llvm-profdata"), f"llvm-profdata-{llvm}", "llvm-profdata"]
    return {
        "error": "" if has_runtime and llvm else "its Rust was built without LLVM's profiler",
        "llvm": llvm,
        "profdata": next((tool for tool in candidates if _llvm_of(tool, "merge", "--version") == llvm), ""),
    }


def _llvm_of(*argv: str) -> str:
    found = re.search(r"LLVM version:? (\d+)", output_of(*argv))
    return found[1] if found else ""
