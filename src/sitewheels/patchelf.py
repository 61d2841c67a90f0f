"""patchelf, wherever it is installed."""

import shutil
import sys
from pathlib import Path

from sitewheels.environments import process
from sitewheels.errors import Refused, Unusable


def find_patchelf() -> str:
    """The patchelf installed with us, or else the site's."""
    if found := shutil.which("patchelf", path=Path(sys.executable).parent) or shutil.which("patchelf"):
        return found
    raise Unusable("there is no patchelf", cure="Run `pip install patchelf`, or load a module with 0.14.5 or later.")


def patchelf(*arguments: str | Path) -> None:
    done = process.run([find_patchelf(), *arguments])
    if done.status:
        raise Refused(f"patchelf could not edit {arguments[-1]}", why=done.tail())
