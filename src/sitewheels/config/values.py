"""Small values as people write them."""

import os
import re
from pathlib import Path

from sitewheels.errors import BadInput

OLDEST_PYTHON = (3, 8)
CPU_LEVELS = ("generic", "x86-64-v2", "x86-64-v3", "x86-64-v4")


def python_version(text: str) -> str:
    """`3.11`, or `3.14t` for a free-threaded build, from `python3.11`, `cp311`, `3.11.7` and the like."""
    found = re.fullmatch(r"(?:c?python|cp|py)?[ /-]?3\.?(\d+)(?:\.\d+)?(t?)", text.strip().lower())
    if not found:
        raise BadInput(f"{text!r} is not a Python version", cure="Write it like 3.11, or 3.14t for free-threaded.")
    if (3, int(found[1])) < OLDEST_PYTHON:
        raise BadInput(f"Python 3.{found[1]} is too old", cure="Stacks and targets need Python 3.8 or later.")
    return f"3.{int(found[1])}{found[2]}"


def expand_path(text: str, folder: Path) -> Path:
    for name in re.findall(r"\$\{?(\w+)", text):
        if name not in os.environ:
            raise BadInput(f"${name} is not set")
    return Path(os.path.abspath(folder / os.path.expanduser(os.path.expandvars(text))))
