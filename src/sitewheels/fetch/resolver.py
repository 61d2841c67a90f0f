"""Resolving requirements for a platform other than this machine's.

pip cannot do that: it evaluates markers for the interpreter that runs it, even with `--python-version`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import resolvelib
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from resolvelib.structs import RequirementInformation

from sitewheels.config.context import Context
from sitewheels.config.locations import describe_request
from sitewheels.fetch.direct import DirectReferences, meets
from sitewheels.fetch.index import IndexFile, obtain
from sitewheels.fetch.repositories import PackageIndex, Repository
from sitewheels.platform.platform import Platform
from sitewheels.platform.versions import exact_versions
from sitewheels.util.errors import BadInput, BuildFailed

MAX_ROUNDS = 5000


class Conflict(NamedTuple):
    """A requirement that cannot be met, alone or together with others."""

    requirement: Requirement
    required_by: IndexFile | None  # None for one that the caller gave

    def __str__(self) -> str:
        text = describe_request(self.requirement)
        return f"{text} (for {self.required_by.filename})" if self.required_by else text


class Unresolvable(Exception):
    def __init__(self, conflicts: Sequence[Conflict], first_needs: Mapping[str, Conflict]) -> None:
        self.conflicts = conflicts
        self._first_needs = first_needs

    def chain(self, conflict: Conflict) -> list[Conflict]:
        """Return the requirements that lead from one of the caller's to a conflict."""
        chain = [conflict]
        while (parent := chain[0].required_by) and self._first_needs[parent.project] not in chain:
            chain.insert(0, self._first_needs[parent.project])
        return chain


@dataclass(frozen=True)
class Solution:
    files: list[IndexFile]
    needs: Mapping[str, Sequence[Conflict]]  # each project's requirements, and the chosen files that have them


@dataclass(frozen=True)
class Resolver:
    """Chooses one file for each project. A later repository is read only if the earlier ones do not serve."""

    platform: Platform
    repositories: Sequence[Repository]
    follow_dependencies: bool = True
    # Files that stand for their projects, whichever version a requirement asks for, each with its repository.
    fixed: Mapping[IndexFile, Repository] = field(default_factory=dict)
    direct: DirectReferences | None = None  # without it, a requirement with a URL cannot be met
    prereleases: bool = False
    constraints: Sequence[Requirement] = ()
    # More targets with the same Python. What a marker asks for on any of them is needed.
    other_platforms: Sequence[Platform] = ()
    # Without `follow_dependencies`, the requirements that these projects have of each other are still followed.
    checked_together: Collection[str] = ()

    def applicable(self, requirements: Iterable[Requirement], extras: Collection[str] = ()) -> list[Requirement]:
        requirements = list(requirements)
        platforms = (self.platform, *self.other_platforms)
        return list(dict.fromkeys(each for one in platforms for each in one.applicable(requirements, extras)))

    def resolve(self, requirements: Iterable[Requirement], ignored: Collection[str] = ()) -> list[IndexFile]:
        """Return the files that meet the requirements, or raise Unresolvable. `ignored` projects count as met."""
        return self.solve(requirements, ignored).files

    def solve(self, requirements: Iterable[Requirement], ignored: Collection[str] = ()) -> Solution:
        """Resolve as `resolve` does, and also return why each file is needed."""
        roots = self.applicable(requirements)
        provider = _Provider(self, roots, ignored)
        try:
            chosen = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(roots, max_rounds=MAX_ROUNDS)
        except resolvelib.ResolutionImpossible as error:
            conflicts = [Conflict(cause.requirement, cause.parent and cause.parent.file) for cause in error.causes]
            raise Unresolvable(list(dict.fromkeys(conflicts)), provider.first_needs) from error
        except resolvelib.ResolutionTooDeep as error:
            raise BuildFailed("gave up resolving the dependencies", hint="Pin more of them.") from error
        files = {candidate.file for candidate in chosen.mapping.values()}
        needs: dict[str, list[Conflict]] = {file.project: [] for file in files}
        for identifier, candidate in chosen.mapping.items():
            for requirement, parent in chosen.criteria[identifier].information:
                if not parent or (parent.file in files and parent.file != candidate.file):
                    needs[candidate.file.project].append(Conflict(requirement, parent.file if parent else None))
        return Solution(sorted(files, key=lambda file: file.filename), needs)

    def unmet(self, requirements: Sequence[Requirement]) -> list[Conflict]:
        """Return all that stands in the way of the requirements, and not only the first conflict."""
        conflicts: list[Conflict] = []
        ignored: set[str] = set()
        while True:
            try:
                self.resolve(requirements, ignored)
            except Unresolvable as error:
                conflicts += error.conflicts
                names = {canonicalize_name(conflict.requirement.name) for conflict in error.conflicts}
                if not names <= ignored:
                    ignored |= names
                    continue
            return conflicts


def choose_files(context: Context, resolver: Resolver, requirements: Iterable[Requirement]) -> list[IndexFile]:
    """Resolve requirements, and turn a failure into an error for the user."""
    try:
        return resolver.resolve(requirements)
    except Unresolvable as error:
        conflicts, platform = list(map(str, error.conflicts)), resolver.platform
        if context.offline:
            raise context.cache.missing(f"{' with '.join(conflicts)} for Python {platform.python}") from error
        what = f"no published release meets these on Python {platform.python} and glibc {platform.glibc}"
        hint = "Loosen or correct a pin, or choose another --python."
        raise BadInput(what, why="\n".join(conflicts), hint=hint) from error


