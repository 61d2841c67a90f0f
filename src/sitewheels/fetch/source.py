"""Turning a requirement, an sdist or a directory into a source tree in the cache whose hash is known."""

import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.config.recipe import Recipe, find_recipe
from sitewheels.fetch.index import BAD_DOWNLOAD_HINT, IndexFile, cached_files, list_files, obtain
from sitewheels.fetch.project import Project, read_project
from sitewheels.platform.python import PythonVersion
from sitewheels.util import ui
from sitewheels.util.archives import unpack_sdist
from sitewheels.util.cache_kinds import PINS, SOURCES
from sitewheels.util.cache_pruning import drop_older_copies
from sitewheels.util.errors import BadInput, BuildFailed
from sitewheels.util.files import key_of, sha256_of, sha256_of_text, write_text
from sitewheels.wheel.record import record_path

LEFT_OUT_ANYWHERE = {".git", ".hg", ".nox", ".tox", "__pycache__"}
LEFT_OUT_AT_TOP = {"build", "dist", "target", "wheelhouse"}
NOT_SOURCE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", "wheelhouse.json")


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
        with suppress(OSError):  # a pin that is in use must not look old to a purge
            os.utime(first_seen)
    else:
        source = _from_unverified_download(context, file)
        write_text(first_seen, f"{source.sha256}\n")
        ui.note(f"no recipe lists {file.project} {file.version}: its sha256 is kept, and checked from now on")
        return source
    return _from_archive(context, archive, file.uploaded)


def _from_unverified_download(context: Context, file: IndexFile) -> Source:
    """Download and unpack an sdist of which no hash is known. If it does not open, nothing of it is kept."""
    archive = obtain(context, file)
    try:
        entry, sha256 = _unpacked(context, archive)
    except BadInput as error:
        if not file.path:
            context.cache.discard(archive.parent)
        raise BuildFailed(
            f"the download {file.filename} does not open", why=str(error), hint=BAD_DOWNLOAD_HINT
        ) from error
    return _describe(context, entry, archive.name, sha256, file.uploaded)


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
        raise context.cache.missing(f"the source of {name}{f'=={exact[0]}' if exact else wanted}")
    if not files:
        raise BadInput(f"the index has no project called {name}", hint="Check its spelling, and `pip config list`.")
    known = ", ".join(str(version) for version in sorted(sdists) if not version.is_prerelease)
    raise BadInput(f"the index has no source for {request}", hint=f"Releases with a source: {known or 'none'}.")


def _from_archive(context: Context, archive: Path, released: str = "") -> Source:
    entry, sha256 = _unpacked(context, archive)
    return _describe(context, entry, archive.name, sha256, released)


def _unpacked(context: Context, archive: Path) -> tuple[Path, str]:
    """Return the cache entry that holds an sdist's tree, and the sdist's sha256."""

    def unpack(entry: Path) -> None:
        unpack_sdist(archive, entry / "archive").rename(entry / "tree")

    sha256 = sha256_of(archive)
    return context.cache.entry(SOURCES, sha256[:16], unpack), sha256


def _from_directory(context: Context, directory: Path) -> Source:
    read_project(directory, str(directory))  # before hashing what may be a whole home directory
    files = _source_files(directory, context.cache.root)
    listing = [f"{name}\0{sha256_of(directory / name)}\0{os.access(directory / name, os.X_OK)}" for name in files]
    sha256 = sha256_of_text("\n".join(listing))

    modes = {name: _mode_of_copy(directory, name) for name in files}

    def copy(entry: Path) -> None:
        for name, mode in modes.items():
            (entry / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            (entry / "tree" / name).touch(0o600)  # private from the start
            shutil.copyfile(directory / name, entry / "tree" / name)
            (entry / "tree" / name).chmod(mode)

    entry = context.cache.entry(SOURCES, key_of(sha256, list(modes.values())), copy)
    source = _describe(context, entry, directory.name, sha256, "")
    if not (context.offline and source.project.manifest):  # there, an older copy's crates could not be fetched again
        drop_older_copies(context.cache, directory, entry)
    return source


def _mode_of_copy(top: Path, name: Path) -> int:
    """Return the mode for a file's copy: private if the file, or a directory that it is in, is closed to others."""
    mode = 0o755 if os.access(top / name, os.X_OK) else 0o644
    reachable = all((top / parent).stat().st_mode & stat.S_IXOTH for parent in name.parents[:-1])
    return mode if reachable and (top / name).stat().st_mode & stat.S_IROTH else mode & 0o700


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
        paths = {Path(parent, name) for name in names}
        files += [path.relative_to(top) for path in paths - _own_output(paths) if path.is_file()]
    return sorted(files)


def _own_output(files: set[Path]) -> set[Path]:
    """Return the wheels that an earlier `--out` put among these files, and their records."""
    wheels = {file for file in files if file.suffix == ".whl" and record_path(file) in files}
    return wheels | set(map(record_path, wheels))


def _describe(context: Context, entry: Path, origin: str, sha256: str, released: str) -> Source:
    project = read_project(entry / "tree", origin)
    return Source(entry / "tree", origin, sha256, released, project, find_recipe(context.site, project.name))
