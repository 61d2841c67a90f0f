"""The check of `verify` that each wheel's dependencies can be installed from the wheelhouse."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement

from sitewheels.fetch.index import IndexFile
from sitewheels.fetch.repositories import fitting_wheels
from sitewheels.fetch.resolver import Resolver
from sitewheels.platform.platform import Platform
from sitewheels.util import ui
from sitewheels.util.errors import BadInput
from sitewheels.util.findings import Finding
from sitewheels.wheelhouse.entries import Entry, listed_entries, stored_metadata
from sitewheels.wheelhouse.install_environment import InstallEnvironment
from sitewheels.wheelhouse.layout import Damaged, Wheelhouse


class WheelhouseRepository:
    """The wheels that one install environment can take from a wheelhouse, as a repository for the resolver."""

    def __init__(
        self, wheelhouse: Wheelhouse, environment: InstallEnvironment, known: Mapping[str, Sequence[Entry]]
    ) -> None:
        """`known` holds the entries of projects that were already read."""
        self._wheelhouse, self._environment, self._known = wheelhouse, environment, known
        self._candidates: dict[str, list[IndexFile]] = {}
        self._entries: dict[IndexFile, Entry] = {}
        self._dependencies: dict[IndexFile, list[Requirement]] = {}

    def file_of(self, entry: Entry) -> IndexFile:
        path = self._wheelhouse.root / entry.stored()
        file = IndexFile.named(entry.filename, requires_python=entry.requires_python, cpu=entry.cpu, path=path)
        self._entries[file] = entry
        return file

    def entry_of(self, file: IndexFile) -> Entry:
        return self._entries[file]

    def candidates(self, project: str, platform: Platform) -> Sequence[IndexFile]:
        if project not in self._candidates:
            entries = self._environment.installable(self._read(project))
            self._candidates[project] = fitting_wheels(map(self.file_of, entries), platform)
        return self._candidates[project]

    def dependencies(self, file: IndexFile) -> list[Requirement]:
        if file not in self._dependencies:
            self._dependencies[file] = stored_metadata(self._wheelhouse, self._entries[file]).dependencies()
        return self._dependencies[file]

    def _read(self, project: str) -> Sequence[Entry]:
        try:
            return self._known[project] if project in self._known else listed_entries(self._wheelhouse, project)
        except Damaged:  # the index check reports it
            return []


def check_dependencies(
    wheelhouse: Wheelhouse, environment: InstallEnvironment, projects: Mapping[str, Sequence[Entry]]
) -> Iterator[Finding]:
    repository = WheelhouseRepository(wheelhouse, environment, projects)
    entries = [entry for each in projects.values() for entry in environment.installable(each)]
    failures = {
        f"{entry.name} {entry.version} on {environment} lacks {', '.join(unmet)}"
        for entry in entries
        if (unmet := _unmet(repository, environment.platform, entry))
    }
    for detail in sorted(failures):
        yield Finding("dependencies", "failed", detail, "Build it with --with-deps, and publish.")
    if not failures:
        detail = f"{ui.counted(len(entries), 'wheel')} on {environment}"
        yield Finding("dependencies", "passed" if entries else "skipped", detail)


def _unmet(repository: WheelhouseRepository, platform: Platform, entry: Entry) -> list[str]:
    file = repository.file_of(entry)
    try:
        if not repository.dependencies(file):
            return []
        conflicts = Resolver(platform, [repository], fixed={file: repository}).unmet([Requirement(entry.name)])
    except (BadInput, UndefinedComparison, UndefinedEnvironmentName) as error:
        return [f"valid requirements ({str(error).splitlines()[0]})"]
    return list(dict.fromkeys(f"{each.requirement.name}{each.requirement.specifier}" for each in conflicts))
