"""What differs between two wheels."""

import difflib
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

from sitewheels.util.archives import is_executable, open_zip

MAX_TEXT_BYTES = 1_000_000
MAX_CHANGED_LINES = 6


@dataclass(frozen=True)
class Difference:
    file: str
    change: Literal["added", "removed", "changed"]
    detail: str = ""


def differences(old: Path, new: Path) -> list[Difference]:
    """Compare the files in two wheels. RECORD is left out, as it differs whenever another file does."""
    found = []
    with open_zip(old) as before, open_zip(new) as after:
        old_names, new_names = set(before.namelist()), set(after.namelist())
        for name in sorted(old_names | new_names):
            if name not in old_names:
                found.append(Difference(name, "added"))
            elif name not in new_names:
                found.append(Difference(name, "removed"))
            elif _digest(before, name) != _digest(after, name):
                found.append(Difference(name, "changed", _describe_change(before, after, name)))
            elif is_executable(before.getinfo(name)) != is_executable(after.getinfo(name)):
                found.append(Difference(name, "changed", "only its mode"))
    return [each for each in found if not each.file.endswith(".dist-info/RECORD")] or found


def _digest(archive: ZipFile, name: str) -> bytes:
    digest = hashlib.sha256()
    with archive.open(name) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()


def _describe_change(before: ZipFile, after: ZipFile, name: str) -> str:
    sizes = [archive.getinfo(name).file_size for archive in (before, after)]
    if max(sizes) <= MAX_TEXT_BYTES:
        old, new = (archive.read(name).decode(errors="replace") for archive in (before, after))
        lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0)) if "\0" not in old + new else []
        if changed := [line[:160] for line in lines[2:] if not line.startswith("@@")]:
            return "\n".join(changed[:MAX_CHANGED_LINES])
    return f"{sizes[0]:,} bytes, now {sizes[1]:,}"
