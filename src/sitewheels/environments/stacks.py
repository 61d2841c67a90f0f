"""Stacks: environments that compile."""

import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cattrs
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from sitewheels.config.site import StackConfig
from sitewheels.context import Context
from sitewheels.environments.compose import compose
from sitewheels.environments.conda import SUBDIR, TRIPLE, Setup, conda_prefix, python_prefix
from sitewheels.environments.environment import Environment, Layer
from sitewheels.environments.facts import Facts
from sitewheels.environments.images import portable_glibc
from sitewheels.environments.targets import named_interpreter, pinned_python
from sitewheels.environments.variables import Variables
from sitewheels.files import write_text
from sitewheels.probe.facts import own_python

# Pinned, so that a release of sitewheels means one toolchain. GCC 15 defaults to C23, which older C crates predate.
PORTABLE_RUST = "1.96"
PORTABLE_GCC = "14"

_FIRST_OF_TWO = 'if command -v "$1" >/dev/null; then p=$1; else p=$2; fi; shift 2; exec "$p" "$@"'


@dataclass(frozen=True)
class Needs:
    """What a release asks of a stack. Only the portable one can adapt to it."""

    rust: str = ""  # a range
    conda: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tool:
    path: str  # empty if it is missing or does not run, and `error` says which
    version: str
    error: str


@dataclass(frozen=True)
class Toolchain:
    rustc: Tool
    cargo: Tool
    cc: Tool  # also Rust's linker
    cxx: Tool
    rust: str
    triple: str
    rust_sysroot: str
    libc: str  # the file that `cc` links against
    static_libstdcxx: str
    modules: tuple[str, ...]
    flags: dict[str, str]  # CFLAGS and the like, as the stack sets them
    facts: Facts

    @property
    def rust_version(self) -> Version:
        return Version(self.rust.partition("-")[0] or "0")


@dataclass(frozen=True)
class Stack:
    name: str
    config: StackConfig
    environment: Environment
    portable: bool

    @cached_property
    def toolchain(self) -> Toolchain:
        return cattrs.structure(self.environment.question("toolchain"), Toolchain)


def open_stack(context: Context, name: str, python: str, needs: Needs | None = None) -> Stack:
    """The stack with Python `python` if it can choose; its toolchain says what it really has."""
    config = context.site.stacks[name]
    python = pinned_python(config) or python
    base: list[Layer] = []
    setup: Setup = []
    if glibc := portable_glibc(context, config, python) or ("2.17" if config.base == "portable" else ""):
        prefix = portable_prefix(context, needs or Needs(), glibc, setup)
        interpreter = [str(python_prefix(context, python, setup) / "bin" / "python")]
        tools = {"CC": "gcc", "CXX": "g++", "AR": "ar", "RANLIB": "ranlib"}
        variables = {name: str(prefix / "bin" / f"{TRIPLE}-{tool}") for name, tool in tools.items()}
        base = [Variables({**variables, "PKG_CONFIG_LIBDIR": str(prefix / "lib" / "pkgconfig")}, (prefix / "bin",))]
    elif config.python:
        interpreter = [named_interpreter(config, python)]
    elif config == StackConfig() and python == own_python():
        interpreter = [sys.executable]
    elif config.modules:  # not python3.X, which may be the system's rather than the module's
        interpreter = ["python3"]
    else:
        interpreter = ["/bin/sh", "-c", _FIRST_OF_TWO, "sh", f"python{python}", "python3"]
    environment = compose(
        context, f"stack {name}", config, python, interpreter=interpreter, base=base, setup=setup, isolated=True
    )
    return Stack(name, config, environment, portable=bool(glibc))


def portable_prefix(context: Context, needs: Needs, glibc: str = "2.17", later: Setup | None = None) -> Path:
    """conda-forge's Rust and GCC, linking against that glibc whatever this machine has."""
    fits = SpecifierSet(needs.rust).contains(f"{PORTABLE_RUST}.0")
    specs = [
        f"rust {PORTABLE_RUST}.*" if fits else f"rust {SpecifierSet(needs.rust)}",
        f"gcc_impl_{SUBDIR} {PORTABLE_GCC}.*",
        f"gxx_impl_{SUBDIR} {PORTABLE_GCC}.*",
        f"sysroot_{SUBDIR} {glibc}.*",
        *sorted(needs.conda),
    ]
    return conda_prefix(context, "toolchain", specs, _forget_own_rpath, later)


def _forget_own_rpath(prefix: Path) -> None:
    """This GCC writes its prefix into every RPATH, and even when removed that leaves a gap as long as the path."""
    for specs in prefix.glob(f"lib/gcc/{TRIPLE}/*/specs"):
        write_text(specs, re.sub(rf"-rpath {re.escape(str(prefix))}/lib", "", specs.read_text()))
