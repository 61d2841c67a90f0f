"""Choosing and writing the RPATHs of a repaired wheel's files."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from sitewheels.elf.patchelf import patchelf
from sitewheels.elf.reader import Elf
from sitewheels.wheel.linking import ORIGIN, Files, Link, origin_rpath

BUILD_DIRECTORY = re.compile(
    r"^/(tmp|var/tmp|dev/shm|io|project/build|home/runner|__w|github)(/|$)"
    r"|/(_?build|_skbuild|pip-(build|install|wheel|req)[^/]*|target/([^/]+/)?(release|debug))(/|$)"
)
SYSTEM_DIRECTORY = re.compile(r"(/usr)?/lib(64)?(/[^/]+-linux-gnu)?/?")


def is_build_directory(entry: str, build_dirs: Collection[Path]) -> bool:
    """Return whether an RPATH entry is left over from a build. A relative entry counts as one."""
    if ORIGIN.match(entry):
        return False
    return not entry.startswith("/") or is_within(entry, build_dirs) or bool(BUILD_DIRECTORY.search(entry))


def is_within(directory: str, others: Iterable[Path]) -> bool:
    return any(Path(directory).is_relative_to(other) for other in others)


def libraries_by_name(files: Files) -> dict[str, str]:
    """Map each library's file name to its path in the wheel, leaving out names that several files have."""
    found: dict[str, list[str]] = {}
    for name in files:
        found.setdefault(Path(name).name, []).append(name)
    return {library: names[0] for library, names in found.items() if len(names) == 1}


def origin_rpaths(files: Files, links: Iterable[Link]) -> Mapping[str, list[str]]:
    """Return, for each file, the $ORIGIN entries that it lacks to find libraries that are in the wheel."""
    held, entries = libraries_by_name(files), {name: list[str]() for name in files}
    for name, request, provider in links:
        if not provider and request.library in held:
            entries[name].append(origin_rpath(name, held[request.library]))
    return entries


def set_search_path(path: Path, entries: Sequence[str]) -> None:
    """Write a file's search path as DT_RPATH, which dependencies inherit and LD_LIBRARY_PATH cannot override."""
    patchelf(*(["--force-rpath", "--set-rpath", ":".join(entries)] if entries else ["--remove-rpath"]), path)


def describe_search_path(elf: Elf) -> str:
    return f"{'RUNPATH' if elf.runpath else 'RPATH'} {':'.join(elf.search_path)}" if elf.search_path else "no RPATH"
