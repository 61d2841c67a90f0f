"""Who installs: a target's facts, with one Python and one view of the wheelhouse."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.tags import Tag

from sitewheels.context import Context
from sitewheels.environments.facts import Facts
from sitewheels.environments.targets import open_target, pinned_python
from sitewheels.probe.facts import own_python
from sitewheels.publish.entries import Entry
from sitewheels.publish.layout import View
from sitewheels.publish.ranking import PYTHONS
from sitewheels.publish.selection import suits_python


@dataclass(frozen=True)
class Audience:
    target: str
    facts: Facts
    view: View

    def __str__(self) -> str:
        return f"{self.target} (Python {self.facts.python}, {self.view.name})"

    @property
    def full_version(self) -> str:
        return self.facts.markers["python_full_version"]

    @cached_property
    def tags(self) -> frozenset[Tag]:
        return frozenset(self.facts.tags())

    def could_use(self, entry: Entry) -> bool:
        """All but the platform tag agrees."""
        suits = suits_python(entry, self.facts.python, self.full_version)
        return suits and not entry.yanked and self.view.sees(entry.folder)

    def installable(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if self.could_use(entry) and entry.wheel.tags & self.tags]


def audiences(
    context: Context, name: str, entries: Sequence[Entry], pythons: Sequence[str], levels: Sequence[str]
) -> Iterator[Audience]:
    """The target is asked once. One that can choose its Python is also tried with enough others to see each wheel."""
    config = context.site.targets[name]
    first = next(iter([*pythons, *context.site.settings.python]), own_python())
    facts = open_target(context, name, first).facts()
    chooses = (config.base != "host" or "{python}" in repr(config)) and not pinned_python(config)
    versions = list(pythons) if pythons and chooses else [facts.python]
    for entry in entries if chooses and not pythons else ():
        if not entry.yanked and not any(suits_python(entry, python) for python in versions):
            versions += [python for python in PYTHONS if suits_python(entry, python)][:1]
    for python in versions:
        for level in levels or [facts.cpu]:
            yield Audience(name, _with_python(facts, python), View(context.site.settings.layer, level))


def _with_python(facts: Facts, python: str) -> Facts:
    if python == facts.python:
        return facts
    minor = python.removesuffix("t")
    latest = f"{minor}.99"
    markers = {"python_version": minor, "python_full_version": latest, "implementation_version": latest}
    return replace(facts, python=python, executable="", markers={**facts.markers, **markers})
