"""Measuring the cache, and deleting from it. Only what sitewheels made is counted or deleted."""

import os
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sitewheels.util.cache import Cache
from sitewheels.util.cache_kinds import PRUNABLE_KINDS, SOURCES, WORK, CacheKind
from sitewheels.util.cache_ownership import MARK, TOOL_FILES, mark_directory, owns_entry, receipt
from sitewheels.util.errors import BadInput, nearest
from sitewheels.util.files import key_of, write_text
from sitewheels.util.manifest import COMPLETE

DAY_SECONDS = 24 * 3600
KINDS_BY_NAME = {kind.name: kind for kind in PRUNABLE_KINDS}


@dataclass
class Pruned:
    deleted: int = 0
    in_use: int = 0


def existing_kinds(cache: Cache, names: Sequence[str]) -> list[CacheKind]:
    """Return the named kinds, or all if none is named, leaving out those that the cache has no directory for."""
    for name in names:
        if name not in KINDS_BY_NAME:
            raise BadInput(f"the cache has no {name!r}", hint=nearest(name, KINDS_BY_NAME))
    return [kind for kind in PRUNABLE_KINDS if kind.name in (names or KINDS_BY_NAME) and cache.location(kind).is_dir()]


def prune(cache: Cache, kinds: Iterable[CacheKind], unused_days: float) -> Pruned:
    """Delete the entries of these kinds that were not used for that many days, and that no running command uses."""
    pruned = Pruned()
    for kind in PRUNABLE_KINDS:
        # An earlier release's directory is known by its other entries, which may now be deleted.
        if kind.pruned_whole and cache.location(kind).is_dir():
            mark_directory(cache.location(kind))
    for kind in kinds:
        for entry in _entries(cache, kind):
            days = unused_days
            if kind == WORK and not receipt(cache.root, entry).exists():  # an earlier release may be using it
                days = max(days, 1)
            if _unused_seconds(entry) < days * DAY_SECONDS:
                continue
            if _delete_unless_in_use(cache, kind, entry):
                pruned.deleted += 1
            else:
                pruned.in_use += 1
    return pruned


def sizes(cache: Cache, kinds: Iterable[CacheKind]) -> dict[CacheKind, int]:
    """Return the bytes on disk of each kind. A file with several hard links counts once, for the first kind."""
    counted: set[int] = set()
    return {
        kind: sum(_size(part, counted) for entry in _entries(cache, kind) for part in _parts(kind, entry))
        for kind in kinds
    }


def delete_with(cache: Cache, source: Path, derived: Path) -> None:
    """Note that the entry `derived` holds a copy of the entry `source`, so that `drop_older_copies` deletes both."""
    file, line = receipt(cache.root, source), f"{derived.parent.name}/{derived.name}\n"
    with suppress(OSError):
        if line not in file.read_text(encoding="utf-8"):
            with file.open("a", encoding="utf-8") as opened:
                opened.write(line)


def drop_older_copies(cache: Cache, directory: Path, newest: Path) -> None:
    """Delete the entries that hold earlier states of a user's source directory, unless they are in use."""
    history = cache.root / MARK / "directories" / key_of(directory)
    copies = history.read_text(encoding="utf-8").split() if history.exists() else []
    kept = [name for name in copies if name != newest.name and not _drop_copy(cache, newest.with_name(name))]
    if copies != [*kept, newest.name]:
        write_text(history, "\n".join([*kept, newest.name]))


def _drop_copy(cache: Cache, source: Path) -> bool:
    if cache.usage.in_use(source):
        return False
    with suppress(FileNotFoundError):
        for line in receipt(cache.root, source).read_text(encoding="utf-8").splitlines():
            name, _, filename = line.partition("/")
            if name in KINDS_BY_NAME and owns_entry(cache.root, KINDS_BY_NAME[name], cache.root / name / filename):
                _delete_unless_in_use(cache, KINDS_BY_NAME[name], cache.root / name / filename)
    return _delete_unless_in_use(cache, SOURCES, source)


def _entries(cache: Cache, kind: CacheKind) -> list[Path]:
    directory = cache.location(kind)
    if not directory.is_dir():
        return []
    if kind.pruned_whole:
        return [] if directory.is_symlink() else [directory]  # a link's target may serve other caches
    return [entry for entry in sorted(directory.iterdir()) if owns_entry(cache.root, kind, entry)]


def _parts(kind: CacheKind, entry: Path) -> list[Path]:
    """Return what is ours of an entry. That is all of it, unless it is a directory that another tool fills."""
    return [entry / name for name in sorted(TOOL_FILES[kind])] if kind.pruned_whole else [entry]


def _delete_unless_in_use(cache: Cache, kind: CacheKind, entry: Path) -> bool:
    if cache.usage.in_use(entry):
        return False
    with cache.lock(kind, entry.name):
        # A run notes its use and then looks for the marker, so with the marker hidden one of us sees the other.
        marker, hidden = entry / COMPLETE, entry / f"{COMPLETE}.pruning"
        with suppress(FileNotFoundError, NotADirectoryError):
            marker.rename(hidden)
        if cache.usage.in_use(entry):
            with suppress(FileNotFoundError, NotADirectoryError):
                hidden.rename(marker)
            return False
        for part in _parts(kind, entry):
            cache.discard(part)
        if kind.pruned_whole:
            hidden.unlink(missing_ok=True)
            if set(os.listdir(entry)) <= {MARK}:
                shutil.rmtree(entry)
    return True


def _unused_seconds(entry: Path) -> float:
    times = [0.0]
    with suppress(FileNotFoundError):
        for path in [entry, *entry.iterdir()] if entry.is_dir() else [entry]:
            times.append(path.lstat().st_mtime)
    return max(0, time.time() - max(times))  # the file server's clock may be ahead


def _size(entry: Path, counted_inodes: set[int]) -> int:
    files = (os.path.join(parent, name) for parent, _, names in os.walk(entry) for name in names)
    total = 0
    for file in files if entry.is_dir() and not entry.is_symlink() else [str(entry)]:
        with suppress(FileNotFoundError):
            stat = os.lstat(file)
            if stat.st_ino not in counted_inodes:
                counted_inodes.add(stat.st_ino)
                total += stat.st_blocks * 512
    return total
