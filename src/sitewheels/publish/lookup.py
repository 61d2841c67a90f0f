"""For commands that are handed a wheel that is already in a wheelhouse."""

from dataclasses import replace
from pathlib import Path

from sitewheels.publish.entries import listed_entries, parsed_name
from sitewheels.publish.layout import FOLDER_LEVELS, open_house
from sitewheels.record import Record, load_record

DEEPEST = 4  # files/PROJECT/LAYER/LEVEL


def published_record(wheel: Path) -> Record | None:
    """None for a wheel outside any wheelhouse. Nothing may be written beside one that is inside."""
    wheel = wheel.parent.resolve() / wheel.name
    root = next((each for each in wheel.parents[: DEEPEST + 1] if (each / "wheelhouse.json").is_file()), None)
    if not root or wheel.parent.name not in FOLDER_LEVELS:
        return None
    blank = replace(load_record(wheel), cpu=FOLDER_LEVELS[wheel.parent.name])
    for entry in listed_entries(open_house(root), parsed_name(wheel.name).name):
        if entry.sha256 == blank.sha256 and wheel.parent.match(entry.folder):
            return replace(load_record(root / entry.stored()), cpu=blank.cpu)
    return blank
