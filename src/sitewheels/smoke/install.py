"""Installing wheels into a temporary directory from this machine, so that a target needs no pip."""

import configparser
import warnings
import zipfile
import zlib
from pathlib import Path

from installer import install
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile

from sitewheels.util.errors import BadInput, Refused
from sitewheels.wheel.binaries import Binaries
from sitewheels.wheel.wheel import Wheel

# installer reports a malformed wheel with whichever error its parsers raise.
MALFORMED = (InstallerError, ValueError, KeyError, AssertionError, configparser.Error, zipfile.BadZipFile, zlib.error)

# Stray bytecode in a wheel is left out, as it would only be compiled again.
warnings.filterwarnings("ignore", "Skip installing .*__pycache__", RuntimeWarning)


def site_packages(directory: Path) -> Path:
    """Return where `install_wheel` puts modules. It is as deep as in a real environment, for RPATHs that lead up."""
    return directory / "lib" / "python" / "site-packages"


def install_wheel(wheel: Path, directory: Path) -> Path:
    """Install a wheel with `directory` as its prefix, and return its site-packages. Raise Refused if that fails."""
    site = site_packages(directory)
    site.mkdir(parents=True, exist_ok=True)
    paths = {
        "purelib": site,
        "platlib": site,
        "scripts": directory / "bin",
        "headers": directory / "include",
        "data": directory,
    }
    scheme = {name: str(path) for name, path in paths.items()}
    try:
        with WheelFile.open(wheel) as source:
            install(source, SchemeDictionaryDestination(scheme, "python3", "posix", overwrite_existing=True), {})
    except MALFORMED as error:
        raise Refused(f"it cannot be installed: {' '.join(str(error).split()) or 'it is malformed'}") from error
    return site


def validate(wheel: Wheel, scratch: Path) -> Binaries:
    """Return a wheel's ELF files. Raise Refused if its files differ from RECORD, or its METADATA from its name."""
    try:
        binaries = wheel.binaries(scratch)
    except BadInput as error:
        raise Refused(f"it is damaged: {error.why or error.what}") from error
    metadata = wheel.metadata
    if not metadata.agrees_with(wheel.name):
        raise Refused(f"its METADATA says {metadata.name} {metadata.version}, unlike its file name, so pip refuses it")
    return binaries
