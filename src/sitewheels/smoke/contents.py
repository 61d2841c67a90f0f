"""What a wheel offers to import."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from sitewheels.util.archives import open_zip
from sitewheels.util.findings import Finding
from sitewheels.wheel.binaries import Binaries
from sitewheels.wheel.linking import EXTENSION, SITE_PACKAGES, installed_path
from sitewheels.wheel.wheel import Wheel

NOT_THE_PACKAGE = {"benchmarks", "conftest", "doc", "docs", "examples", "setup", "test", "tests"}
INIT_PREFIXES = ("PyInit_", "PyModExport_")


@dataclass(frozen=True)
class Contents:
    packages: tuple[str, ...]  # the outermost packages and modules
    extensions: dict[str, str]  # each extension module's name, by its file in the wheel
    has_other_files: bool  # such as data, scripts, programs or type stubs


def find_contents(wheel: Wheel, binaries: Binaries) -> Contents:
    with open_zip(wheel.path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    places = {name: _in_site_packages(name) for name in names if not name.partition("/")[0].endswith(".dist-info")}
    present = set(places.values())
    packages, extensions = set(), {}
    for name, place in places.items():
        parts = _module_parts(place)
        if not parts:
            continue
        if place.endswith(".so"):
            # Some files are named like extension modules, but are plain libraries for ctypes.
            elf = binaries.files.get(name)
            if name in binaries.foreign or (elf and not _exports_own_init(parts, elf.exports)):
                continue
            extensions[name] = _dotted(parts)
        # The directories of a namespace package are shared with other wheels.
        depths = (depth for depth in range(1, len(parts)) if "/".join((*parts[:depth], "__init__.py")) in present)
        packages.add(_dotted(parts[: next(depths, len(parts))]))
    wanted = [name for name in packages if name.split(".")[0] not in NOT_THE_PACKAGE and not name.endswith("__main__")]
    others = any(place.split("/")[0].removesuffix(".py") not in NOT_THE_PACKAGE for place in places.values())
    return Contents(tuple(sorted(wanted)), dict(sorted(extensions.items())), others)


def misnamed_extensions(binaries: Binaries) -> Iterator[Finding]:
    """Find the extension modules that Python cannot import, because their init function has another module's name."""
    libraries = {link.provider for link in binaries.links}
    for name, elf in binaries.files.items():
        parts = _module_parts(_in_site_packages(name))
        inits = sorted(each for each in elf.exports if each.startswith(INIT_PREFIXES))
        if not (parts and inits) or _exports_own_init(parts, elf.exports) or name in libraries:
            continue
        if EXTENSION.fullmatch(name) or not parts[-1].startswith("lib"):
            detail = f"defines {inits[0]}, and Python will look for PyInit_{_dotted(parts).rpartition('.')[2]}"
            yield Finding("init", "failed", detail, "Give the module one name in the source and the build.", file=name)


def _in_site_packages(name: str) -> str:
    """Return a member's path from site-packages. For a script or a data file it starts with `..`."""
    return posixpath.relpath(installed_path(name), SITE_PACKAGES)


def _module_parts(place: str) -> tuple[str, ...]:
    """Return the parts of the name by which Python would import a file, or none if it would not."""
    *directories, file = place.split("/")
    parts = (*directories, file.split(".")[0])
    return parts if file.endswith((".py", ".so")) and all(part.isidentifier() for part in parts) else ()


def _dotted(parts: tuple[str, ...]) -> str:
    return ".".join(parts).removesuffix(".__init__")


def _exports_own_init(parts: tuple[str, ...], exports: frozenset[str]) -> bool:
    module = _dotted(parts).rpartition(".")[2]
    return not module.isascii() or any(prefix + module in exports for prefix in INIT_PREFIXES)
