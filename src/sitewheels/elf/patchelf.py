"""Running patchelf."""

import shutil
import sys
from pathlib import Path

from sitewheels.util import process
from sitewheels.util.errors import Refused, Unusable


def find_patchelf() -> str:
    """Return the patchelf that was installed with sitewheels, or else the one on PATH."""
    if found := shutil.which("patchelf", path=Path(sys.executable).parent) or shutil.which("patchelf"):
        return found
    raise Unusable("there is no patchelf", hint="Run `pip install patchelf`, or load a module with 0.14.5 or later.")


def patchelf(*arguments: str | Path) -> None:
    done = process.run([find_patchelf(), *arguments])
    if done.status:
        raise Refused(f"patchelf could not edit {arguments[-1]}", why=done.tail())
