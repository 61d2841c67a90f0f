"""Resolving requirements for another Python and glibc than ours, which pip cannot: it reads markers as here."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import resolvelib
from packaging.markers import default_environment
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from resolvelib.structs import RequirementInformation

from sitewheels.config.recipe import find_recipe
from sitewheels.context import Context
from sitewheels.environments.facts import platform_tags, python_tags
from sitewheels.errors import BadInput, BuildFailed, missing_offline
from sitewheels.fetch.index import IndexFile, list_files, obtain
from sitewheels.fetch.source import source_from_index
from sitewheels.wheels import read_metadata

MOST_ROUNDS = 2000


class Machine(Protocol):
    @property
    def python(self) -> str: ...
    @property
    def glibc(self) -> str: ...
    @property
    def machine(self) -> str: ...


@dataclass(frozen=True)
class Platform:
    python: str
    glibc: str
    machine: str


@dataclass(frozen=True)
class _Choice:
    file: IndexFile
    extras: frozenset[str]


def resolve(context: Context, requirements: Iterable[Requirement | str], where: Machine) -> list[Path]:
    """Published wheels, in the cache, that meet the requirements and all their dependencies there."""
    return [obtain(context, file) for file in choose_files(context, requirements, where)]


def choose_files(
    context: Context,
    requirements: Iterable[Requirement | str],
    where: Machine,
    *,
    sdists: bool = False,
    from_source: Collection[str] = (),
    dependencies: bool = True,
) -> list[IndexFile]:
    """One file a project. With `sdists`, a source stands in where no release that fits has a wheel that does."""
    provider = _Provider(context, where, sdists, from_source, dependencies)
    wanted = applicable((Requirement(str(each)) for each in requirements), where)
    try:
        chosen = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(wanted, max_rounds=MOST_ROUNDS)
    except resolvelib.ResolutionImpossible as error:
        asks = [
            f"{ask.requirement}{f' (for {ask.parent.file.filename})' if ask.parent else ''}" for ask in error.causes
        ]
        if context.offline:
            raise missing_offline(f"{' with '.join(asks)} for Python {where.python}") from error
        what = f"no published release meets these on Python {where.python} and glibc {where.glibc}"
        raise BadInput(what, why="\n".join(asks), cure="Loosen or mend a pin, or choose another --python.") from error
    except resolvelib.ResolutionTooDeep as error:
        raise BuildFailed("gave up resolving the dependencies", cure="Pin more of them.") from error
    return sorted({choice.file for choice in chosen.mapping.values()}, key=lambda file: file.filename)


def applicable(requirements: Iterable[Requirement], where: Machine, extras: Collection[str] = ()) -> list[Requirement]:
    """Those whose markers hold there."""
    version = where.python.removesuffix("t")
    markers = {
        **{name: str(value) for name, value in default_environment().items()},
        "python_version": version,
        "python_full_version": f"{version}.99",
        "implementation_version": f"{version}.99",
        "platform_machine": where.machine,
    }
    return [
        each
        for each in requirements
        if not each.marker or any(each.marker.evaluate({**markers, "extra": extra}) for extra in ["", *extras])
    ]


class _Provider(resolvelib.AbstractProvider[Requirement, _Choice, str]):
    def __init__(
        self, context: Context, where: Machine, sdists: bool, from_source: Collection[str], dependencies: bool
    ) -> None:
        self.context, self.where, self.sdists = context, where, sdists
        self.from_source, self.dependencies = from_source, dependencies
        # Whatever the site's pip thinks of manylinux: these wheels do load, and `repair` retags them for it.
        platforms = platform_tags(range(int(where.glibc.split(".")[1]), 4, -1), where.machine)
        self.ranks = {tag: rank for rank, tag in enumerate(python_tags(where.python, platforms))}
        self.usable_files = cache(self._usable_files)

    def identify(self, requirement_or_candidate: Requirement | _Choice) -> str:
        item = requirement_or_candidate
        name = item.file.project if isinstance(item, _Choice) else canonicalize_name(item.name)
        return " ".join([name, *sorted(item.extras)])

    def get_preference(
        self,
        identifier: str,
        resolutions: Mapping[str, _Choice],
        candidates: Mapping[str, Iterator[_Choice]],
        information: Mapping[str, Iterator[RequirementInformation[Requirement, _Choice]]],
        backtrack_causes: Sequence[RequirementInformation[Requirement, _Choice]],
    ) -> tuple[bool, bool, str]:
        in_conflict = any(self.identify(cause.requirement) == identifier for cause in backtrack_causes)
        return not in_conflict, not any(_is_pinned(ask.requirement) for ask in information[identifier]), identifier

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Requirement]],
        incompatibilities: Mapping[str, Iterator[_Choice]],
    ) -> list[_Choice]:
        name, *extras = identifier.split()
        asks, ruled_out = list(requirements[identifier]), set(incompatibilities[identifier])
        wanted = SpecifierSet(",".join(str(ask.specifier) for ask in asks))
        files = [file for file in self.usable_files(name) if not file.yanked or any(map(_is_pinned, asks))]
        versions = set(wanted.filter(file.version for file in files))
        choices = (_Choice(file, frozenset(extras)) for file in files if file.version in versions)
        return [choice for choice in choices if choice not in ruled_out]

    def is_satisfied_by(self, requirement: Requirement, candidate: _Choice) -> bool:
        return requirement.specifier.contains(candidate.file.version, prereleases=True)

    def get_dependencies(self, candidate: _Choice) -> list[Requirement]:
        file = candidate.file
        itself = [Requirement(f"{file.project}=={file.version}")] if candidate.extras else []
        if not self.dependencies:
            return itself
        if file.tags:
            declared = list(map(Requirement, read_metadata(obtain(self.context, file)).get_all("Requires-Dist", [])))
        else:
            declared = list(source_from_index(self.context, file).project.dependencies)
        return itself + applicable(declared, self.where, candidate.extras)

    def _usable_files(self, name: str) -> list[IndexFile]:
        """The best file of each release, in the order to try them."""
        default = find_recipe(self.context.site, name).default if name in self.from_source else ""
        ranked = []
        for file in list_files(self.context, name):
            rank = min((self.ranks[tag] for tag in file.tags if tag in self.ranks), default=None)
            usable = (rank is not None and name not in self.from_source) if file.tags else self.sdists
            if usable and file.suits_python(self.where.python):
                ranked.append(((bool(file.tags), str(file.version) == default, file.version, -(rank or 0)), file))
        best: dict[Version, IndexFile] = {}
        for _, file in sorted(ranked, key=lambda pair: pair[0], reverse=True):
            best.setdefault(file.version, file)
        return list(best.values())


def _is_pinned(requirement: Requirement) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in requirement.specifier)
