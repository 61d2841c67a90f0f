"""Putting wheels into the tree, and making all that follows from their records."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from email.parser import BytesParser
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sitewheels.errors import BadInput
from sitewheels.files import sha256_of
from sitewheels.publish import pages
from sitewheels.publish.change import Change
from sitewheels.publish.entries import Entry, event, list_file, parsed_name
from sitewheels.publish.layout import FORMAT, House
from sitewheels.publish.ranking import glibc_of, with_aliases
from sitewheels.publish.settings import write_settings
from sitewheels.wheels import read_metadata_bytes


def describe(wheel: Path, folder: str, sha256: str) -> tuple[Entry, bytes]:
    """A wheel's entry as far as the file itself tells, and its METADATA."""
    named, metadata = parsed_name(wheel.name), read_metadata_bytes(wheel)
    headers = BytesParser().parsebytes(metadata, headersonly=True)
    text = {
        key.lower(): " ".join(value.encode(errors="surrogateescape").decode(errors="replace").split())
        for key, value in headers.raw_items()
    }
    floors = [minor for tag in named.tags if (minor := glibc_of(tag.platform))]
    entry = Entry(
        named.name, str(named.version), folder, wheel.name, sha256, wheel.stat().st_size,
        metadata_sha256=hashlib.sha256(metadata).hexdigest(), requires_python=text.get("requires-python", ""),
        summary=text.get("summary", "")[:300], glibc=f"2.{min(floors)}" if floors else "",
    )  # fmt: skip
    return entry, metadata


def check_identity(entry: Entry, metadata: bytes) -> None:
    headers = BytesParser().parsebytes(metadata, headersonly=True)
    name, version = str(headers["Name"]), str(headers["Version"])
    try:
        agree = (canonicalize_name(name), Version(version)) == (entry.name, entry.release)
    except InvalidVersion:
        agree = False
    if not agree:
        why = f"its METADATA says {name} {version}, so pip and uv would reject it"
        raise BadInput(f"{entry.filename} is misnamed", why=why, cure="Give it its own name back, or build it again.")


def enter(change: Change, house: House, entry: Entry, metadata: bytes, record: dict[str, Any]) -> None:
    """Once its record is in place a wheel counts as published: whoever comes next finishes the rest."""
    change.write(house.root / f"{entry.stored()}.metadata", metadata)
    pages.write_evidence(change, house, entry, record)
    change.write_json(house.root / entry.record, {**record, "publication": vars(entry)})


def adopt(change: Change, house: House, folder: str, filename: str) -> Entry:
    wheel = house.root / folder / filename
    entry, metadata = describe(wheel, folder, sha256_of(wheel))
    entry = replace(entry, adopted=True, history=(event("adopted"),))
    stored = house.root / entry.stored()
    if stored.exists() and not same_bytes(stored, wheel):
        stored.rename(_displaced(stored, stored))
    change.link(wheel, stored, or_symlink=True)
    enter(change, house, entry, metadata, {"format": FORMAT, "sha256": entry.sha256})
    return entry


def amend(change: Change, house: House, entry: Entry) -> None:
    path = house.root / entry.record
    record = json.loads(change.read(path) or b"null") or {"format": FORMAT, "sha256": entry.sha256}
    change.write_json(path, {**record, "publication": {**record.get("publication", {}), **vars(entry)}})


def settle(
    change: Change, house: House, project: str, entries: Iterable[Entry], releases: Collection[Version]
) -> list[Entry]:
    """Bring a project's files and pages into line with `entries`, of which only `releases` may have changed."""
    families: dict[Version, list[Entry]] = {}
    for entry in entries:
        families.setdefault(entry.release, []).append(entry)
    for release in releases:
        before = families[release]
        families[release] = with_aliases(before)
        for entry in families[release]:
            if entry not in before:
                amend(change, house, entry)
            _place(change, house, entry)
    settled = [each for release in sorted(families) for each in sorted(families[release], key=lambda one: one.path)]
    pages.write_project(change, house, project, settled)
    change.write_json(list_file(house, project), {"format": FORMAT, "wheels": [vars(each) for each in settled]})
    return settled


def write_shared(change: Change, house: House, location: Path | None = None) -> None:
    """The few files that belong to no project. The tree may have moved, or gained a folder."""
    location = location or (house.root if house.moved else house.location)
    write_settings(change, house, location)
    pages.write_catalogue(change, house, location)
    description = {**house.description, "format": FORMAT, "location": str(location), "folders": house.folders}
    change.write_json(house.description_file, description)


def _place(change: Change, house: House, entry: Entry) -> None:
    stored = house.root / entry.stored()
    metadata = change.read(stored.with_name(f"{stored.name}.metadata")) if entry.aliases else None
    for alias in entry.aliases:
        change.link(stored, house.root / entry.stored(alias), or_symlink=entry.adopted)
        if metadata:
            change.write(house.root / f"{entry.stored(alias)}.metadata", metadata)
    for name in entry.names:
        kept, offered = house.root / entry.stored(name), house.root / entry.offered(name)
        if not entry.yanked:
            change.link(stored, offered, or_symlink=entry.adopted and name != entry.filename)
            continue
        if kept.is_symlink():
            change.copy(kept, kept)
        if offered.exists() and not (stored.exists() and same_bytes(stored, offered)):
            change.copy(offered, _displaced(offered, kept))
        change.remove(offered)


def same_bytes(one: Path, other: Path) -> bool:
    return one.samefile(other) or sha256_of(one) == sha256_of(other)


def _displaced(file: Path, beside: Path) -> Path:
    """Where to keep bytes that someone put under a published name."""
    return beside.with_name(f"{sha256_of(file)}.displaced")
