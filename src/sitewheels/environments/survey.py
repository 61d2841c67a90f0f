"""What `init` finds: module stacks that really load, and the kinds of node that accept our jobs."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from sitewheels.config.site import Place
from sitewheels.config.values import OLDEST_PYTHON
from sitewheels.environments.catalogue import Catalogue, Route, version_order
from sitewheels.environments.compose import compose
from sitewheels.environments.slurm_queue import client
from sitewheels.errors import Unusable

MOST_STACKS = 3
MOST_TRIALS = 12


@dataclass(frozen=True)
class FoundPython:
    version: str  # "3.11"
    modules: Route  # with {python} where that selects the same module


@dataclass(frozen=True)
class FoundStack:
    name: str
    modules: Route
    rust: str
    python: FoundPython


@dataclass(frozen=True)
class NodeKind:
    partition: str
    constraint: str
    refusal: str  # why Slurm would not take a plain job there


def find_stacks(catalogue: Catalogue) -> list[FoundStack]:
    """The newest Rust of each software environment, newest first."""
    found: dict[str, FoundStack] = {}
    trials = 0
    for rust, route in _offers(catalogue, "rust"):
        name = re.sub(r"[^a-z0-9]+", "", route[0].lower()) if route else "modules"
        if name not in found and (stack := _try_stack(catalogue, name, rust, route)):
            found[name] = stack
        trials += name not in found
        if len(found) == MOST_STACKS or trials == MOST_TRIALS:
            break
    return list(found.values())


def find_python(catalogue: Catalogue) -> FoundPython | None:
    """The newest Python module, for a site with no usable Rust."""
    tried = (_try_python(catalogue, route, python) for python, route in _offers(catalogue, "python"))
    return next(filter(None, islice(tried, MOST_TRIALS)), None)


def find_nodes() -> list[NodeKind]:
    """Each kind of node once, by its features, in the first partition that takes a job for it. GPUs come last."""
    if not shutil.which("sinfo") or not shutil.which("sbatch"):
        return []
    listing = client("sinfo", "--noheader", "--format=%P|%f|%G")
    if listing.status:
        return []
    rows = [line.split("|") for line in listing.output.splitlines() if line.count("|") == 2]
    rows.sort(key=lambda row: ("gpu" in row[2], not row[0].endswith("*")))
    groups = list(dict.fromkeys((name.rstrip("*"), frozenset(has.split(",")) - {"(null)"}) for name, has, _ in rows))
    kinds: dict[object, NodeKind] = {}
    for partition, features in groups:
        siblings = [other for name, other in groups if name == partition and other != features]
        kind = features or partition
        # A node that only adds features to another's, such as more memory, runs the same software.
        if any(other and other < features for other in siblings) or (kind in kinds and not kinds[kind].refusal):
            continue
        constraint = "&".join(sorted(features)) if any(not features < other for other in siblings) else ""
        options = [f"--partition={partition}", *([f"--constraint={constraint}"] if constraint else [])]
        trial = client("sbatch", "--test-only", "--time=5", *options, "--wrap=true")
        kinds[kind] = NodeKind(partition, constraint, trial.tail(1) if trial.status else "")
    return list(kinds.values())


def _offers(catalogue: Catalogue, name: str) -> Iterator[tuple[str, Route]]:
    """Each version of that module with each way to it, newest first."""
    modules = [f"{each}/{version}" for each, versions in catalogue.versions.items() for version in versions]
    for module in _newest_first(modules, name):
        for route in sorted(catalogue.routes(module), key=lambda route: [*map(version_order, route)], reverse=True):
            yield module, route


def _newest_first(modules: Iterable[str], name: str) -> list[str]:
    named = [module for module in modules if re.match(rf"{name}/\d", module, re.IGNORECASE)]
    return sorted(named, key=version_order, reverse=True)


def _try_stack(catalogue: Catalogue, name: str, rust: str, route: Route) -> FoundStack | None:
    with suppress(Unusable):
        # EasyBuild's names end in their toolchain, as in Rust/1.88.0-GCCcore-14.3.0, which they load themselves.
        toolchain = rust.partition("-")[2]
        if not toolchain and not any(module.lower().startswith("gcc") for module in route):
            for gcc in _newest_first(catalogue.visible(route), "gcc")[:1]:
                route = (*route, gcc)
        pythons = _newest_first(catalogue.visible(route), "python")
        for module in [python for python in pythons if python.endswith(toolchain)][:3]:
            if python := _try_python(catalogue, route, module):
                modules = (*route, rust, python.modules[-1])
                said = _output(catalogue, modules, python.version, "gcc --version && cargo -V && rustc -V")
                if version := re.search(r"(?m)^rustc ([\d.]+)", said):
                    return FoundStack(name, modules, version[1], python)
    return None


def _try_python(catalogue: Catalogue, route: Route, module: str) -> FoundPython | None:
    name, _, full = module.partition("/")
    if tuple(version_order(full)[:2]) < OLDEST_PYTHON:
        return None
    version = ".".join(map(str, version_order(full)[:2]))
    # A target should not load the compiler, whose libraries users' jobs may lack.
    shortest = min((each for each in catalogue.routes(module) if set(each) <= set(route)), key=len, default=route)
    for spelling in (f"{name}/{{python}}", module):
        said = _output(catalogue, (*shortest, spelling), version, 'python3 -V && echo ":$LOADEDMODULES:"')
        if f"Python {version}." in said and f":{module}:" in said:
            return FoundPython(version, (*shortest, spelling))
    return None


def _output(catalogue: Catalogue, modules: Route, python: str, script: str) -> str:
    """What the script prints under these modules; nothing if it or they fail."""
    with suppress(Unusable):
        environment = compose(catalogue.context, "modules", Place(modules), python, interpreter=(), isolated=True)
        done = environment.run("/bin/sh", "-c", script)
        return "" if done.status else done.output
    return ""
