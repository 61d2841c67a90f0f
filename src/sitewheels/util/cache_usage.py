"""Which entries of the cache are in use. Each run holds a lock of its own, and notes there what it uses."""

import os
import threading
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

from sitewheels.util.locking import live_claims, locked


class Usage:
    """One run's notes. They end with `close`, or with the run, however that ends."""

    def __init__(self, locks: Path) -> None:
        self._locks = locks
        self._claim: Path | None = None
        self._mutex = threading.Lock()
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)

    def add(self, entry: Path) -> None:
        with self._mutex, suppress(OSError):  # nobody can prune a cache that cannot be written
            if not self._claim:
                self._claim = self._stack.enter_context(locked(self._locks / f"run-{os.urandom(8).hex()}.lock"))
            (self._claim / _note_name(entry)).touch()

    def remove(self, entry: Path) -> None:
        if self._claim:
            with suppress(OSError):
                (self._claim / _note_name(entry)).unlink()

    def in_use(self, entry: Path) -> bool:
        """Return whether any running command, this one included, uses an entry."""
        claims = (claim for lock in self._locks.glob("run-*.lock") for claim in live_claims(lock))
        return any((claim / _note_name(entry)).exists() for claim in claims)

    def close(self) -> None:
        with self._mutex:
            self._stack.close()
            self._claim = None


def _note_name(entry: Path) -> str:
    return f"{entry.parent.name}-{entry.name}"[-200:]
