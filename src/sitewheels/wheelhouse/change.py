"""Changing a wheelhouse: every file is written to a staging directory first, and then renamed into place in order.

So a full disk stops a change before readers see any of it, and a reader never sees half a file.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

FILE_MODE = 0o664
DIRECTORY_MODE = 0o2775


class Change:
    def __init__(self, root: Path, staging: Path | None) -> None:
        """With no `staging` directory nothing is written, and `touched` lists what would be."""
        self.root = root
        self.touched: list[Path] = []
        self.durable = True
        self._staging = staging
        self._group = root.stat().st_gid if staging else -1
        self._unwritten: dict[Path, bytes] = {}  # what a dry run would have written
        self._staged: dict[Path, Path | None] = {}
        self._count = 0

    @property
    def is_dry_run(self) -> bool:
        return not self._staging

    def read(self, path: Path) -> bytes | None:
        """Return a file's content as it will be after the commit, or None if it does not exist."""
        try:
            return self._unwritten.get(path) or self.readable(path).read_bytes()
        except FileNotFoundError:
            return None

    def readable(self, path: Path) -> Path:
        """Return where a file can be read before the commit."""
        return self._staged.get(path) or path

    def exists(self, path: Path) -> bool:
        """Return whether a file will exist after the commit."""
        return bool(self._staged[path]) if path in self._staged else path.exists()

    def write(self, path: Path, content: str | bytes) -> None:
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        if self.read(path) == data:
            return
        if staged := self._stage(path):
            staged.write_bytes(data)
            self._finish(staged)
        else:
            self._unwritten[path] = data

    def write_json(self, path: Path, value: object) -> None:
        self.write(path, json.dumps(value, separators=(",", ":")) + "\n")

    def append_once(self, path: Path, head: str, line: str) -> None:
        """Append a line to a file unless it has it. A new file starts with `head`."""
        text = self.read(path) or head.encode()
        if line.encode() not in text:
            self.write(path, text + line.encode())

    def copy(self, source: Path, path: Path) -> Path:
        """Stage a copy of a file, and return where that can be read before the commit."""
        if not (staged := self._stage(path)):
            return source
        shutil.copyfile(source, staged)
        self._finish(staged)
        return staged

    def link(self, source: Path, path: Path, *, or_symlink: bool = False) -> None:
        """Stage a hard link to `source`, unless `path` exists. Where hard links are refused, copy or make a symlink."""
        if path in self._staged or path.exists() or not (staged := self._stage(path)):
            return
        origin = self._staged.get(source) or source
        # A staged symlink does not lead anywhere yet, as it is relative to its final place.
        origin = (source.parent / origin.readlink() if origin.is_symlink() else origin).absolute()
        try:
            os.link(origin.resolve(), staged)
        except OSError:
            if or_symlink:
                staged.symlink_to(os.path.relpath(os.path.normpath(origin), path.parent))
            else:
                shutil.copyfile(origin, staged)
                self._finish(staged)

    def remove(self, path: Path) -> None:
        if os.path.lexists(path) and self._stage(path):
            self._staged[path] = None

    def discard(self) -> None:
        """Forget what was staged. The files go with the staging directory."""
        self._staged.clear()

    def commit(self) -> None:
        """Move everything that was staged into place."""
        for path, staged in self._staged.items():
            if staged:
                self.make_directory(path.parent)
                staged.replace(path)
            else:
                # Not unlink: a rename into the claim fails if the lock was lost.
                path.replace(gone := self._fresh_name())
                gone.unlink()
        self._staged.clear()

    def make_directory(self, directory: Path) -> None:
        if directory.is_dir():
            return
        self.make_directory(directory.parent)
        (staged := self._fresh_name()).mkdir()
        self._share(staged, DIRECTORY_MODE)
        staged.rename(directory)

    def _stage(self, path: Path) -> Path | None:
        if not self._staging:
            self.touched.append(path)
            return None
        self._staged[path] = staged = self._fresh_name()
        return staged

    def _fresh_name(self) -> Path:
        assert self._staging
        self._count += 1
        return self._staging / str(self._count)

    def _finish(self, staged: Path) -> None:
        self._share(staged, FILE_MODE)
        if self.durable:
            with staged.open("rb") as file:
                os.fsync(file.fileno())

    def _share(self, path: Path, mode: int) -> None:
        with suppress(OSError):  # we may not be in that group
            os.chown(path, -1, self._group)
        path.chmod(mode)
