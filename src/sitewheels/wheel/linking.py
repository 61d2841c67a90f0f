"""The ELF files of a wheel, and how the loader would link them to each other once it is installed."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sitewheels.elf.image import DamagedElf
from sitewheels.elf.reader import Elf, read_elf
from sitewheels.util.archives import invalid

Files = Mapping[str, Elf]  # by their names in the wheel

EXTENSION = re.compile(r"(?P<module>.*)\.(?:abi3t?|cpython-(?P<abi>\d+t?)[^/.]*)\.so")
ORIGIN = re.compile(r"\$(?:ORIGIN|\{ORIGIN\})(?=/|$)")
PREFIX = "/prefix"
SITE_PACKAGES = f"{PREFIX}/lib/python/site-packages"
SCHEME = {"platlib": SITE_PACKAGES, "purelib": SITE_PACKAGES, "scripts": f"{PREFIX}/bin", "data": PREFIX}


class LibraryRequest(NamedTuple):
    """One file's need for a library, with the versions it needs and the directories where the loader would search."""

    library: str
    versions: tuple[str, ...]
    directories: tuple[str, ...]  # outside the wheel, searched before the system's
    runpath: bool


class Link(NamedTuple):
    """A file's request for a library, and the file of the wheel that meets it."""

    file: str
    request: LibraryRequest
    provider: str  # the file of the wheel that answers the request, if one does


def read_files(tree: Path, wheel: Path) -> dict[str, Elf]:
    files = {}
    for path in sorted(filter(Path.is_file, tree.rglob("*"))):
        name = str(path.relative_to(tree))
        try:
            if elf := read_elf(path):
                files[name] = elf
        except DamagedElf as error:
            raise invalid(wheel, f"{name} is a damaged ELF file: {error}") from error
    return files


def is_extension(name: str, elf: Elf) -> bool:
    module = posixpath.basename(name).partition(".")[0]
    return bool(EXTENSION.fullmatch(name)) or f"PyInit_{module}" in elf.exports


def installed_path(name: str) -> str:
    """Return the path that a member of the wheel would have in an environment under /prefix."""
    match = re.fullmatch(r"[^/]+\.data/([^/]+)/(.*)", name)
    return f"{SCHEME.get(match[1], f'{PREFIX}/include')}/{match[2]}" if match else f"{SITE_PACKAGES}/{name}"


def expand_origin(entry: str, name: str) -> str:
    """Return the installed directory that a member's $ORIGIN entry names, or "" for any other kind of entry."""
    match = ORIGIN.match(entry)
    return posixpath.normpath(posixpath.dirname(installed_path(name)) + entry[match.end() :]) if match else ""


def origin_rpath(name: str, other: str) -> str:
    """Return the RPATH entry with which the member `name` finds the member `other`."""
    relative = posixpath.relpath(posixpath.dirname(installed_path(other)), posixpath.dirname(installed_path(name)))
    return "$ORIGIN" if relative == "." else f"$ORIGIN/{relative}"


def link_groups(files: Files) -> dict[str, list[Link]]:
    """Map each file that can be loaded first to all the links that loading it follows.

    Those files are the extension modules, and any file that no other file loads.
    """
    places = {installed_path(name): name for name in files}
    groups = {name: list(_follow(name, files, places)) for name in files}
    loaded_by_others = {link.provider for name, links in groups.items() for link in links if link.provider != name}
    first = {name for name in files if name not in loaded_by_others or is_extension(name, files[name])}
    reached = {link.provider for name in first for link in groups[name]}
    return {name: links for name, links in groups.items() if name in first or name not in reached}


def all_links(files: Files) -> list[Link]:
    return sorted({link for links in link_groups(files).values() for link in links})


def _follow(first: str, files: Files, places: Mapping[str, str]) -> Iterator[Link]:
    """Yield a file's links breadth first, as the loader does: DT_RPATH is inherited, and each name is searched once."""
    loaded: dict[str, Link] = {}
    queue: dict[str, list[tuple[str, str]]] = {first: []}
    for name in (order := [first]):
        elf = files[name]
        own = [(entry, name) for entry in elf.search_path]
        inherited = queue[name] if elf.runpath else [*own, *queue[name]]
        searched = own if elf.runpath else inherited
        for library in elf.needed:
            if library not in loaded:
                candidates = [f"{expand_origin(*each)}/{library}" for each in searched] + [expand_origin(library, name)]
                provider = next((places[each] for each in candidates if each in places), "")
                directories = tuple(dict.fromkeys(entry for entry, _ in searched if entry.startswith("/")))
                provider = first if library == files[first].soname else provider
                loaded[library] = Link(name, LibraryRequest(library, (), directories, elf.runpath), provider)
            _, request, provider = loaded[library]
            versions = sorted({need.version for need in elf.needs if need.library == library and not need.weak})
            yield Link(name, request._replace(versions=tuple(versions)), provider)
            if provider and provider not in queue:
                queue[provider] = inherited
                order.append(provider)
