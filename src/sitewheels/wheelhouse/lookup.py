"""Opening a wheel that may be inside a wheelhouse, where its record is not beside it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sitewheels.platform.cpu import CpuLevel
from sitewheels.wheel.record import load_record
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse.entries import Entry, listed_entries
from sitewheels.wheelhouse.layout import DIRECTORY_LEVELS, open_wheelhouse

MAX_DEPTH = 4  # files/PROJECT/LAYER/LEVEL


class Publication(NamedTuple):
    """The place of a wheel inside a wheelhouse. Nothing may be written beside such a wheel."""

    root: Path
    cpu: CpuLevel  # of its directory
    entry: Entry | None  # None if the wheelhouse has no record of it


def open_wheel(path: Path) -> Wheel:
    """Open any wheel with its record. One that is inside a wheelhouse gets at least its directory's CPU level."""
    wheel = Wheel.open(path)
    if publication := publication_of(wheel):
        root, cpu, entry = publication
        wheel.record = replace(load_record(root / entry.stored(), wheel.sha256) if entry else wheel.record, cpu=cpu)
    elif not wheel.record.cpu.can_run(cpu := DIRECTORY_LEVELS.get(path.resolve().parent.name, CpuLevel.GENERIC)):
        # `build` and sites' older tools keep each level in a directory of that name.
        wheel.record = wheel.record if wheel.compiled_by_site else replace(wheel.record, cpu=cpu)
    return wheel


def publication_of(wheel: Wheel) -> Publication | None:
    directory = wheel.path.resolve().parent
    candidates = [directory, *directory.parents[:MAX_DEPTH]]
    root = next((each for each in candidates if (each / "wheelhouse.json").is_file()), None)
    if not root or directory.name not in DIRECTORY_LEVELS:
        return None
    entries = listed_entries(open_wheelhouse(root), wheel.name.project)
    same = [entry for entry in entries if entry.sha256 == wheel.sha256 and directory.match(entry.directory)]
    entry = max(same, key=lambda each: len(each.directory), default=None)
    return Publication(root, DIRECTORY_LEVELS[directory.name], entry)
