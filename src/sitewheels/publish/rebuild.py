"""Making the index again from the wheels and records. Adopting a site's wheelhouse is the same thing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sitewheels import ui
from sitewheels.errors import BadInput
from sitewheels.publish import pages, store
from sitewheels.publish.change import Change
from sitewheels.publish.entries import Entry, flat_wheels, record_files, recorded_entry
from sitewheels.publish.layout import Damaged, House, listing, open_house, read_document
from sitewheels.wheels import read_metadata_bytes


@dataclass
class Rebuilt:
    adopted: int = 0
    notes: list[str] = field(default_factory=list)


def rebuild_all(change: Change, house: House) -> Rebuilt:
    done = Rebuilt()
    wheels, _ = flat_wheels(house)
    projects = sorted({*wheels, *listing(house.root / "files"), *house.projects()})
    # All of this can be made again, and a flush for each file would take hours.
    change.durable = False
    if projects:
        with ui.step(f"index {house.root}") as step:
            for count, project in enumerate(projects):
                step.update(f"{count} of {len(projects)} projects")
                rebuild_project(change, house, project, wheels.get(project, ()), done)
    change.durable = True
    house = open_house(house.root)
    pages.write_lists(change, house)
    store.write_shared(change, house)
    change.commit()
    return done


def rebuild_project(change: Change, house: House, project: str, paths: Iterable[str], done: Rebuilt) -> list[Entry]:
    entries = []
    for file in record_files(house, project):
        try:
            entries.append(recorded_entry(file))
        except Damaged:
            file.rename(file.with_name(f"{file.name}.damaged"))
            done.notes.append(f"{file} was damaged; it is kept as *.damaged")
    known = {entry.offered(name) for entry in entries for name in entry.names}
    entries = [entry for entry in entries if restore(change, house, entry, done.notes)]
    for path in paths:
        if path not in known:
            try:
                entries.append(store.adopt(change, house, *path.rsplit("/", 1)))
                done.adopted += 1
            except (BadInput, FileNotFoundError, IsADirectoryError, PermissionError) as error:
                done.notes.append(f"{path} is left out of the index: {' '.join(str(error).splitlines())}")
    change.commit()
    if entries:
        entries = store.settle(change, house, project, entries, {entry.release for entry in entries})
    else:
        pages.remove_project(change, house, project)
    change.commit()
    return entries


def restore(change: Change, house: House, entry: Entry, notes: list[str]) -> bool:
    """Mend what is kept beside a record. False if its wheel is gone."""
    stored, offered = house.root / entry.stored(), house.root / entry.path
    source = stored if stored.exists() else offered
    if not source.exists():
        notes.append(f"{entry.path} is gone, and is left out of the index; to forget it, delete {entry.record}")
        return False
    change.link(source, stored, or_symlink=entry.adopted and not entry.yanked)
    try:
        change.write(stored.with_name(f"{stored.name}.metadata"), read_metadata_bytes(source))
    except BadInput as error:
        notes.append(error.what)
    pages.write_evidence(change, house, entry, read_document(house.root / entry.record) or {})
    return True
