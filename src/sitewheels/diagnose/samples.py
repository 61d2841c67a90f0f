"""Tiny C, C++ and Rust libraries, compiled and repaired as `build` would, and loaded where a wheel would be."""

import re
import shutil
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cattrs

from sitewheels import ui, wheels
from sitewheels.compile.flags import inherited_flags, linker_flags
from sitewheels.context import Context
from sitewheels.environments.environment import QUESTION_TIMEOUT_SECONDS, Environment
from sitewheels.environments.facts import Facts
from sitewheels.environments.stacks import Stack
from sitewheels.files import write_text
from sitewheels.repair.stage import goal_for, repair_wheel

SOURCES = Path(__file__).with_name("sources")
FILES = {"C": "sample_c.so", "C++": "sample_cxx.so", "Rust": "sample_rust.so"}


@dataclass(frozen=True)
class Checkup:
    """The answer of probe/checkup.py."""

    errors: dict[str, str]  # by language
    libraries: dict[str, str]
    folder: dict[str, Any]
    limits: dict[str, int | None]
    facts: Facts


@dataclass(frozen=True)
class Samples:
    stack: Stack
    folder: Path
    checkup: Checkup
    files: dict[str, Path]  # those that compiled


def compile_samples(stack: Stack, folder: Path, languages: Collection[str]) -> Samples:
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    commands = {language: steps for language, steps in _commands(stack).items() if language in languages}
    checkup = _ask(stack.environment, "try the compilers of", {"folder": folder, "compile": commands})
    return Samples(
        stack, folder, checkup, {each: folder / FILES[each] for each in commands if each not in checkup.errors}
    )


def load_samples(environment: Environment, folder: Path, files: Mapping[str, Path]) -> Checkup:
    return _ask(environment, "try the Python of", {"folder": folder, "load": files})


def repair_samples(context: Context, samples: Samples, language: str, target: Facts, folder: Path) -> Path:
    """The library as it would be in a finished wheel for that target."""
    tree, tag = folder / "raw", f"py3-none-linux_{samples.checkup.facts.machine}"
    write_text(tree / "sample-1.dist-info" / "METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1\n")
    write_text(tree / "sample-1.dist-info" / "WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
    shutil.copy(samples.files[language], tree)
    wheels.pack(tree, wheel := folder / f"sample-1-{tag}.whl")
    goal = goal_for(
        [target],
        mode=samples.stack.config.rpath,
        libraries={name: samples.folder / "libraries" / name for name in samples.checkup.libraries},
        library_dirs=samples.checkup.libraries,
        build_dirs=(context.cache.root,),
    )
    (folder / "out").mkdir()
    wheels.unpack(repair_wheel(context, wheel, goal, folder / "out").wheel, folder / "repaired")
    return folder / "repaired" / FILES[language]


def _commands(stack: Stack) -> dict[str, list[list[str]]]:
    tools, flags = stack.toolchain, inherited_flags(stack.toolchain.flags)
    static = ["-static-libstdc++"] if tools.static_libstdcxx and stack.config.rpath != "site" else []
    c = [tools.cc.path, *flags.c, "-shared", "-fPIC", "-pthread", "sample.c", "-lm", *flags.ld]
    cxx = [tools.cxx.path, *flags.cxx, "-std=c++11", "-shared", "-fPIC", *static, "sample.cpp", *flags.ld]
    # Named, since rustup would otherwise follow a rust-toolchain file in any folder above.
    rustc = ["env", f"RUSTUP_TOOLCHAIN={tools.rust_sysroot}", tools.rustc.path, "--edition=2018", *linker_flags(tools)]
    macro = "libsample_macro.so"
    user = ["--crate-type=cdylib", f"--extern=sample_macro={macro}", *flags.rust, "sample.rs"]
    return {
        "C": [[*c, "-o", FILES["C"]]],
        "C++": [[*cxx, "-o", FILES["C++"]]],
        "Rust": [
            [*rustc, "--crate-type=proc-macro", "-Cprefer-dynamic", "sample_macro.rs", "-o", macro],
            [*rustc, *user, "-o", FILES["Rust"]],
        ],
    }


def _ask(environment: Environment, verb: str, request: Mapping[str, object]) -> Checkup:
    with ui.step(f"{verb} {environment.label}") if environment.remote else nullcontext() as step:
        answer = environment.ask("checkup", request, timeout=QUESTION_TIMEOUT_SECONDS, step=step)
    answer.log.unlink()
    # The cache's folders are long and tell the reader nothing.
    scratch = re.compile(rf"{re.escape(str(environment.cache.root))}/(work|prefixes)/\S*/")
    errors = {name: scratch.sub("", text) for name, text in answer.result["errors"].items()}
    return cattrs.structure({**answer.result, "errors": errors}, Checkup)
