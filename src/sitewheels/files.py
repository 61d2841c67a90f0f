"""Hashing, and writing files so that a reader never meets half of one."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def key_of(*parts: object) -> str:
    """A short, stable name for some JSON-like values."""
    return sha256_of_text(json.dumps(parts, sort_keys=True, default=str))[:16]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name beside `path` to write to; it becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, default=str) + "\n")


def shipped(folder: str) -> Path:
    """Our own `recipes` or `containers`: inside the package when installed, at the top of a checkout otherwise."""
    package = Path(__file__).parent
    installed = package / "data" / folder
    return installed if installed.is_dir() else package.parents[1] / folder


@cache
def code_key(*names: str) -> str:
    """Changes with these files and folders of ours, so that an upgrade is never served an older release's work."""
    paths = [Path(__file__).parent / name for name in names]
    files = [file for path in paths for file in [path, *sorted(path.rglob("*"))] if file.is_file()]
    return key_of([sha256_of(file) for file in files if file.suffix != ".pyc"])
