"""The names of bundles. Each is a directory of the wheelhouse."""

import re
from pathlib import Path

from sitewheels.util.errors import BadInput


def checked_name(name: str | None) -> str:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", name, re.ASCII):
        raise BadInput(f"{name!r} cannot name a bundle", hint="Use letters, digits, dots, dashes and underscores.")
    return name or ""


def name_after(file: Path) -> str:
    return re.sub(r"[^\w.-]+", "-", file.stem, flags=re.ASCII).strip("-._")[:100] or "bundle"
