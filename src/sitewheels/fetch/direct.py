"""Direct references: projects that come from a URL or a path, and never from an index."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.config.locations import BareURL, Location, describe_request
from sitewheels.fetch import urls
from sitewheels.fetch.index import IndexFile
from sitewheels.fetch.source import Source, fetch_source
from sitewheels.platform.platform import Platform
from sitewheels.util.errors import BadInput
from sitewheels.wheel.archive import read_metadata
from sitewheels.wheel.compatibility import incompatibilities

# Stands in for the version of a source that only its compile will tell. It meets every requirement.
UNKNOWN_VERSION = Version("0+unknown")


class DirectReferences:
    """A repository for the resolver, which fetches each URL that a requirement names once.

    `complete` fills in what a source's files do not state, such as a version that comes from git.
    """

    def __init__(self, context: Context, complete: Callable[[Source], Source] = lambda source: source) -> None:
        self._context, self._complete = context, complete
        self._by_location: dict[Location, IndexFile] = {}
        self._by_project: dict[str, IndexFile] = {}
        self.sources: dict[IndexFile, Source] = {}

    def add(self, request: Requirement | Path) -> IndexFile:
        """Fetch what the user asked for. From now on it stands for its project in every requirement with no URL."""
        if isinstance(request, Requirement) and request.url:
            file = self._fetch_url(request)
        else:
            file = self.file_of(fetch_source(self._context, request))
        self._by_project.setdefault(file.project, file)
        return file

    def files_for(self, project: str, wanted: Sequence[Requirement], platform: Platform) -> list[IndexFile] | None:
        """Return the file that meets these requirements, or no file if they conflict, or None if none is direct."""
        files = {self._fetch_url(each) for each in wanted if each.url}
        files |= {self._by_project[project]} if project in self._by_project else set()
        if len(files) != 1:
            return [] if files else None
        (file,) = files
        fits = not file.is_wheel or not incompatibilities(file, platform.with_manylinux())
        return [file] if fits and all(meets(file, each) for each in wanted) else []

    def candidates(self, project: str, platform: Platform) -> Sequence[IndexFile]:
        return self.files_for(project, [], platform) or []

    def dependencies(self, file: IndexFile) -> list[Requirement]:
        if file in self.sources:
            return list(self.sources[file].project.dependencies)
        assert file.path
        return read_metadata(file.path).dependencies()

    def _fetch_url(self, requirement: Requirement) -> IndexFile:
        assert requirement.url
        location = Location.parse(requirement.url)
        # Two spellings of one place may differ in credentials, `#egg=` and hashes. Each hash is still checked.
        place = replace(location, url=location.anonymous_url, egg="")
        if place not in self._by_location:
            if location.is_wheel:
                self._by_location[place] = self._wheel_file(location)
            else:
                self._by_location[place] = self.file_of(fetch_source(self._context, requirement))
        file = self._by_location[place]
        is_known = file.is_wheel or "name" not in self.sources[file].project.unknown
        if is_known and not isinstance(requirement, BareURL) and file.project != canonicalize_name(requirement.name):
            what = f"{describe_request(requirement)} is the project {file.project}"
            raise BadInput(what, hint="Correct the name or the URL, or add #subdirectory=DIR.")
        return file

    def _wheel_file(self, location: Location) -> IndexFile:
        named = IndexFile.named(location.filename)
        path = urls.download(self._context, location, read_metadata)
        requires_python = read_metadata(path).requires_python
        return replace(named, path=path, requires_python=requires_python, url="" if location.path else str(location))

    def preferring(self, file: IndexFile) -> "DirectReferences":
        """Return these references with `file` standing for its project, as when several releases are built."""
        other = copy(self)
        other._by_project = {**self._by_project, file.project: file}
        return other

    def file_of(self, source: Source) -> IndexFile:
        source = self._complete(source)
        project = source.project
        version = project.version or UNKNOWN_VERSION
        file = IndexFile(source.origin, project.name, version, frozenset(), source.sha256, project.requires_python)
        self.sources[file] = source
        return file


def meets(file: IndexFile, requirement: Requirement) -> bool:
    return file.version == UNKNOWN_VERSION or requirement.specifier.contains(file.version, prereleases=True)
