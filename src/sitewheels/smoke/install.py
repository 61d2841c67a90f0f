"""Installing wheels into a throwaway folder, from here: a target needs no pip."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from installer import install
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile
from packaging.utils import canonicalize_name
from packaging.version import Version

from sitewheels.errors import Refused
from sitewheels.wheels import parse_name, read_metadata

NOT_THE_PACKAGE = {"benchmarks", "conftest", "doc", "docs", "examples", "setup", "test", "tests"}


@dataclass(frozen=True)
class Contents:
    packages: tuple[str, ...]  # the outermost packages and modules
    extensions: tuple[str, ...]


def install_wheel(wheel: Path, folder: Path) -> Path:
    """Return the folder to import from. Raises Refused for a wheel that an installer should not take."""
    site = folder / "site-packages"
    site.mkdir(parents=True, exist_ok=True)
    places = {
        "purelib": site,
        "platlib": site,
        "scripts": folder / "bin",
        "headers": folder / "include",
        "data": folder,
    }
    scheme = {name: str(path) for name, path in places.items()}
    try:
        with WheelFile.open(wheel) as source:
            install(source, SchemeDictionaryDestination(scheme, "python3", "posix", overwrite_existing=True), {})
    except (InstallerError, ValueError, KeyError, AssertionError, zipfile.BadZipFile, zlib.error) as error:
        raise Refused(f"it cannot be installed: {error}") from error
    return site


def validate(wheel: Path) -> None:
    try:
        with WheelFile.open(wheel) as source:
            source.validate_record()
        name, metadata = parse_name(wheel.name), read_metadata(wheel)
        inside = (canonicalize_name(metadata.get("Name", "")), Version(metadata.get("Version", "")))
    except (InstallerError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        issues = "\n".join(getattr(error, "issues", [str(error)])[:5])
        raise Refused(f"it is damaged: {issues.replace(str(wheel), 'the wheel')}") from error
    if inside != (name.name, name.version):
        raise Refused(f"its METADATA says {inside[0]} {inside[1]}, unlike its file name, so pip refuses it")


def serves_without_code(wheel: Path, folder: Path) -> bool:
    """Metapackages, and wheels of programs, C libraries or type stubs, rightly have nothing to import."""
    if wheel.name.endswith("-any.whl") and "Requires-Dist" in read_metadata(wheel):
        return True
    programs = [file for file in folder.glob("bin/*") if file.read_bytes().startswith(b"\x7fELF")]
    return any([*programs, *folder.rglob("lib*.so*"), *folder.glob("site-packages/*-stubs")])


def find_contents(site: Path) -> Contents:
    packages, extensions, has_code = set(), set(), False
    for file in site.rglob("*"):
        parts = (*file.relative_to(site).parts[:-1], file.name.split(".")[0])
        if file.suffix not in (".py", ".so") or not all(part.isidentifier() for part in parts) or file.is_dir():
            continue
        if file.suffix == ".so":
            # Some keep the name of an extension and are plain libraries, opened with ctypes.
            data, stem = file.read_bytes(), parts[-1].encode()
            if data.startswith(b"\x7fELF") and b"PyInit_" + stem not in data and b"PyModExport_" + stem not in data:
                continue
            extensions.add(".".join(parts).removesuffix(".__init__"))
        has_code = has_code or file.stat().st_size > 0
        # The folders of a namespace package are shared with other wheels.
        depths = (depth for depth in range(1, len(parts)) if site.joinpath(*parts[:depth], "__init__.py").exists())
        packages.add(".".join(parts[: next(depths, len(parts))]).removesuffix(".__init__"))
    wanted = {name for name in packages if has_code and not NOT_THE_PACKAGE & {name.split(".")[0]}}
    wanted -= {name for name in wanted if name.endswith("__main__")}
    return Contents(tuple(sorted(wanted)), tuple(sorted(extensions)))
