"""Where the inputs of a build are kept: beside its wheel until that is published, and then in the wheelhouse.

Each file is named by its sha256, so wheels share what they have in common. A record's `inputs` lists them.
"""

from collections.abc import Iterable
from pathlib import Path

from sitewheels.util.files import sha256_of
from sitewheels.wheel.record import INPUTS_DIRECTORY
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse.change import Change
from sitewheels.wheelhouse.entries import Entry
from sitewheels.wheelhouse.layout import Wheelhouse, read_document
from sitewheels.wheelhouse.lookup import publication_of


def inputs_directory(root: Path, project: str) -> Path:
    return root / "files" / project / "inputs"


def find_inputs(wheel: Wheel) -> dict[str, Path | None]:
    """Return the kept file for each name in a wheel's record, or None for one that is missing or has changed."""
    if not wheel.record.inputs:
        return {}
    publication = publication_of(wheel)
    directory = wheel.path.parent / INPUTS_DIRECTORY
    if publication:
        directory = inputs_directory(publication.root, wheel.name.project)
    return {name: _intact(directory, sha256) for name, sha256 in wheel.record.inputs.items()}


def store_inputs(change: Change, wheelhouse: Wheelhouse, wheel: Wheel) -> list[str]:
    """Stage those of a wheel's inputs that the wheelhouse lacks, and return the names of those that are nowhere."""
    directory = inputs_directory(wheelhouse.root, wheel.name.project)
    lost = []
    for name, file in find_inputs(wheel).items():
        sha256 = wheel.record.inputs[name]
        if _intact(directory, sha256) or (file and change.readable(directory / sha256) != directory / sha256):
            continue
        if file:
            change.copy(file, directory / sha256)
        else:
            lost.append(name)
    return lost


def damaged_inputs(wheelhouse: Wheelhouse, project: str, entries: Iterable[Entry]) -> list[Path]:
    """Return the paths, within the wheelhouse, of the kept files that these wheels' records name and that are bad."""
    directory = inputs_directory(wheelhouse.root, project)
    if not directory.exists():
        return []
    records = (read_document(wheelhouse.root / entry.record) or {} for entry in entries)
    hashes = sorted({sha256 for record in records for sha256 in record.get("inputs", {}).values()})
    return [(directory / each).relative_to(wheelhouse.root) for each in hashes if not _intact(directory, each)]


def _intact(directory: Path, sha256: str) -> Path | None:
    file = directory / sha256
    return file if file.is_file() and sha256_of(file) == sha256 else None
