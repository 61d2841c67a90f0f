"""Turning a requirement, an sdist or a directory into a source tree in the cache whose hash is known."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.config.recipe import Recipe, find_recipe
from sitewheels.fetch.index import IndexFile, cached_files, list_files, obtain
from sitewheels.fetch.project import Project, read_project
from sitewheels.platform.python import PythonVersion
from sitewheels.util import ui
from sitewheels.util.archives import unpack_sdist
from sitewheels.util.cache_kinds import PINS, SOURCES
from sitewheels.util.errors import BadInput, missing_offline
from sitewheels.util.files import sha256_of, sha256_of_text, write_text

LEFT_OUT_ANYWHERE = {".git", ".hg", ".nox", ".tox", "__pycache__"}
LEFT_OUT_AT_TOP = {"build", "dist", "target", "wheelhouse"}
NOT_SOURCE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")


@dataclass(frozen=True)
class Source:
    root: Path  # in the cache, as released: never write here
    origin: str
    sha256: str
    released: str  # a date, if the index gave one
    project: Project
    recipe: Recipe

    def __str__(self) -> str:
        return f"{self.project.name} {self.project.version or ''}".strip()


def fetch_source(context: Context, request: Requirement | Path, pythons: Sequence[PythonVersion] = ()) -> Source:
    """Fetch the source for a requirement or path. Of several releases, one that allows `pythons` is preferred."""
    if isinstance(request, Requirement):
        return source_from_index(context, _choose(context, request, pythons))
    if request.is_dir():
        return _from_directory(context, request.resolve())
    source = _from_archive(context, request)
    if source.project.version and source.recipe.sha256_for(source.project.version) not in ("", source.sha256):
        ui.warn(f"{request.name} differs from the published {source}; building it as it is")
    return source


def source_from_index(context: Context, file: IndexFile) -> Source:
    """Download and unpack an sdist. Its hash must be the recipe's, or else the one that was first seen."""
    listed = find_recipe(context.site, file.project).sha256_for(file.version)
    first_seen = context.cache.directory(PINS) / f"{file.project}-{file.version}.sha256"
    if listed:
        archive = obtain(context, file, listed, "the recipe")
    elif first_seen.exists():
        archive = obtain(context, file, first_seen.read_text().strip(), str(first_seen))
    else:
        archive = obtain(context, file)
        write_text(first_seen, f"{sha256_of(archive)}\n")
        ui.note(f"no recipe lists {file.project} {file.version}: its sha256 is kept, and checked from now on")
    return _from_archive(context, archive, file.uploaded)


def _choose(context: Context, request: Requirement, pythons: Sequence[PythonVersion]) -> IndexFile:
    name, wanted = canonicalize_name(request.name), request.specifier
    recipe = find_recipe(context.site, name)
    exact = [Version(each.version) for each in wanted if each.operator == "==" and "*" not in each.version]
    if not exact and recipe.default and wanted.contains(recipe.default):
        exact = [Version(recipe.default)]
    for file in cached_files(context, name):
        if not file.is_wheel and file.version in exact and recipe.sha256_for(file.version) in ("", file.sha256):
            return file
    files = list_files(context, name)
    sdists = {file.version: file for file in files if not file.is_wheel}
    if exact:
        matching = [version for version in sdists if version in exact]
    else:
        matching = list(wanted.filter(version for version, file in sdists.items() if not file.yanked))
    if matching:
        suitable = [
            version for version in matching if all(each.satisfies(sdists[version].requires_python) for each in pythons)
        ]
        return sdists[max(suitable or matching)]
    if context.offline:
        raise missing_offline(f"the source of {name}{f'=={exact[0]}' if exact else wanted}")
    if not files:
        raise BadInput(f"the index has no project called {name}", hint="Check its spelling, and `pip config list`.")
    known = ", ".join(str(version) for version in sorted(sdists) if not version.is_prerelease)
    raise BadInput(f"the index has no source for {request}", hint=f"Releases with a source: {known or 'none'}.")


def _from_archive(context: Context, archive: Path, released: str = "") -> Source:
    def unpack(entry: Path) -> None:
        unpack_sdist(archive, entry / "archive").rename(entry / "tree")

    sha256 = sha256_of(archive)
    return _describe(context, context.cache.entry(SOURCES, sha256[:16], unpack), archive.name, sha256, released)


def _from_directory(context: Context, directory: Path) -> Source:
    read_project(directory, str(directory))  # before hashing what may be a whole home directory
    files = _source_files(directory, context.cache.root)
    listing = [f"{name}\0{sha256_of(directory / name)}\0{os.access(directory / name, os.X_OK)}" for name in files]
    sha256 = sha256_of_text("\n".join(listing))

    def copy(entry: Path) -> None:
        for name in files:
            (entry / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(directory / name, entry / "tree" / name)
            (entry / "tree" / name).chmod(0o755 if os.access(directory / name, os.X_OK) else 0o644)

    return _describe(context, context.cache.entry(SOURCES, sha256[:16], copy), directory.name, sha256, "")


def _source_files(top: Path, cache: Path) -> list[Path]:
    def is_source(directory: Path) -> bool:
        if (
            directory == cache
            or directory.name in LEFT_OUT_ANYWHERE
            or directory in (top / name for name in LEFT_OUT_AT_TOP)
        ):
            return False
        loops = directory.is_symlink() and directory.resolve() in directory.parents
        return not loops and not any((directory / marker).exists() for marker in NOT_SOURCE_MARKERS)

    files = []
    for parent, directories, names in os.walk(top, followlinks=True):
        directories[:] = [name for name in directories if is_source(Path(parent, name))]
        files += [Path(parent, name).relative_to(top) for name in names if Path(parent, name).is_file()]
    return sorted(files)


def _describe(context: Context, entry: Path, origin: str, sha256: str, released: str) -> Source:
    project = read_project(entry / "tree", origin)
    return Source(entry / "tree", origin, sha256, released, project, find_recipe(context.site, project.name))
