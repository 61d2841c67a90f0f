"""Where things are in a wheelhouse. See docs/formats.md."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sitewheels.config.values import CPU_LEVELS
from sitewheels.errors import BadInput

FORMAT = 1
GENERIC = "generic"
PREFERRED = "preferred"

# Folder names, worst first, and the lowest level that is sure to run what they hold.
FOLDER_LEVELS = {
    "generic": "generic", "sse3": "x86-64-v2", "x86-64-v2": "x86-64-v2", "avx": "x86-64-v3", "avx2": "x86-64-v3",
    "x86-64-v3": "x86-64-v3", "avx512": "x86-64-v4", "x86-64-v4": "x86-64-v4",
}  # fmt: skip
OUR_NAMES = ("files", "projects", "simple", "indexes", "settings", "modulefiles", "catalogue", "index.html", PREFERRED)


def layer_of(folder: str) -> str:
    return folder.rpartition("/")[0]


def arch_of(folder: str) -> str:
    return folder.rpartition("/")[2]


def level_of(folder: str) -> str:
    return FOLDER_LEVELS[arch_of(folder)]


def folder_rank(folder: str) -> tuple[int, bool]:
    return list(FOLDER_LEVELS).index(arch_of(folder)), "/" in folder


def is_layer(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.+-]*", name, re.ASCII)) and name not in (*OUR_NAMES, *FOLDER_LEVELS)


@dataclass(frozen=True)
class View:
    """What the nodes of one CPU level, in one layer, may install."""

    layer: str
    level: str

    @property
    def name(self) -> str:
        return f"{self.layer}-{self.level}" if self.layer else self.level

    @property
    def index(self) -> str:
        return "simple" if self.name == GENERIC else f"indexes/{self.name}"

    def sees(self, folder: str) -> bool:
        runs = CPU_LEVELS.index(level_of(folder)) <= CPU_LEVELS.index(self.level)
        return folder == GENERIC or (runs and layer_of(folder) == self.layer)


@dataclass(frozen=True)
class House:
    root: Path
    folders: tuple[str, ...]  # the flat folders of wheels, such as `generic` and `gentoo2023/avx2`
    description: dict[str, Any]  # empty until the first publish or adoption

    @property
    def description_file(self) -> Path:
        return self.root / "wheelhouse.json"

    @property
    def location(self) -> Path:
        """The path that pip's settings name."""
        return Path(self.description.get("location", self.root))

    @property
    def moved(self) -> bool:
        return not (os.path.exists(self.location) and self.location.samefile(self.root))

    @property
    def layers(self) -> list[str]:
        return sorted({"", *map(layer_of, self.folders)})

    @property
    def views(self) -> list[View]:
        return [View(layer, level) for layer in self.layers for level in CPU_LEVELS]

    def find_links(self, view: View) -> list[str]:
        """The folders that an installer should search, best first."""
        folders = sorted(filter(view.sees, self.folders), key=folder_rank, reverse=True)
        return folders + [f"{PREFERRED}/{each}" for each in folders if (self.root / PREFERRED / each).is_dir()]

    def folder_for(self, layer: str, level: str) -> str:
        """A site that says `avx2` keeps saying it: its users' settings name that folder."""
        if layer and not is_layer(layer):
            cure = "Use letters, digits, dots and dashes, and no name of the wheelhouse's own folders."
            raise BadInput(f"the layer {layer!r} cannot be a folder of the wheelhouse", cure=cure)
        older = {"x86-64-v3": "avx2", "x86-64-v4": "avx512"}.get(level, level)
        usual, other = (f"{layer}/{name}".lstrip("/") for name in (level, older))
        return other if other in self.folders and usual not in self.folders else usual

    def projects(self) -> list[str]:
        return [name.removesuffix(".json") for name in listing(self.root / "projects") if name.endswith(".json")]


def open_house(root: Path) -> House:
    root = Path(os.path.abspath(root.expanduser()))
    if root.exists() and not root.is_dir():
        raise BadInput(f"the wheelhouse {root} is not a folder")
    names = listing(root)
    layered = [f"{layer}/{arch}" for layer in names if is_layer(layer) for arch in FOLDER_LEVELS]
    found = (each for each in [*FOLDER_LEVELS, *layered] if os.path.isdir(root / each))
    # A link such as avx2 -> x86-64-v3 is a second name for a folder, not more wheels.
    real: dict[Path, str] = {}
    for folder in sorted(found, key=lambda each: (root / each).is_symlink() or (root / each).parent.is_symlink()):
        real.setdefault((root / folder).resolve(), folder)
    return House(root, tuple(sorted(real.values())), read_document(root / "wheelhouse.json") or {})


def existing_house(root: Path) -> House:
    house = open_house(root)
    if not (house.description or house.folders):
        cure = "Name one with --wheelhouse, or start one with `sitewheels publish`."
        raise BadInput(f"there is no wheelhouse in {house.root}", cure=cure)
    return house


class Damaged(BadInput):
    """A file of ours that `verify --rebuild` can make again."""


def read_document(path: Path) -> dict[str, Any] | None:
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
        if document["format"] > FORMAT:
            what = f"{path} has format {document['format']}, newer than {FORMAT}"
            raise BadInput(what, cure="Upgrade sitewheels.")
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from error
    return document


def damaged(path: Path, error: Exception) -> Damaged:
    first = "Delete it, then run" if path.name == "wheelhouse.json" else "Run"
    return Damaged(f"{path} is damaged", why=repr(error), cure=f"{first} `sitewheels verify --rebuild`.")


def listing(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except FileNotFoundError:
        return []
