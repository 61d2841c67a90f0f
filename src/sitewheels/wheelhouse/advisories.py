"""Reading a directory of advisories in the OSV format, and deciding which versions they affect."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from sitewheels.platform.semver import SemVer
from sitewheels.util.errors import BadInput
from sitewheels.wheel.components import CARGO, PYPI, Component, parse_purl

ECOSYSTEMS = {"crates.io": CARGO, "PyPI": PYPI}
DATABASE_HINT = "Give a directory of OSV files in JSON, such as a clone of the branch `osv` of RustSec's advisory-db."

Events = tuple[tuple[str, str], ...]  # such as ("introduced", "1.0") and ("fixed", "1.2")


@dataclass(frozen=True)
class Advisory:
    id: str
    aliases: tuple[str, ...]
    summary: str


@dataclass(frozen=True)
class Affected:
    """The versions of one package that an advisory is about."""

    advisory: Advisory
    kind: str
    informational: str  # RustSec's `unmaintained`, `unsound` or `notice`; empty for a vulnerability
    versions: tuple[str, ...]
    ranges: tuple[Events, ...]

    def includes(self, version: str) -> bool | None:
        """Return whether a version is affected, or None if the advisory's versions cannot be compared with it."""
        if version in self.versions:
            return True
        decided = bool(self.versions or self.ranges)  # one that names only git commits says nothing of releases
        try:
            parsed = self._parse(version)
        except ValueError:
            return None
        for listed in self.versions:
            with suppress(ValueError):
                if self._parse(listed) == parsed:
                    return True
        for events in self.ranges:
            try:
                if _in_range(parsed, events, self._parse):
                    return True
            except ValueError:
                decided = False
        return False if decided else None

    def fixed_after(self, version: str) -> str:
        """Return the lowest later version that is said to be fixed and is not affected, or an empty string."""
        later = []
        for action, text in (event for events in self.ranges for event in events):
            with suppress(ValueError):
                if action == "fixed" and self._parse(text) > self._parse(version) and not self.includes(text):
                    later.append(text)
        return min(later, key=self._parse, default="")

    def _parse(self, text: str) -> Any:
        # A site's label does not make a release a later one.
        return SemVer.parse(text) if self.kind == CARGO else Version(Version(text).public)


@dataclass(frozen=True)
class Database:
    advisories: int  # that are not withdrawn
    by_package: Mapping[tuple[str, str], list[Affected]]


def read_database(directory: Path) -> Database:
    """Read every JSON file under a directory. One that is no advisory is an error, since it could hide a hit."""
    if not directory.is_dir():
        raise BadInput(f"{directory} is not a directory", hint=DATABASE_HINT)
    files = [
        file
        for file in sorted(directory.rglob("*.json"))
        if not any(part.startswith(".") for part in file.relative_to(directory).parts)
    ]
    if not files:
        raise BadInput(f"there are no advisories in {directory}", hint=DATABASE_HINT)
    current: set[str] = set()
    by_package: dict[tuple[str, str], list[Affected]] = {}
    for file in files:
        try:
            document = json.loads(file.read_bytes())
            if document.get("withdrawn"):
                continue
            current.add(document["id"])
            for package, affected in _affected(document):
                by_package.setdefault(package, []).append(affected)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            hint = "Download it again, or move it out of that directory."
            raise BadInput(f"{file} is not an OSV advisory", why=repr(error), hint=hint) from error
    return Database(len(current), by_package)


def _affected(document: Any) -> Iterator[tuple[tuple[str, str], Affected]]:
    summary = (document.get("summary") or document.get("details") or "").strip().partition("\n")[0]
    advisory = Advisory(str(document["id"]), tuple(map(str, document.get("aliases") or ())), summary[:200])
    for affected in document.get("affected") or ():
        package = affected.get("package") or {}
        if package.get("ecosystem") in ECOSYSTEMS and package.get("name"):
            component = Component(ECOSYSTEMS[package["ecosystem"]], package["name"], "")
        else:
            component = parse_purl(package.get("purl", ""))
        if component.kind not in ECOSYSTEMS.values():
            continue
        ranges = tuple(
            tuple((action, str(text)) for event in each["events"] for action, text in event.items())
            for each in affected.get("ranges") or ()
            if each["type"] != "GIT"
        )
        informational = str((affected.get("database_specific") or {}).get("informational") or "")
        versions = tuple(map(str, affected.get("versions") or ()))
        yield component.package, Affected(advisory, component.kind, informational, versions, ranges)


def _in_range(version: Any, events: Events, parse: Callable[[str], Any]) -> bool:
    """Evaluate one range. Its events may be in any order, and the last one that the version has passed decides."""
    limits = [text for action, text in events if action == "limit"]
    if limits and not any("*" in text or version < parse(text) for text in limits):
        return False
    # Of events at one version, `fixed` ends an earlier span, and `last_affected` ends the one that starts there.
    order = {"fixed": 0, "introduced": 1, "last_affected": 2}
    from_the_start = ("introduced", "0")  # below every version, pre-releases of 0 too
    bounds = [
        (parse(text), order[action], action) for action, text in set(events) - {from_the_start} if action in order
    ]
    affected = from_the_start in events
    for bound, _, action in sorted(bounds):
        if version > bound or (version == bound and action != "last_affected"):
            affected = action == "introduced"
    return affected
