"""What the wheelhouse knows of each wheel. The stored record is the truth; a project's list is a quick copy of it."""

import getpass
import os
import time
from dataclasses import dataclass, fields
from email.parser import BytesParser
from functools import lru_cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from sitewheels.errors import BadInput
from sitewheels.publish.layout import FOLDER_LEVELS, PREFERRED, House, damaged, listing, read_document
from sitewheels.wheels import WheelName, parse_name

parsed_name = lru_cache(maxsize=4096)(parse_name)
parsed_version = lru_cache(maxsize=4096)(Version)


@dataclass(frozen=True)
class Entry:
    name: str  # normalised
    version: str
    folder: str
    filename: str
    sha256: str
    size: int = 0
    metadata_sha256: str = ""
    requires_python: str = ""
    summary: str = ""
    glibc: str = ""
    tested: tuple[str, ...] = ()  # the targets where it passed
    adopted: bool = False
    override: str = ""  # the reason, if it went in against the gate
    yanked: str = ""  # the reason, while it is withdrawn
    aliases: tuple[str, ...] = ()  # more names for the same file: see ranking.py
    history: tuple[dict[str, str], ...] = ()

    @property
    def path(self) -> str:
        """Where find-links meets it, unless it is yanked."""
        return f"{self.folder}/{self.filename}"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.filename, *self.aliases)

    @property
    def wheel(self) -> WheelName:
        return parsed_name(self.filename)

    @property
    def release(self) -> Version:
        return parsed_version(self.version)

    def stored(self, name: str = "") -> str:
        """Where the index links to: a path that no yank takes away."""
        return f"files/{self.name}/{self.folder}/{name or self.filename}"

    @property
    def record(self) -> str:
        return f"{self.stored()}.record.json"

    def offered(self, name: str) -> str:
        """A site's own folders gain no names for the wheels that it put there."""
        return (
            f"{PREFERRED}/{self.folder}/{name}" if self.adopted and name != self.filename else f"{self.folder}/{name}"
        )


_FIELDS = {field.name for field in fields(Entry)}


def event(action: str, reason: str = "") -> dict[str, str]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = str(os.getuid())
    return {"action": action, "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "by": user, "reason": reason}


def list_file(house: House, project: str) -> Path:
    return house.root / "projects" / f"{project}.json"


def listed_entries(house: House, project: str) -> list[Entry]:
    path = list_file(house, project)
    if (document := read_document(path)) is None:
        return [recorded_entry(record) for record in record_files(house, project)]
    try:
        return [_entry(each) for each in document["wheels"]]
    except (KeyError, TypeError, AttributeError) as error:
        raise damaged(path, error) from error


def requires(house: House, entry: Entry) -> list[str]:
    try:
        metadata = (house.root / f"{entry.stored()}.metadata").read_bytes()
    except FileNotFoundError:  # `verify` says so
        return []
    headers = BytesParser().parsebytes(metadata, headersonly=True)
    return [str(each) for each in headers.get_all("Requires-Dist", [])]


def flat_wheels(house: House) -> tuple[dict[str, list[str]], list[str]]:
    """The paths in the flat folders: wheels by project, and whatever else is there."""
    wheels: dict[str, list[str]] = {}
    others = []
    for folder in house.folders:
        for filename in listing(house.root / folder):
            try:
                wheels.setdefault(parsed_name(filename).name, []).append(f"{folder}/{filename}")
            except BadInput:
                others.append(f"{folder}/{filename}")
    return wheels, others


def record_files(house: House, project: str) -> list[Path]:
    return sorted((house.root / "files" / project).glob("**/*.whl.record.json"))


def recorded_entry(path: Path) -> Entry:
    try:
        return _entry((read_document(path) or {})["publication"])
    except (KeyError, TypeError, AttributeError) as error:
        raise damaged(path, error) from error


def _entry(document: dict[str, Any]) -> Entry:
    values: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in document.items() if key in _FIELDS
    }
    if values["folder"].rpartition("/")[2] not in FOLDER_LEVELS:
        raise KeyError(values["folder"])
    return Entry(**values)
