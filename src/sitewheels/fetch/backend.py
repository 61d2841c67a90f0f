"""The package's PEP 517 backend, unpacked for one Python."""

from collections.abc import Sequence
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.sources import WheelFile

from sitewheels.context import Context
from sitewheels.environments.conda import MACHINE
from sitewheels.fetch.resolve import Platform, resolve
from sitewheels.files import key_of

PLACES = {"purelib": "lib", "platlib": "lib", "scripts": "bin", "headers": "include", "data": ""}


def fetch_backend(context: Context, requires: Sequence[str], python: str) -> Path:
    """A folder with `lib` and `bin`. Its versions stay as first resolved until the cache is pruned."""

    def install(folder: Path) -> None:
        scheme = {kind: str(folder / place) for kind, place in PLACES.items()}
        for wheel in resolve(context, requires, Platform(python, "2.17", MACHINE)):
            with WheelFile.open(wheel) as source:
                installer.install(source, SchemeDictionaryDestination(scheme, "/usr/bin/env python3", "posix"), {})

    return context.cache.entry("backends", f"python{python}-{key_of(sorted(requires), MACHINE)}", install)


def backend_versions(folder: Path) -> list[str]:
    return sorted(info.stem for info in (folder / "lib").glob("*.dist-info"))
