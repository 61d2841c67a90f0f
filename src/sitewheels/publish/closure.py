"""Whether what an audience installs has its dependencies in the wheelhouse."""

from collections.abc import Iterator

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from sitewheels import ui
from sitewheels.publish.audience import Audience
from sitewheels.publish.audit import Finding
from sitewheels.publish.entries import Entry, listed_entries, requires
from sitewheels.publish.layout import Damaged, House


def check_dependencies(house: House, audience: Audience, projects: dict[str, list[Entry]]) -> Iterator[Finding]:
    closure = _Closure(house, audience, dict(projects))
    entries = [entry for each in projects.values() for entry in audience.installable(each)]
    cure = "Build it with --with-deps, and publish."
    lacking = {
        f"{entry.name} {entry.version} on {audience} lacks {', '.join(dict.fromkeys(unmet))}"
        for entry in entries
        if (unmet := closure.unmet(entry, frozenset()))
    }
    yield from (Finding("dependencies", "failed", detail, cure) for detail in sorted(lacking))
    if not lacking:
        yield Finding(
            "dependencies", "passed" if entries else "skipped", f"{ui.counted(len(entries), 'wheel')} on {audience}"
        )


class _Closure:
    """Each requirement is followed by itself: two that can each be met, but not together, are not noticed."""

    def __init__(self, house: House, audience: Audience, projects: dict[str, list[Entry]]) -> None:
        self._house, self._audience, self._projects = house, audience, projects
        self._known: dict[tuple[str, frozenset[str]], list[str]] = {}

    def unmet(self, entry: Entry, extras: frozenset[str]) -> list[str]:
        key = (entry.path, extras)
        if key not in self._known:
            self._known[key] = []  # a cycle is met if the rest is
            wanted = requires(self._house, entry)
            self._known[key] = [each for text in wanted for each in self._unmet_by(text, extras)]
        return self._known[key]

    def _unmet_by(self, text: str, extras: frozenset[str]) -> list[str]:
        try:
            wanted = Requirement(text)
            environments = ({**self._audience.facts.markers, "extra": extra} for extra in ("", *extras))
            if wanted.marker and not any(map(wanted.marker.evaluate, environments)):
                return []
        except (InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
            return [f"{text} (not a valid requirement)"]
        offered = [] if wanted.url else self._audience.installable(self._entries(canonicalize_name(wanted.name)))
        versions = set(wanted.specifier.filter(entry.release for entry in offered))
        deeper = [self.unmet(entry, frozenset(wanted.extras)) for entry in offered if entry.release in versions]
        if not deeper:
            return [f"{wanted.name}{wanted.specifier}"]
        return min(deeper, key=len)

    def _entries(self, project: str) -> list[Entry]:
        if project not in self._projects:
            try:
                self._projects[project] = listed_entries(self._house, project)
            except Damaged:
                self._projects[project] = []
        return self._projects[project]
