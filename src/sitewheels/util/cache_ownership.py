"""Telling what sitewheels made from a user's own files, since the cache may be set to a directory that has both.

The directory MARK in the cache's root holds a receipt for each thing that was made. What has no receipt, because an
earlier release made it or a purge took the receipt, is recognised by its name and content together.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from sitewheels.util.cache_kinds import (
    APPTAINER,
    BUILDS,
    CARGO,
    CONDA,
    FACTS,
    IMAGES,
    LOGS,
    PREFIXES,
    PREPARED,
    WORK,
    CacheKind,
)
from sitewheels.util.manifest import COMPLETE, lacks_manifest

MARK = ".sitewheels"

# What each tool keeps in the directory that the cache gives it. Anything else there is not ours to delete.
TOOL_FILES = {
    CARGO: {"registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache", COMPLETE},
    CONDA: {"packages", "repodata", "solutions", "apptainer"},
    APPTAINER: {"cache"},
}

_HASHED_NAME = re.compile(r"((.+[-@])?[0-9a-f]{16}(-rust[\d.]+)?|mimalloc-[\d.]+)(-[0-9a-f]{8})?")
_PREFIX_NAME = re.compile(r".+-[0-9a-f]{8}")
_LOG_NAME = re.compile(r"\d{8}-\d{6}-.+-[a-z0-9_]{8}\.log")
_FACTS_NAME = re.compile(r"[0-9a-f]{16}(\.json|-[0-9a-f]{8})")


def receipt(root: Path, entry: Path) -> Path:
    """Return the path of the file which says that sitewheels made an entry."""
    return root / MARK / entry.parent.name / entry.name


def mark_directory(directory: Path) -> None:
    """Mark a directory that another tool fills as ours. The mark is a directory, since purges delete old files."""
    with suppress(OSError):  # it is marked already, or read-only
        (directory / MARK).mkdir(parents=True)


def owns_entry(root: Path, kind: CacheKind, entry: Path) -> bool:
    """Return whether sitewheels made this file or directory in a kind's directory."""
    if entry.is_symlink():
        return False
    if receipt(root, entry).exists():
        return True
    if kind == LOGS:
        return bool(_LOG_NAME.fullmatch(entry.name)) and _starts_with_a_command(entry)
    if kind == FACTS:
        return bool(_FACTS_NAME.fullmatch(entry.name)) and entry.is_file()
    if kind == WORK:
        return os.path.exists(entry / "sitewheels_probe")
    if kind == PREFIXES:
        return bool(_PREFIX_NAME.fullmatch(entry.name)) and all(
            os.path.exists(entry / name) for name in (COMPLETE, "conda-meta")
        )
    evidence = "rustc-wrapper" if kind == BUILDS else COMPLETE
    return bool(_HASHED_NAME.fullmatch(entry.name)) and os.path.exists(entry / evidence)


def owns_directory(root: Path, kind: CacheKind) -> bool:
    """Return whether the directory with a tool's name, such as `cargo`, is the cache's, or is still free."""
    directory = root / kind.name
    if not os.path.lexists(directory) or (directory / MARK).exists():
        return True
    names = set(os.listdir(directory)) if directory.is_dir() else {kind.name}
    if not names or not names <= TOOL_FILES[kind]:
        return not names
    if kind == CONDA:
        return "solutions" in names
    # A user's own CARGO_HOME or APPTAINER_CACHEDIR looks the same, so an earlier release must have needed it.
    made_with_it = PREPARED if kind == CARGO else IMAGES
    return any(map(lacks_manifest, (root / made_with_it.name).glob("*")))


def _starts_with_a_command(log: Path) -> bool:
    try:
        with log.open("rb") as file:
            return file.read(2) in (b"", b"$ ")
    except (IsADirectoryError, FileNotFoundError, PermissionError):
        return False
