"""Measuring the cache, and deleting from it."""

import os
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sitewheels.util.cache import COMPLETE, Cache
from sitewheels.util.cache_kinds import PRUNABLE_KINDS, WORK, CacheKind
from sitewheels.util.errors import BadInput, nearest

DAY_SECONDS = 24 * 3600


def existing_kinds(cache: Cache, names: Sequence[str]) -> list[CacheKind]:
    """Return the named kinds, or all if none is named, leaving out those that the cache has no directory for."""
    known = [kind.name for kind in PRUNABLE_KINDS]
    for name in names:
        if name not in known:
            raise BadInput(f"the cache has no {name!r}", hint=nearest(name, known))
    return [kind for kind in PRUNABLE_KINDS if kind.name in (names or known) and cache.directory(kind).is_dir()]


def prune(cache: Cache, kinds: Iterable[CacheKind], unused_days: float) -> int:
    """Delete the entries of these kinds that were not used for that many days, and return their number."""
    return sum(_prune_kind(cache, kind, unused_days * DAY_SECONDS) for kind in kinds)


def sizes(cache: Cache, kinds: Iterable[CacheKind]) -> dict[CacheKind, int]:
    """Return the bytes on disk of each kind. A file with several hard links counts once, for the first kind."""
    counted: set[int] = set()
    return {kind: _size(cache.directory(kind), counted) for kind in kinds}


def _prune_kind(cache: Cache, kind: CacheKind, unused_seconds: float) -> int:
    directory = cache.directory(kind)
    entries = [directory] if kind.pruned_whole else list(directory.iterdir())
    if kind == WORK:  # nothing says whether a scratch directory is in use
        unused_seconds = max(unused_seconds, DAY_SECONDS)
    unused = [entry for entry in entries if time.time() - _last_used(entry) >= unused_seconds]
    for entry in unused:
        with cache.lock(kind, entry.name):
            if entry.is_dir():
                (entry / COMPLETE).unlink(missing_ok=True)  # first, so that a partly deleted entry is never used
                shutil.rmtree(entry)
            else:
                entry.unlink(missing_ok=True)
    return len(unused)


def _last_used(entry: Path) -> float:
    paths = [entry, *entry.iterdir()] if entry.is_dir() else [entry]
    return max(path.lstat().st_mtime for path in paths)


def _size(directory: Path, counted_inodes: set[int]) -> int:
    total = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                stat = os.lstat(os.path.join(parent, name))
                if stat.st_ino not in counted_inodes:
                    counted_inodes.add(stat.st_ino)
                    total += stat.st_blocks * 512
    return total
