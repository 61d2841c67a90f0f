"""Repositories: the places where the resolver looks for a project's files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

from packaging.requirements import Requirement
from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.fetch.downloads import Downloads
from sitewheels.fetch.index import IndexFile, list_files
from sitewheels.fetch.source import source_from_index
from sitewheels.platform.platform import Platform
from sitewheels.util.errors import BadInput
from sitewheels.wheel.archive import read_metadata
from sitewheels.wheel.compatibility import DeclaredWheel, incompatibilities


class Repository(Protocol):
    def candidates(self, project: str, platform: Platform) -> Sequence[IndexFile]:
        """Return the project's files that can be used on the platform, in the order in which to try them."""

    def dependencies(self, file: IndexFile) -> list[Requirement]:
        """Return all that one of those files requires. Markers are not evaluated."""


@dataclass(frozen=True)
class PackageIndex:
    """The indexes that pip is configured for, or the cache when offline."""

    context: Context
    allow_sdists: bool = False  # tried only after every release that has a wheel

    @cached_property
    def downloads(self) -> Downloads:
        return Downloads(self.context)

    def candidates(self, project: str, platform: Platform) -> Sequence[IndexFile]:
        files = list_files(self.context, project)
        # A site's ban on manylinux is ignored: these wheels do load, and `repair` retags them.
        wheels = fitting_wheels(files, platform.with_manylinux())
        sdists = fitting_sdists(files, platform) if self.allow_sdists else []
        best: dict[Version, IndexFile] = {}
        for file in [*wheels, *sdists]:
            best.setdefault(file.version, file)
        return list(best.values())

    def dependencies(self, file: IndexFile) -> list[Requirement]:
        if file.is_wheel:
            return self.downloads.metadata(file).dependencies()
        return list(source_from_index(self.context, file).project.dependencies)


class LocalWheels:
    """Wheel files on disk. Paths that are not named like wheels are ignored."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._files = []
        for path in paths:
            with suppress(BadInput):
                self._files.append(IndexFile.named(path.name, path=path))

    def candidates(self, project: str, platform: Platform) -> Sequence[IndexFile]:
        return fitting_wheels((file for file in self._files if file.project == project), platform)

    def dependencies(self, file: IndexFile) -> list[Requirement]:
        assert file.path
        return read_metadata(file.path).dependencies()


def fitting_wheels(files: Iterable[IndexFile], platform: Platform) -> list[IndexFile]:
    """Return the wheels that fit a platform: newest first, and within a release the one that pip prefers."""
    ranks = platform.tags()
    best_rank = cache(lambda tags: min((ranks[tag] for tag in tags if tag in ranks), default=-1))
    fits = cache(lambda *declared: not incompatibilities(DeclaredWheel(*declared), platform))
    wheels = [file for file in files if best_rank(file.tags) >= 0 and fits(file.tags, file.requires_python, file.cpu)]
    wheels.sort(key=lambda file: best_rank(file.tags))
    return sorted(wheels, key=lambda file: file.version, reverse=True)


def fitting_sdists(files: Iterable[IndexFile], platform: Platform) -> list[IndexFile]:
    """Return the sdists whose Requires-Python allows a platform's Python, newest first."""
    python, release = platform.python, platform.python_release
    sdists = [file for file in files if not file.is_wheel and python.satisfies(file.requires_python, release)]
    return sorted(sdists, key=lambda file: file.version, reverse=True)
