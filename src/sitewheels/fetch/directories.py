"""Copying a user's source directory into the cache."""

import os
import re
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.fetch.git import Git, find_git
from sitewheels.fetch.project import read_project
from sitewheels.fetch.urls import HISTORY
from sitewheels.util import ui
from sitewheels.util.cache_kinds import SOURCES
from sitewheels.util.cache_pruning import drop_older_copies
from sitewheels.util.errors import BuildFailed
from sitewheels.util.files import key_of, sha256_of, sha256_of_text
from sitewheels.wheel.record import INPUTS_DIRECTORY, record_path

LEFT_OUT_ANYWHERE = {".git", ".hg", ".nox", ".tox", "__pycache__", INPUTS_DIRECTORY}
LEFT_OUT_AT_TOP = {"build", "dist", "target", "wheelhouse"}
NOT_SOURCE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", "wheelhouse.json")
_VERSION_FROM_GIT = re.compile(
    rb"[-_.]scm\b|\bscm[-_]|\bvcs\b|versioneer|versioningit|dunamai|dynamic[-_]versioning|git[-_]?version|\bpbr\b"
    rb"|git.{1,4}describe"
)


@dataclass(frozen=True)
class Copy:
    entry: Path  # holds tree/, and history/ if the version comes from git
    sha256: str
    subdirectory: str
    commit: str


def copy_directory(context: Context, directory: Path, subdirectory: str = "") -> Copy:
    """Copy a project. If git gives its version, the whole of its clone is copied, with the history."""
    project = read_project(directory, str(directory), subdirectory)  # before hashing what may be a home directory
    root, top, git = directory / subdirectory, directory, None
    if "version" in project.unknown and (clone := _clone_of(context, root)):
        git, top = clone
    files = _source_files(top, context.cache.root)
    listing = [f"{name}\0{sha256_of(top / name)}\0{os.access(top / name, os.X_OK)}" for name in files]
    sha256 = sha256_of_text("\n".join([*listing, git.describe(top)] if git else listing))
    modes = {name: _mode_of_copy(top, name) for name in files}

    def copy(entry: Path) -> None:
        for name, mode in modes.items():
            (entry / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            (entry / "tree" / name).touch(0o600)  # private from the start
            shutil.copyfile(top / name, entry / "tree" / name)
            (entry / "tree" / name).chmod(mode)
        if git:
            git.save_history(top, entry / HISTORY)
            if any(not mode & stat.S_IROTH for mode in modes.values()):  # the history may hold that file too
                (entry / HISTORY).chmod(0o700)

    entry = context.cache.entry(SOURCES, key_of(sha256, list(modes.values())), copy)
    if not (context.offline and project.manifest):  # there, an older copy's crates could not be fetched again
        drop_older_copies(context.cache, root, entry)
    return Copy(entry, sha256, "/".join(root.relative_to(top).parts), git.head(top) if git else "")


def _clone_of(context: Context, root: Path) -> tuple[Git, Path] | None:
    """Return git and the top of the clone that tracks a project, if the project takes its version from there."""
    settings = [root / name for name in ("pyproject.toml", "setup.py", "setup.cfg") if (root / name).is_file()]
    top = next((each for each in (root, *root.parents) if os.path.exists(each / ".git")), None)
    if not top or not any(_VERSION_FROM_GIT.search(file.read_bytes()) for file in settings):
        return None
    git = find_git(context)
    try:
        git.head(top)
    except BuildFailed as error:
        ui.warn(f"{error}\nIts version cannot come from its tags.")
        return None
    return (git, top) if git.answer(root, "ls-files", "--", *(file.name for file in settings)) else None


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
        paths = {Path(parent, name) for name in names if name != ".git"}  # a submodule's link to its repository
        files += [path.relative_to(top) for path in paths - _own_output(paths) if path.is_file()]
    return sorted(files)


def _own_output(files: set[Path]) -> set[Path]:
    """Return the wheels that an earlier `--out` put among these files, and their records."""
    wheels = {file for file in files if file.suffix == ".whl" and record_path(file) in files}
    return wheels | set(map(record_path, wheels))
