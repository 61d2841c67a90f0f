"""Telling what sitewheels made from a user's own files, since the cache may be set to a directory that has both.

The directory MARK in the cache's root holds a receipt for each thing that was made. What has no receipt, because an
earlier release made it or a purge took the receipt, is recognised by its name and content together.
"""

import os
import re
from pathlib import Path

from sitewheels.util.cache_kinds import APPTAINER, BUILDS, CARGO, CONDA, FACTS, IMAGES, LOGS, PREPARED, WORK, CacheKind
from sitewheels.util.manifest import COMPLETE, lacks_manifest

MARK = ".sitewheels"

_HASHED_NAME = re.compile(r"(.+[-@])?[0-9a-f]{16}(-rust[\d.]+)?(-[0-9a-f]{8})?|.+-[0-9a-f]{8}|mimalloc-[\d.]+")
_LOG_NAME = re.compile(r"\d{8}-\d{6}-.+-[a-z0-9_]{8}\.log")
_FACTS_NAME = re.compile(r"[0-9a-f]{16}(\.json|-[0-9a-f]{8})")
_CARGO_NAMES = {"registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache", COMPLETE}
_CONDA_NAMES = {"packages", "repodata", "solutions", "apptainer"}


def receipt(root: Path, entry: Path) -> Path:
    """Return the path of the file which says that sitewheels made an entry."""
    return root / MARK / entry.parent.name / entry.name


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
    evidence = "rustc-wrapper" if kind == BUILDS else COMPLETE
    return bool(_HASHED_NAME.fullmatch(entry.name)) and os.path.exists(entry / evidence)


def owns_directory(root: Path, kind: CacheKind) -> bool:
    """Return whether the directory with a tool's name, such as `cargo`, is the cache's, or is still free."""
    directory = root / kind.name
    if not os.path.lexists(directory) or (directory / MARK).exists():
        return True
    names = set(os.listdir(directory)) if directory.is_dir() else {kind.name}
    if kind == CONDA:
        return names <= _CONDA_NAMES
    # A user's own CARGO_HOME or APPTAINER_CACHEDIR looks the same, so an earlier release must have needed it.
    expected, made_with = (_CARGO_NAMES, PREPARED) if kind == CARGO else ({"cache"}, IMAGES)
    assert kind in (CARGO, APPTAINER)
    return not names or (names <= expected and any(map(lacks_manifest, (root / made_with.name).glob("*"))))


def _starts_with_a_command(log: Path) -> bool:
    try:
        with log.open("rb") as file:
            return file.read(2) in (b"", b"$ ")
    except (IsADirectoryError, FileNotFoundError, PermissionError):
        return False
