"""One publisher at a time, who first finishes whatever the last one left undone."""

import errno
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from packaging.version import Version

from sitewheels import ui
from sitewheels.errors import BadInput, BuildFailed
from sitewheels.locking import locked
from sitewheels.publish import pages, store
from sitewheels.publish.change import FOLDER_MODE, Change
from sitewheels.publish.entries import Entry
from sitewheels.publish.layout import GENERIC, OUR_NAMES, House, layer_of, open_house
from sitewheels.publish.rebuild import Rebuilt, rebuild_all, rebuild_project

LOCK = ".lock"
PENDING = ".pending"
EVERYTHING = "*"


class Editor:
    def __init__(self, root: Path, aside: Path) -> None:
        self.house = open_house(root)
        self.change = Change(root, aside)

    def need_folder(self, folder: str) -> None:
        if folder not in self.house.folders:
            self.change.make_folder(self.house.root / folder)
            self.catch_up()

    def _rebuild(self) -> None:
        self.begin(EVERYTHING)
        self.change.commit()
        rebuilt = rebuild_all(self.change, self.house)
        for note in rebuilt.notes:
            ui.warn(note)
        if rebuilt.adopted:
            ui.note(f"adopted {rebuilt.adopted} wheels where they are")
        self.end()

    def begin(self, project: str) -> None:
        self.change.write(self.house.root / PENDING, project)

    def finish(self, project: str, entries: list[Entry], releases: Collection[Version]) -> list[Entry]:
        settled = store.settle(self.change, self.house, project, entries, releases)
        pages.add_to_lists(self.change, self.house, project, settled)
        self.end()
        return settled

    def end(self) -> None:
        self.change.commit()
        store.write_shared(self.change, open_house(self.house.root))
        self.change.commit()
        self.change.remove(self.house.root / PENDING)
        self.change.commit()
        self.house = open_house(self.house.root)

    def catch_up(self, *, everything: bool = False) -> None:
        self.house = open_house(self.house.root)
        indexed = self.house.description.get("folders")
        # A new layer's indexes must also list all of `generic`, which takes one pass over the projects.
        unindexed = indexed is None or set(self.house.layers) - set(map(layer_of, indexed))
        project = (self.change.read(self.house.root / PENDING) or b"").decode()
        if everything or unindexed or project == EVERYTHING:
            self._rebuild()
        elif project:
            ui.note(f"finishing an interrupted change to {project}")
            if entries := rebuild_project(self.change, self.house, project, (), Rebuilt()):
                pages.add_to_lists(self.change, self.house, project, entries)
            self.end()
        elif tuple(indexed or ()) != self.house.folders or self.house.moved:
            self.end()


@contextmanager
def editing(root: Path, *, rebuild: bool = False) -> Iterator[Editor]:
    house = open_house(root)
    try:
        if not house.description:
            _prepare(house)
        with locked(house.root / LOCK, lambda: ui.note("waiting for another publisher")) as claim:
            try:
                editor = Editor(house.root, claim)
                editor.change.make_folder(house.root / GENERIC)
                editor.catch_up(everything=rebuild)
                yield editor
            except FileNotFoundError as error:
                if claim.exists():
                    raise
                why = "this run stood still for so long that another publisher took it for dead"
                raise BadInput(f"lost the lock on {house.root}", why=why, cure="Run the command again.") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cure = "No published wheel is harmed. Free some space there, and run the command again."
            raise BuildFailed(f"the disk of {house.root} is full or over quota", cure=cure) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            cure = "Publishers must be in the wheelhouse's group, and its folders writable by that group."
            raise BadInput(f"cannot change {house.root}", why=str(error), cure=cure) from error
        raise


def _prepare(house: House) -> None:
    foreign = [name for name in OUR_NAMES if os.path.lexists(house.root / name)]
    # In this order, since a first publisher may be at work right now.
    ours = any(house.root.glob("files/*/**/*.record.json")) or (house.root / PENDING).exists()
    if foreign and not (ours or house.description_file.exists()):
        what = f"{house.root} already has {', '.join(foreign)}, which sitewheels would write to"
        raise BadInput(what, cure="Move that aside, or choose another --wheelhouse.")
    for folder in [*reversed(house.root.parents), house.root]:
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(FOLDER_MODE)
    with suppress(PermissionError):  # another's folder
        house.root.chmod(house.root.stat().st_mode | FOLDER_MODE)
