"""Which modules this site has, and what must be loaded before each."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sitewheels.config.site import Place
from sitewheels.context import Context
from sitewheels.environments.environment import Environment, Local
from sitewheels.environments.modules import Modules
from sitewheels.errors import Unusable

Route = tuple[str, ...]  # modules to load, in order

DEEPEST_HIERARCHY = 3
MOST_BRANCHES = 40
_EXTENDS_PATH = re.compile(r"^\s*(module\s+use|(prepend|append)-path\s+MODULEPATH)", re.MULTILINE)
_ENTRY = re.compile(r"([^\s(]*[^\s(/:])(\(\S*\))?( <\S*>)?\s*")


def available_modules(context: Context, place: Place | None = None) -> dict[str, list[str]]:
    """Each name with its versions, oldest first, from every branch of a hierarchy. Empty with no module system."""
    return Catalogue(context, place.module_paths if place else ()).versions


def version_order(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


@dataclass
class Catalogue:
    context: Context
    folders: tuple[Path, ...] = ()
    _routes: dict[str, list[Route]] = field(default_factory=dict)

    @cached_property
    def system(self) -> str:
        """`Lmod`, `Environment Modules`, or empty."""
        with suppress(Unusable):
            return "Lmod" if "Lua" in self._module((), "--version") else "Environment Modules"
        return ""

    @cached_property
    def versions(self) -> dict[str, list[str]]:
        if self.system == "Lmod":
            modules = list(_entries(self._module((), "-t", "spider")))
        else:
            modules = self._walk() if self.system else []
        found: dict[str, list[str]] = {}
        for module in sorted(modules, key=version_order):
            name, slash, version = module.partition("/")
            found.setdefault(name, []).extend([version] if slash else [])
        return {name: sorted(versions, key=version_order) for name, versions in sorted(found.items())}

    def routes(self, module: str) -> list[Route]:
        """The ways to make NAME/VERSION visible; an empty one if it needs nothing."""
        name, _, version = module.partition("/")
        if version not in self.versions.get(name, []):
            return []
        if module not in self._routes:
            text = self._module((), "spider", module)
            # Indented lines of names follow that sentence, up to the next heading.
            block = re.search(r"is available to load\.\s*\n((?: {6}\S.*\n)+)", text + "\n")
            self._routes[module] = [tuple(line.split()) for line in block[1].splitlines()] if block else [()]
        return self._routes[module]

    def visible(self, loaded: Sequence[str] = ()) -> list[str]:
        """What `module load` can take once these are loaded."""
        return list(_entries(self._module(loaded, "-t", "avail")))

    def _walk(self) -> list[str]:
        """Environment Modules has no `spider` before 5.6: load each module that extends the path, and look again."""
        branches: list[tuple[Route, set[Path]]] = [((), set())]
        for route, known in branches:
            with suppress(Unusable):
                files = _entries(self._module(route, "-t", "avail"))
                for module, file in files.items():
                    if file in known:
                        continue
                    self._routes.setdefault(module, []).append(route)
                    if len(route) < DEEPEST_HIERARCHY and len(branches) < MOST_BRANCHES and _extends_path(file):
                        branches.append(((*route, module), set(files.values())))
        return list(self._routes)

    def _module(self, loaded: Sequence[str], *words: str) -> str:
        layers = (Modules(tuple(loaded), self.folders),)
        return Environment("the module system", self.context.cache, (), layers, Local()).run("module", *words).output


def _entries(listing: str) -> dict[str, Path]:
    """The modules of a terse listing, each with its file if the listing has folders."""
    folder, found = Path(), dict[str, Path]()
    for line in listing.splitlines():
        if line.endswith(":"):
            folder = Path(line[:-1])
        elif entry := _ENTRY.fullmatch(line):
            found.setdefault(entry[1], folder / entry[1])
    return found


def _extends_path(file: Path) -> bool:
    with suppress(OSError):
        return bool(_EXTENDS_PATH.search(file.read_text(errors="replace")))
    return False
