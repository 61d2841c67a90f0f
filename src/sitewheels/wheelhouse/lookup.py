"""Opening a wheel that may be inside a wheelhouse, where its record is not beside it."""

from dataclasses import replace
from pathlib import Path

from sitewheels.wheel.record import Record, load_record
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse.entries import listed_entries
from sitewheels.wheelhouse.layout import DIRECTORY_LEVELS, open_wheelhouse

MAX_DEPTH = 4  # files/PROJECT/LAYER/LEVEL


def published_record(wheel: Wheel) -> Record | None:
    """Return the stored record of a wheel inside a wheelhouse, or None for any other wheel.

    Nothing may be written beside a wheel for which this returns a record.
    """
    directory = wheel.path.parent.resolve()
    root = _enclosing_wheelhouse(directory)
    if not root or directory.name not in DIRECTORY_LEVELS:
        return None
    cpu = DIRECTORY_LEVELS[directory.name]
    for entry in listed_entries(open_wheelhouse(root), wheel.name.project):
        if entry.sha256 == wheel.sha256 and directory.match(entry.directory):
            return replace(load_record(root / entry.stored(), wheel.sha256), cpu=cpu)
    return replace(wheel.record, cpu=cpu)


def _enclosing_wheelhouse(directory: Path) -> Path | None:
    candidates = [directory, *directory.parents[:MAX_DEPTH]]
    return next((each for each in candidates if (each / "wheelhouse.json").is_file()), None)
