"""Everything that can be fetched or made again, by content, shared between runs."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sitewheels import ui
from sitewheels.locking import locked

COMPLETE = ".complete"


@dataclass(frozen=True)
class Cache:
    root: Path

    def find(self, kind: str, name: str) -> Path | None:
        """The finished entry, if there is one. Its marker's time says when it was last used."""
        folder = self.root / kind / name
        if not (folder / COMPLETE).exists():
            return None
        with suppress(OSError):
            (folder / COMPLETE).touch()
        return folder

    def entry(self, kind: str, name: str, make: Callable[[Path], object]) -> Path:
        """The folder that `make` filled, now or in an earlier run. Made in place, as conda prefixes cannot move."""
        if found := self.find(kind, name):
            return found
        folder = self.root / kind / name
        with self.lock(kind, name):
            if not self.find(kind, name):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                try:
                    make(folder)
                    (folder / COMPLETE).touch()
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
        return folder

    def lock(self, kind: str, name: str) -> AbstractContextManager[Path]:
        return locked(
            self.root / "locks" / f"{kind}-{name}.lock", lambda: ui.note(f"waiting for another run's {kind}/{name}")
        )

    @contextmanager
    def scratch(self, label: str) -> Iterator[Path]:
        """A throwaway folder that compute nodes can see too, unlike the login node's temporary folder."""
        folder = Path(tempfile.mkdtemp(prefix=f"{_plain(label)}-", dir=self._folder("work")))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def new_log(self, label: str) -> Path:
        prefix = f"{time.strftime('%Y%m%d-%H%M%S')}-{_plain(label)}-"
        with tempfile.NamedTemporaryFile(prefix=prefix, suffix=".log", dir=self._folder("logs"), delete=False) as file:
            return Path(file.name)

    def _folder(self, name: str) -> Path:
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return self.root / name


def _plain(label: str) -> str:
    return "".join(letter if letter.isalnum() or letter == "." else "-" for letter in label)[:60]
