"""The cache: everything that can be fetched or made again, named by its content and shared between runs."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sitewheels.util import ui
from sitewheels.util.cache_kinds import LOCKS, LOGS, WORK, CacheKind
from sitewheels.util.files import code_key
from sitewheels.util.locking import locked

COMPLETE = ".complete"


@dataclass(frozen=True)
class Cache:
    root: Path

    def directory(self, kind: CacheKind) -> Path:
        """Return the directory that holds the entries of a kind. It may not exist yet."""
        return self.root / kind.name

    def path(self, kind: CacheKind, name: str) -> Path:
        """Return where an entry is or will be. The path includes the hash of the code that makes it."""
        return self.directory(kind) / f"{name}{_code_suffix(kind)}"

    def find(self, kind: CacheKind, name: str) -> Path | None:
        """Return the entry if it is complete, and note on its marker that it was used now."""
        entry = self.path(kind, name)
        if not (entry / COMPLETE).exists():
            return None
        with suppress(OSError):
            (entry / COMPLETE).touch()
        return entry

    def names(self, kind: CacheKind, pattern: str) -> list[str]:
        """Return the names of the complete entries that match a glob pattern and were made by the current code."""
        suffix = _code_suffix(kind)
        markers = self.directory(kind).glob(f"{pattern}{suffix}/{COMPLETE}")
        return sorted(marker.parent.name.removesuffix(suffix) for marker in markers)

    def entry(self, kind: CacheKind, name: str, make: Callable[[Path], object]) -> Path:
        """Return an entry, first calling `make` on its empty directory unless an earlier run completed it.

        The entry is made in place and not renamed into place, because conda prefixes cannot move.
        """
        if found := self.find(kind, name):
            return found
        entry = self.path(kind, name)
        with self.lock(kind, entry.name):
            if not self.find(kind, name):
                shutil.rmtree(entry, ignore_errors=True)
                entry.mkdir(parents=True)
                try:
                    make(entry)
                    (entry / COMPLETE).touch()
                except BaseException:
                    shutil.rmtree(entry, ignore_errors=True)
                    raise
        return entry

    def lock(self, kind: CacheKind, filename: str) -> AbstractContextManager[Path]:
        """Lock the entry with this file name against other runs."""
        return locked(
            self.directory(LOCKS) / f"{kind.name}-{filename}.lock",
            lambda: ui.note(f"waiting for another run's {kind.name}/{filename}"),
        )

    @contextmanager
    def scratch(self, label: str) -> Iterator[Path]:
        """Yield a temporary directory that compute nodes can see, which the login node's /tmp is not."""
        directory = Path(tempfile.mkdtemp(prefix=f"{_safe_name(label)}-", dir=self._created(WORK)))
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)

    def new_log(self, label: str) -> Path:
        """Create an empty log file with a unique name."""
        prefix = f"{time.strftime('%Y%m%d-%H%M%S')}-{_safe_name(label)}-"
        with tempfile.NamedTemporaryFile(prefix=prefix, suffix=".log", dir=self._created(LOGS), delete=False) as file:
            return Path(file.name)

    def _created(self, kind: CacheKind) -> Path:
        self.directory(kind).mkdir(parents=True, exist_ok=True)
        return self.directory(kind)


def _code_suffix(kind: CacheKind) -> str:
    return f"-{code_key(*kind.code)[:8]}" if kind.code else ""


def _safe_name(label: str) -> str:
    return "".join(letter if letter.isalnum() or letter == "." else "-" for letter in label)[:60]
