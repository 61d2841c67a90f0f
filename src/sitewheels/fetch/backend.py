"""The package's PEP 517 backend, unpacked for one Python."""

from collections.abc import Sequence
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.sources import WheelFile
from packaging.requirements import Requirement

from sitewheels.config.context import Context
from sitewheels.fetch.resolver import download_wheels
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.util.cache_kinds import BACKENDS
from sitewheels.util.files import key_of

SCHEME = {"purelib": "lib", "platlib": "lib", "scripts": "bin", "headers": "include", "data": ""}


def fetch_backend(context: Context, requires: Sequence[str], python: PythonVersion) -> Path:
    """Install the build requirements into a cached directory with `lib` and `bin`, and return that.

    Their versions stay as first resolved until the cache is pruned.
    """
    platform = Platform.assumed(python)

    def install(directory: Path) -> None:
        scheme = {kind: str(directory / subdirectory) for kind, subdirectory in SCHEME.items()}
        for wheel in download_wheels(context, map(Requirement, requires), platform):
            with WheelFile.open(wheel) as source:
                installer.install(source, SchemeDictionaryDestination(scheme, "/usr/bin/env python3", "posix"), {})

    return context.cache.entry(BACKENDS, f"python{python}-{key_of(sorted(requires), platform.architecture)}", install)


def backend_versions(directory: Path) -> list[str]:
    return sorted(info.stem for info in (directory / "lib").glob("*.dist-info"))
