"""The layer that runs a command in Apptainer, and where Apptainer comes from. probe/container.sh starts it."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sitewheels.config.site import Place
from sitewheels.context import Context
from sitewheels.environments.catalogue import Catalogue, version_order
from sitewheels.environments.conda import conda_prefix
from sitewheels.environments.environment import Command, Layer
from sitewheels.environments.modules import Modules
from sitewheels.environments.variables import ALLOWED, AllowList, Variables
from sitewheels.errors import BadInput, Unusable

PROGRAMS = ("apptainer", "singularity")
APPTAINER_VARIABLES = tuple(
    f"{program.upper()}_{name}" for program in PROGRAMS for name in ("TMPDIR", "CACHEDIR", "CONFIGDIR")
)


@dataclass(frozen=True)
class Container:
    image: Path
    binds: tuple[Path, ...]
    isolated: bool

    def wrap(self, command: Command) -> Command:
        paths = dict.fromkeys(path.absolute() for path in (*command.paths, command.folder, *self.binds))
        outermost = [path for path in paths if not any(parent in paths for parent in path.parents)]
        options = [word for path in outermost for word in _bind(path)]
        mode = "isolated" if self.isolated else "shared"
        script = command.script("container.sh")
        return command.behind("/bin/sh", script, mode, str(self.image), *options, "--pwd", str(command.folder), "--")


@dataclass(frozen=True)
class Runtime:
    """What puts Apptainer on PATH, outside the container."""

    layers: tuple[Layer, ...]
    setup: tuple[Callable[[], object], ...] = ()


def split_modules(place: Place) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Modules up to Apptainer's own are loaded outside the container, and the rest inside."""
    ends = [at + 1 for at, module in enumerate(place.modules) if _is_runtime(module)]
    cut = max(ends, default=0) if place.container else 0
    return place.modules[:cut], place.modules[cut:]


def find_runtime(context: Context, place: Place, *, isolated: bool) -> Runtime:
    """The module that the place names; or else what is on PATH, the site's module, or conda-forge's build."""
    allowed = (*ALLOWED, *APPTAINER_VARIABLES) if isolated else ()
    filters = (AllowList(allowed),) if isolated else ()
    modules = split_modules(place)[0]
    if not modules and any(map(shutil.which, PROGRAMS)):
        return Runtime(filters)
    if modules := modules or _site_module(context, place):
        return Runtime((Modules(modules, place.module_paths, allowed),))
    # A link, so that a plan can name the place before anything is installed.
    link = context.cache.root / "conda" / "apptainer"
    return Runtime((Variables(path=(link / "bin",)), *filters), (partial(_install, context, link),))


def _site_module(context: Context, place: Place) -> tuple[str, ...]:
    with suppress(Unusable):
        found = [module for module in Catalogue(context, place.module_paths).visible() if _is_runtime(module)]
        found.sort(key=lambda module: ("apptainer" in module.lower(), version_order(module)))
        return tuple(found[-1:])
    return ()


def _is_runtime(module: str) -> bool:
    return bool(re.match(rf"({'|'.join(PROGRAMS)})(-?ce|pro)?(/|$)", module, re.IGNORECASE))


def _install(context: Context, link: Path) -> None:
    prefix = conda_prefix(context, "apptainer", ["apptainer"])
    if link.resolve() != prefix:
        with context.cache.lock("conda", "apptainer"):
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(prefix, link.parent))


def _bind(path: Path) -> tuple[str, str]:
    if found := re.search(r"\$[\w{*#$@!?-]+", str(path)):
        cure = f"Rename it: Apptainer would read {found[0]} as a variable, however it is quoted."
        raise BadInput(f"the folder {path} cannot be shown inside a container", cure=cure)
    if not re.search(r'[,:"\n]', str(path)):
        return "--bind", str(path)
    # --bind splits at commas and colons; --mount reads CSV, but old Singularity lacks it.
    quoted = str(path).replace('"', '""')
    return "--mount", f'type=bind,"src={quoted}","dst={quoted}"'
