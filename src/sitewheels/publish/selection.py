"""Choosing wheels by name, version, Python and CPU level."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import filter as matching

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from sitewheels.errors import BadInput, nearest
from sitewheels.publish.entries import Entry, flat_wheels, listed_entries, parsed_name
from sitewheels.publish.layout import FOLDER_LEVELS, House, arch_of, level_of
from sitewheels.publish.ranking import pythons_of


@dataclass(frozen=True)
class Wanted:
    pattern: str
    versions: SpecifierSet = field(default_factory=SpecifierSet)

    def __str__(self) -> str:
        return f"{self.pattern}{self.versions}"


def parse_wanted(text: str) -> Wanted:
    """A name or a glob, perhaps with versions. Unlike a build's requirement it keeps a local label."""
    found = re.fullmatch(r"\s*([\w.*?-]+)\s*(?:\[[^\]]*\])?\s*([^;]*)(?:;.*)?", text)
    try:
        if found:
            return Wanted(canonicalize_name(found[1]), SpecifierSet(re.sub(r"^=(?!=)", "==", found[2])))
    except InvalidSpecifier:
        pass
    cure = "Write it like tokenizers, 'token*' or 'tokenizers>=0.20'."
    raise BadInput(f"{text!r} is not a name, a glob or a requirement", cure=cure)


def find(house: House, wanted: Wanted) -> list[Entry]:
    if house.description:
        exact = not re.search(r"[*?]", wanted.pattern)
        projects = [wanted.pattern] if exact else matching(house.projects(), wanted.pattern)
        entries = [entry for project in projects for entry in listed_entries(house, project)]
    else:
        wheels, _ = flat_wheels(house)
        entries = [_not_adopted(path) for project in matching(wheels, wanted.pattern) for path in wheels[project]]
    return [each for each in entries if not wanted.versions or wanted.versions.contains(each.release, prereleases=True)]


def for_pythons(entries: Iterable[Entry], pythons: Collection[str]) -> list[Entry]:
    return [entry for entry in entries if not pythons or any(suits_python(entry, python) for python in pythons)]


def suits_python(entry: Entry, python: str, full_version: str = "") -> bool:
    try:
        required = SpecifierSet(entry.requires_python)
    except InvalidSpecifier:  # installers ignore it too
        required = SpecifierSet()
    minor = python.removesuffix("t")
    versions = [full_version] if full_version else [f"{minor}.0", f"{minor}.99"]
    return python in pythons_of(entry.wheel.tags) and any(required.contains(v, prereleases=True) for v in versions)


def for_archs(entries: Iterable[Entry], archs: Sequence[str]) -> list[Entry]:
    """`x86-64-v3` includes what an older tree calls `avx2`."""
    for arch in archs:
        if arch not in FOLDER_LEVELS:
            raise BadInput(f"there is no CPU level {arch!r}", cure=nearest(arch, FOLDER_LEVELS))
    return [each for each in entries if not archs or {arch_of(each.folder), level_of(each.folder)} & set(archs)]


def newest(entries: Sequence[Entry]) -> list[Entry]:
    """Each project's latest release; as for installers, a pre-release counts only if there is nothing else."""
    best: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda each: (not each.release.is_prerelease, each.release)):
        best[entry.name] = entry
    return [entry for entry in entries if entry.release.public == best[entry.name].release.public]


def _not_adopted(path: str) -> Entry:
    folder, filename = path.rsplit("/", 1)
    wheel = parsed_name(filename)
    return Entry(wheel.name, str(wheel.version), folder, filename, sha256="", adopted=True)
