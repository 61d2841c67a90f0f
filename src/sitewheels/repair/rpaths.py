"""Which folders each file of a repaired wheel searches for its libraries."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from sitewheels.elf.reader import Elf
from sitewheels.patchelf import patchelf
from sitewheels.repair.contents import ORIGIN, Files, Link, way_to

BUILD_FOLDER = re.compile(
    r"^/(tmp|var/tmp|dev/shm|io|project/build|home/runner|__w|github)(/|$)"
    r"|/(_?build|_skbuild|pip-(build|install|wheel|req)[^/]*|target/([^/]+/)?(release|debug))(/|$)"
)
SYSTEM_FOLDER = re.compile(r"(/usr)?/lib(64)?(/[^/]+-linux-gnu)?/?")


def is_build_folder(entry: str, build_dirs: Collection[Path]) -> bool:
    """A relative entry is one too: it depends on where the user happens to be."""
    if ORIGIN.match(entry):
        return False
    return not entry.startswith("/") or is_within(entry, build_dirs) or bool(BUILD_FOLDER.search(entry))


def is_within(folder: str, others: Iterable[Path]) -> bool:
    return any(Path(folder).is_relative_to(other) for other in others)


def namesakes(files: Files) -> dict[str, str]:
    """The wheel's libraries by file name, where only one has that name."""
    found: dict[str, list[str]] = {}
    for name in files:
        found.setdefault(Path(name).name, []).append(name)
    return {library: names[0] for library, names in found.items() if len(names) == 1}


def ways_within(files: Files, links: Iterable[Link]) -> Mapping[str, list[str]]:
    """For each file, the entries that lead to libraries which the wheel holds and the file does not find."""
    held, ways = namesakes(files), {name: list[str]() for name in files}
    for name, request, provider in links:
        if not provider and request.library in held:
            ways[name].append(way_to(name, held[request.library]))
    return ways


def set_search_path(path: Path, entries: Sequence[str]) -> None:
    """As DT_RPATH, which the libraries' own dependencies inherit, and which no module's LD_LIBRARY_PATH overrides."""
    patchelf(*(["--force-rpath", "--set-rpath", ":".join(entries)] if entries else ["--remove-rpath"]), path)


def describe_search_path(elf: Elf) -> str:
    return f"{'RUNPATH' if elf.runpath else 'RPATH'} {':'.join(elf.search_path)}" if elf.search_path else "no RPATH"
