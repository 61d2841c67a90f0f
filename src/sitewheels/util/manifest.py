"""The list of a directory's files, by which a cache entry that has lost some is noticed.

Scratch file systems purge old files one by one. Only names are listed, so a check reads each directory once and asks
for no file's status, which is the slow operation on Lustre.
"""

import json
import os
from pathlib import Path

from sitewheels.util.files import write_text

COMPLETE = ".complete"


def write_manifest(directory: Path) -> None:
    """Mark a directory as complete, with the names of all that it now holds."""
    listing = {
        os.path.relpath(parent, directory): [*directories, *files] for parent, directories, files in os.walk(directory)
    }
    write_text(directory / COMPLETE, json.dumps(listing))


def is_intact(directory: Path) -> bool:
    """Return whether a directory was marked as complete, and still has all that it had then."""
    try:
        listing = json.loads((directory / COMPLETE).read_bytes())
        return all(_has(os.path.join(directory, parent), names) for parent, names in listing.items())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False


def lacks_manifest(directory: Path) -> bool:
    """Return whether an earlier release marked the directory as complete, which it did with an empty file."""
    try:
        return (directory / COMPLETE).stat().st_size == 0
    except (FileNotFoundError, NotADirectoryError):
        return False


def _has(directory: str, names: list[str]) -> bool:
    try:
        return set(os.listdir(directory)).issuperset(names)
    except PermissionError:  # another user's private directory, such as /root in an image
        return True
