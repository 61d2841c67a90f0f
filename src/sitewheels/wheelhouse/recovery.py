"""Making the index again from the wheels and records. This also adopts wheels that have no record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sitewheels.util import ui
from sitewheels.util.errors import BadInput
from sitewheels.wheel.archive import read_metadata
from sitewheels.wheelhouse import bundle_files, pages, store
from sitewheels.wheelhouse.change import Change
from sitewheels.wheelhouse.entries import Entry, flat_wheels, list_file, record_files, recorded_entry
from sitewheels.wheelhouse.layout import DIRECTORY_LEVELS, Damaged, Wheelhouse, listing, open_wheelhouse, read_document


@dataclass
class Rebuilt:
    adopted: int = 0
    notes: list[str] = field(default_factory=list)


def rebuild_all(change: Change, wheelhouse: Wheelhouse) -> Rebuilt:
    done = Rebuilt()
    wheels, _ = flat_wheels(wheelhouse)
    projects = sorted({*wheels, *listing(wheelhouse.root / "files"), *wheelhouse.projects()})
    # All of this can be made again, and a flush for each file would take hours.
    change.durable = False
    if projects:
        with ui.step(f"index {wheelhouse.root}") as step:
            for count, project in enumerate(projects):
                step.update(f"{count} of {len(projects)} projects")
                rebuild_project(change, wheelhouse, project, wheels.get(project, ()), done)
    change.durable = True
    wheelhouse = open_wheelhouse(wheelhouse.root)
    pages.write_lists(change, wheelhouse)
    bundle_files.write_all_files(change, wheelhouse, wheelhouse.location)
    store.write_shared(change, wheelhouse)
    change.commit()
    return done


def rebuild_project(
    change: Change, wheelhouse: Wheelhouse, project: str, paths: Iterable[str], done: Rebuilt
) -> list[Entry]:
    entries = []
    for file in record_files(wheelhouse, project):
        try:
            entries.append(recorded_entry(file))
        except Damaged:
            file.rename(file.with_name(f"{file.name}.damaged"))
            done.notes.append(f"{file} was damaged; it is kept as *.damaged")
    known = {entry.offered(name) for entry in entries for name in entry.names}
    entries = [entry for entry in entries if restore(change, wheelhouse, entry, done.notes)]
    for path in paths:
        if path not in known:
            try:
                entries.append(store.adopt(change, wheelhouse, *path.rsplit("/", 1)))
                done.adopted += 1
            except (BadInput, FileNotFoundError, IsADirectoryError, PermissionError) as error:
                done.notes.append(f"{path} is left out of the index: {' '.join(str(error).splitlines())}")
    change.commit()
    entries += _withdrawn_without_record(change, wheelhouse, project, entries, done)
    change.commit()
    if entries:
        entries = store.reindex(change, wheelhouse, project, entries, {entry.release for entry in entries})
    else:
        pages.remove_project(change, wheelhouse, project)
    change.commit()
    return entries


def remove_unpublished(
    change: Change, wheelhouse: Wheelhouse, project: str, entries: Iterable[Entry], since: int
) -> None:
    """Remove the wheels that a dead publisher copied but never recorded, which would later be taken for yanked ones.

    `since` is when its change began, as a file's time in nanoseconds.
    """
    for path in _unrecorded_files(wheelhouse, project, entries):
        if path.lstat().st_mtime_ns >= since:
            change.remove(path)


def _unrecorded_files(wheelhouse: Wheelhouse, project: str, entries: Iterable[Entry]) -> list[Path]:
    """Return the wheels under files/ that no entry names."""
    known = {wheelhouse.root / entry.stored(name) for entry in entries for name in entry.names}
    stored = sorted((wheelhouse.root / "files" / project).glob("**/*.whl"))
    return [path for path in stored if path not in known and path.exists() and path.parent.name in DIRECTORY_LEVELS]


def _withdrawn_without_record(
    change: Change, wheelhouse: Wheelhouse, project: str, entries: Sequence[Entry], done: Rebuilt
) -> list[Entry]:
    """Recover the yanked wheels whose records were lost or damaged, so that their names are never used again."""
    recovered: list[Entry] = []
    listed = (change.read(list_file(wheelhouse, project)) or b"").decode(errors="replace")
    for path in _unrecorded_files(wheelhouse, project, entries):
        # A publisher that died leaves a wheel that no record and no list ever named.
        was_published = Path(f"{path}.record.json.damaged").exists() or f'"filename":"{path.name}"' in listed
        if not was_published or any(store.same_bytes(path, wheelhouse.root / each.stored()) for each in recovered):
            continue
        try:
            recovered.append(store.recover_withdrawn(change, wheelhouse, path))
            done.notes.append(f"{recovered[-1].path} had no record, and stays yanked")
        except BadInput as error:
            done.notes.append(f"{path} is left out of the index: {' '.join(str(error).splitlines())}")
    return recovered


def restore(change: Change, wheelhouse: Wheelhouse, entry: Entry, notes: list[str]) -> bool:
    """Restore a wheel's stored copy, METADATA and catalogue data. Return False if the wheel itself is gone."""
    stored, offered = wheelhouse.root / entry.stored(), wheelhouse.root / entry.path
    source = stored if stored.exists() else offered
    if not source.exists():
        notes.append(f"{entry.path} is gone, and is left out of the index; to forget it, delete {entry.record}")
        return False
    change.link(source, stored, or_symlink=entry.adopted and not entry.yanked)
    try:
        change.write(stored.with_name(f"{stored.name}.metadata"), read_metadata(source).content)
    except BadInput as error:
        notes.append(error.what)
    pages.write_evidence(change, wheelhouse, entry, read_document(wheelhouse.root / entry.record) or {})
    return True
