"""Putting wheels into the tree, and writing the files that are derived from their records."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from sitewheels.platform.tags import promised_glibc
from sitewheels.util.files import sha256_of
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse import bundle_files, pages
from sitewheels.wheelhouse.change import Change
from sitewheels.wheelhouse.components import write_index
from sitewheels.wheelhouse.entries import Entry, event, list_file
from sitewheels.wheelhouse.layout import FORMAT, PAGES, Wheelhouse
from sitewheels.wheelhouse.ranking import with_aliases
from sitewheels.wheelhouse.settings import write_settings


def describe(wheel: Wheel, directory: str) -> Entry:
    """Return a wheel's entry, with those fields that the file itself gives."""
    metadata = wheel.metadata
    return Entry(
        name=wheel.name.project,
        version=str(wheel.name.version),
        directory=directory,
        filename=wheel.path.name,
        sha256=wheel.sha256,
        size=wheel.path.stat().st_size,
        metadata_sha256=hashlib.sha256(metadata.content).hexdigest(),
        requires_python=metadata.requires_python,
        summary=metadata.summary[:300],
        glibc=str(promised_glibc(wheel.name.platform_tags) or ""),
        modules=wheel.run_modules,
    )


def write_record(change: Change, wheelhouse: Wheelhouse, entry: Entry, metadata: bytes, record: dict[str, Any]) -> None:
    """Stage a wheel's METADATA and record. Once the record is in place, the wheel counts as published."""
    change.write(wheelhouse.root / f"{entry.stored()}.metadata", metadata)
    pages.write_evidence(change, wheelhouse, entry, record)
    change.write_json(wheelhouse.root / entry.record, {**record, "publication": entry.to_document()})


def adopt(change: Change, wheelhouse: Wheelhouse, directory: str, filename: str) -> Entry:
    """Give a record to a wheel that someone else put into a flat directory."""
    wheel = wheelhouse.root / directory / filename
    opened = Wheel.open(wheel)
    entry, metadata = describe(opened, directory), opened.metadata.content
    entry = replace(entry, adopted=True, history=(event("adopted"),))
    stored = wheelhouse.root / entry.stored()
    if stored.exists() and not same_bytes(stored, wheel) and not change.is_dry_run:
        stored.rename(_displaced(stored, stored))
    change.link(wheel, stored, or_symlink=True)
    write_record(change, wheelhouse, entry, metadata, {"format": FORMAT, "sha256": entry.sha256})
    return entry


def recover_withdrawn(change: Change, wheelhouse: Wheelhouse, stored: Path) -> Entry:
    """Give a record to a wheel that is under files/ alone. It was yanked, so it stays yanked and keeps its name."""
    opened = Wheel.open(stored)
    directory = stored.parent.relative_to(wheelhouse.root / "files" / opened.name.project).as_posix()
    reason = "its record was lost"
    entry = replace(describe(opened, directory), yanked=reason, history=(event("yanked", reason),))
    write_record(change, wheelhouse, entry, opened.metadata.content, {"format": FORMAT, "sha256": entry.sha256})
    return entry


def amend(change: Change, wheelhouse: Wheelhouse, entry: Entry) -> None:
    """Stage a change of the `publication` in a wheel's stored record, keeping all other keys."""
    path = wheelhouse.root / entry.record
    record = json.loads(change.read(path) or b"null") or {"format": FORMAT, "sha256": entry.sha256}
    change.write_json(path, {**record, "publication": {**record.get("publication", {}), **entry.to_document()}})


def reindex(
    change: Change, wheelhouse: Wheelhouse, project: str, entries: Iterable[Entry], releases: Collection[Version]
) -> list[Entry]:
    """Bring a project's files and pages into line with `entries`, of which only `releases` may have changed."""
    by_release: dict[Version, list[Entry]] = {}
    for entry in entries:
        by_release.setdefault(entry.release, []).append(entry)
    for release in releases:
        before = by_release[release]
        by_release[release] = with_aliases(before)
        for entry in by_release[release]:
            if entry not in before:
                amend(change, wheelhouse, entry)
            _link_names(change, wheelhouse, entry)
    ordered = [each for release in sorted(by_release) for each in sorted(by_release[release], key=lambda one: one.path)]
    pages.write_project(change, wheelhouse, project, ordered)
    write_index(change, wheelhouse, project, ordered)
    change.write_json(
        list_file(wheelhouse, project), {"format": FORMAT, "wheels": [each.to_document() for each in ordered]}
    )
    return ordered


def write_shared(change: Change, wheelhouse: Wheelhouse, location: Path | None = None) -> None:
    """Write the files that belong to no project, which change when the tree moves or gains a directory."""
    location = location or (wheelhouse.root if wheelhouse.moved else wheelhouse.location)
    write_settings(change, wheelhouse, location)
    pages.write_catalogue(change, wheelhouse, location, bundle_files.published_bundles(wheelhouse))
    if location != wheelhouse.location:
        bundle_files.write_all_files(change, wheelhouse, location)
    description = {
        **wheelhouse.description,
        "format": FORMAT,
        "location": str(location),
        "folders": wheelhouse.directories,
        "pages": PAGES,
    }
    change.write_json(wheelhouse.description_file, description)


def _link_names(change: Change, wheelhouse: Wheelhouse, entry: Entry) -> None:
    stored = wheelhouse.root / entry.stored()
    metadata = change.read(stored.with_name(f"{stored.name}.metadata")) if entry.aliases else None
    for alias in entry.aliases:
        change.link(stored, wheelhouse.root / entry.stored(alias), or_symlink=entry.adopted)
        if metadata:
            change.write(wheelhouse.root / f"{entry.stored(alias)}.metadata", metadata)
    for name in entry.names:
        kept, offered = wheelhouse.root / entry.stored(name), wheelhouse.root / entry.offered(name)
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
    """Return where to keep foreign bytes that were found under a published name."""
    return beside.with_name(f"{sha256_of(file)}.displaced")
