"""Installing wheels into a temporary directory from this machine, so that a target needs no pip."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from installer import install
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile

from sitewheels.platform.tags import ANY
from sitewheels.util.errors import Refused
from sitewheels.wheel.wheel import Wheel

NOT_THE_PACKAGE = {"benchmarks", "conftest", "doc", "docs", "examples", "setup", "test", "tests"}


@dataclass(frozen=True)
class Contents:
    packages: tuple[str, ...]  # the outermost packages and modules
    extensions: tuple[str, ...]


def install_wheel(wheel: Path, directory: Path) -> Path:
    """Install a wheel under `directory`, and return its site-packages. Raise Refused if it cannot be installed."""
    site = directory / "site-packages"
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
    except (InstallerError, ValueError, KeyError, AssertionError, zipfile.BadZipFile, zlib.error) as error:
        raise Refused(f"it cannot be installed: {error}") from error
    return site


def validate(wheel: Wheel) -> None:
    """Raise Refused if a wheel's files differ from its RECORD, or its METADATA from its file name."""
    try:
        with WheelFile.open(wheel.path) as source:
            source.validate_record()
    except (InstallerError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        issues = "\n".join(getattr(error, "issues", [str(error)])[:5])
        raise Refused(f"it is damaged: {issues.replace(str(wheel.path), 'the wheel')}") from error
    metadata = wheel.metadata
    if not metadata.agrees_with(wheel.name):
        raise Refused(f"its METADATA says {metadata.name} {metadata.version}, unlike its file name, so pip refuses it")


def serves_without_code(wheel: Wheel, directory: Path) -> bool:
    """Return whether a wheel is useful with nothing to import: a metapackage, programs, C libraries or type stubs."""
    if wheel.name.platform_tags == [ANY] and wheel.metadata.requires_dist:
        return True
    programs = [file for file in directory.glob("bin/*") if file.read_bytes().startswith(b"\x7fELF")]
    return any([*programs, *directory.rglob("lib*.so*"), *directory.glob("site-packages/*-stubs")])


def find_contents(site: Path) -> Contents:
    """Find the top-level packages and the extension modules that were installed into `site`."""
    packages, extensions, has_code = set(), set(), False
    for file in site.rglob("*"):
        parts = (*file.relative_to(site).parts[:-1], file.name.split(".")[0])
        if file.suffix not in (".py", ".so") or not all(part.isidentifier() for part in parts) or file.is_dir():
            continue
        if file.suffix == ".so":
            # Some files are named like extension modules, but are plain libraries for ctypes.
            data, stem = file.read_bytes(), parts[-1].encode()
            if data.startswith(b"\x7fELF") and b"PyInit_" + stem not in data and b"PyModExport_" + stem not in data:
                continue
            extensions.add(".".join(parts).removesuffix(".__init__"))
        has_code = has_code or file.stat().st_size > 0
        # The directories of a namespace package are shared with other wheels.
        depths = (depth for depth in range(1, len(parts)) if site.joinpath(*parts[:depth], "__init__.py").exists())
        packages.add(".".join(parts[: next(depths, len(parts))]).removesuffix(".__init__"))
    wanted = {name for name in packages if has_code and not NOT_THE_PACKAGE & {name.split(".")[0]}}
    wanted -= {name for name in wanted if name.endswith("__main__")}
    return Contents(tuple(sorted(wanted)), tuple(sorted(extensions)))