def download_wheels(context: Context, requirements: Iterable[Requirement], platform: Platform) -> list[Path]:
    """Download published wheels that meet the requirements and all their dependencies, and return their paths."""
    index = PackageIndex(context)
    files = choose_files(context, Resolver(platform, [index]), requirements)
    index.downloads.reserve(files)
    return [obtain(context, file) for file in files]


@dataclass(frozen=True)
class _Candidate:
    file: IndexFile
    extras: frozenset[str]
    repository: Repository = field(compare=False)


class _Provider(resolvelib.AbstractProvider[Requirement, _Candidate, str]):
    """What resolvelib needs to know. A project with extras is a separate identifier, which depends on the plain one."""

    def __init__(self, resolver: Resolver, roots: Sequence[Requirement], ignored: Collection[str]) -> None:
        self.first_needs: dict[str, Conflict] = {
            canonicalize_name(each.name): Conflict(each, None) for each in reversed(roots)
        }
        self._named = set(self.first_needs)
        self._constraints: dict[str, list[Requirement]] = {}
        for each in resolver.applicable(resolver.constraints):
            self._constraints.setdefault(canonicalize_name(each.name), []).append(each)
        # resolvelib asks about every requirement in every round.
        self._satisfied: dict[tuple[int, int], tuple[bool, Requirement, _Candidate]] = {}
        self._pinned: set[str] = {self.identify(each) for each in roots if each.url or exact_versions(each)}
        self._resolver, self._ignored = resolver, ignored
        self._fixed = {file.project: file for file in resolver.fixed}
        self._urls: dict[IndexFile, str | None] = {}
        self._files = cache(lambda position, name: resolver.repositories[position].candidates(name, resolver.platform))

    def identify(self, requirement_or_candidate: Requirement | _Candidate) -> str:
        item = requirement_or_candidate
        name = item.file.project if isinstance(item, _Candidate) else canonicalize_name(item.name)
        return " ".join([name, *sorted(item.extras)])

    def get_preference(
        self,
        identifier: str,
        resolutions: Mapping[str, _Candidate],
        candidates: Mapping[str, Iterator[_Candidate]],
        information: Mapping[str, Iterator[RequirementInformation[Requirement, _Candidate]]],
        backtrack_causes: Sequence[RequirementInformation[Requirement, _Candidate]],
    ) -> tuple[bool, bool, bool, str]:
        """What the user named is settled first, so that it gives way last."""
        in_conflict = any(self.identify(cause.requirement) == identifier for cause in backtrack_causes)
        return (
            identifier.partition(" ")[0] not in self._named,
            not in_conflict,
            identifier not in self._pinned,
            identifier,
        )

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Requirement]],
        incompatibilities: Mapping[str, Iterator[_Candidate]],
    ) -> Callable[[], Iterator[_Candidate]]:
        name, *extras = identifier.split()
        wanted, ruled_out = list(requirements[identifier]), set(incompatibilities[identifier])
        if extras and name in requirements:  # or each release would be tried, only for the plain name to refuse it
            wanted += requirements[name]
        wanted += self._constraints.get(name, ())

        def matches() -> Iterator[_Candidate]:
            for file, repository in self._matching_files(name, wanted):
                if (candidate := _Candidate(file, frozenset(extras), repository)) not in ruled_out:
                    yield candidate

        return matches

    def is_satisfied_by(self, requirement: Requirement, candidate: _Candidate) -> bool:
        key = id(requirement), id(candidate)
        if key not in self._satisfied:  # the objects are kept, so that their ids are not used again
            self._satisfied[key] = self._satisfies(candidate.file, requirement), requirement, candidate
        return self._satisfied[key][0]

    def _satisfies(self, file: IndexFile, requirement: Requirement) -> bool:
        if file.project in self._fixed:
            return True
        if requirement.url:
            return any(file == match for match, _ in self._matching_files(file.project, [requirement]))
        return meets(file, requirement)

    def get_dependencies(self, candidate: _Candidate) -> list[Requirement]:
        file, resolver, required = candidate.file, self._resolver, []
        if resolver.follow_dependencies or len(resolver.checked_together) > 1:
            for each in resolver.applicable(candidate.repository.dependencies(file), candidate.extras):
                name = canonicalize_name(each.name)
                if name not in self._ignored and (resolver.follow_dependencies or name in resolver.checked_together):
                    required.append(each)
                    self.first_needs.setdefault(name, Conflict(each, file))
                    if each.url or exact_versions(each):
                        self._pinned.add(self.identify(each))
        if candidate.extras:
            url = self._urls.get(file)
            required.insert(0, Requirement(f"{file.project} @ {url}" if url else f"{file.project}=={file.version}"))
        return required

    def _matching_files(self, name: str, wanted: Sequence[Requirement]) -> Iterator[tuple[IndexFile, Repository]]:
        if fixed := self._fixed.get(name):
            yield fixed, self._resolver.fixed[fixed]
            return
        direct = self._resolver.direct
        if direct and (direct_files := direct.files_for(name, wanted, self._resolver.platform)) is not None:
            self._urls |= dict.fromkeys(direct_files, next((each.url for each in wanted if each.url), None))
            yield from ((file, direct) for file in direct_files)
            return
        if any(each.url for each in wanted):  # no repository's file may stand in for a direct reference
            return
        specifier = SpecifierSet(",".join(str(each.specifier) for each in wanted))
        pinned = any(map(exact_versions, wanted))
        prereleases = self._resolver.prereleases or any(each.specifier.prereleases for each in wanted) or None
        for position, repository in enumerate(self._resolver.repositories):
            files = [file for file in self._files(position, name) if pinned or not file.yanked]
            versions = set(specifier.filter((file.version for file in files), prereleases))
            yield from ((file, repository) for file in files if file.version in versions)
