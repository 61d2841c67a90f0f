"""What `init` finds: module stacks that really load, and the kinds of node that accept our jobs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from sitewheels.config.context import Context
from sitewheels.config.site import EnvironmentConfig
from sitewheels.environments.compose import compose
from sitewheels.environments.module_tree import ModuleTree, Route
from sitewheels.environments.runners.base import NodeKind
from sitewheels.environments.runners.registry import SCHEDULERS
from sitewheels.platform.python import OLDEST_PYTHON, PythonVersion
from sitewheels.platform.versions import leading_version, version_order
from sitewheels.util.errors import Unusable

MAX_STACKS = 3
MAX_FAILED_ATTEMPTS = 12
# An older Rust cannot build current releases, so it makes a poor default.
RECENT_RUST = (1, 88)


@dataclass(frozen=True)
class FoundPython:
    version: PythonVersion
    modules: Route  # with {python} where that selects the same module


@dataclass(frozen=True)
class FoundStack:
    name: str
    modules: Route
    rust: str
    python: FoundPython


@dataclass(frozen=True)
class Discovery:
    module_system: str  # empty if there is none
    stacks: list[FoundStack]
    default: FoundStack | None
    python: FoundPython | None  # for targets
    nodes: list[NodeKind]


def discover(context: Context) -> Discovery:
    """Look for the module stacks and kinds of node that a new site file should name."""
    tree = ModuleTree(context)
    stacks = find_stacks(tree)
    default = next((stack for stack in stacks if version_order(stack.rust) >= RECENT_RUST), None)
    python = default.python if default else find_python(tree)
    nodes = [kind for scheduler in SCHEDULERS for kind in scheduler.discover()]
    return Discovery(tree.system, stacks, default, python, nodes)


def find_stacks(tree: ModuleTree) -> list[FoundStack]:
    """Return a working stack with the newest Rust of each software environment, newest first."""
    found: dict[str, FoundStack] = {}
    failures = 0
    for rust, route in _offers(tree, "rust"):
        name = re.sub(r"[^a-z0-9]+", "", route[0].lower()) if route else "modules"
        if name not in found and (stack := _try_stack(tree, name, rust, route)):
            found[name] = stack
        if name not in found:
            failures += 1
        if len(found) == MAX_STACKS or failures == MAX_FAILED_ATTEMPTS:
            break
    return list(found.values())


def find_python(tree: ModuleTree) -> FoundPython | None:
    """Return the newest Python module that works, for a site with no usable Rust."""
    tried = (_try_python(tree, route, python) for python, route in _offers(tree, "python"))
    return next(filter(None, islice(tried, MAX_FAILED_ATTEMPTS)), None)


def _offers(tree: ModuleTree, name: str) -> Iterator[tuple[str, Route]]:
    """Yield each version of a module, newest first, with each list of modules that makes it visible."""
    modules = [f"{each}/{version}" for each, versions in tree.versions.items() for version in versions]
    for module in _newest_first(modules, name):
        for route in sorted(tree.routes(module), key=lambda route: [*map(version_order, route)], reverse=True):
            yield module, route


def _newest_first(modules: Iterable[str], name: str) -> list[str]:
    named = [module for module in modules if re.match(rf"{name}/\d", module, re.IGNORECASE)]
    return sorted(named, key=version_order, reverse=True)


def _try_stack(tree: ModuleTree, name: str, rust: str, route: Route) -> FoundStack | None:
    with suppress(Unusable):
        # EasyBuild's names end in their toolchain, as in Rust/1.88.0-GCCcore-14.3.0, which they load themselves.
        toolchain = rust.partition("-")[2]
        if not toolchain and not any(module.lower().startswith("gcc") for module in route):
            for gcc in _newest_first(tree.visible(route), "gcc")[:1]:
                route = (*route, gcc)
        pythons = _newest_first(tree.visible(route), "python")
        for module in [python for python in pythons if python.endswith(toolchain)][:3]:
            if python := _try_python(tree, route, module):
                modules = (*route, rust, python.modules[-1])
                output = _output(tree, modules, python.version, "gcc --version && cargo -V && rustc -V")
                if version := re.search(r"(?m)^rustc ([\d.]+)", output):
                    return FoundStack(name, modules, version[1], python)
    return None


def _try_python(tree: ModuleTree, route: Route, module: str) -> FoundPython | None:
    name, _, full = module.partition("/")
    number = leading_version(full)
    if not number or number.major != 3 or (version := PythonVersion(number.minor)) < OLDEST_PYTHON:
        return None
    # A target should not load the compiler, whose libraries users' jobs may lack.
    shortest = min((each for each in tree.routes(module) if set(each) <= set(route)), key=len, default=route)
    for spelling in (f"{name}/{{python}}", module):
        output = _output(tree, (*shortest, spelling), version, 'python3 -V && echo ":$LOADEDMODULES:"')
        if f"Python {version}." in output and f":{module}:" in output:
            return FoundPython(version, (*shortest, spelling))
    return None


def _output(tree: ModuleTree, modules: Route, python: PythonVersion, script: str) -> str:
    """Return what a shell script prints under these modules, or an empty string if it or they fail."""
    with suppress(Unusable):
        environment = compose(
            tree.context, "modules", EnvironmentConfig(modules), python, interpreter=(), isolated=True
        )
        done = environment.run("/bin/sh", "-c", script)
        return "" if done.status else done.output
    return ""
