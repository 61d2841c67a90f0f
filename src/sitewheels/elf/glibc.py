"""Which release of glibc first has each symbol, library and loader feature that an ELF file may need."""

import re
from collections import defaultdict
from collections.abc import Container
from functools import cache
from pathlib import Path

from sitewheels.elf.reader import Elf, Import, Need
from sitewheels.platform.glibc import ANY_GLIBC, UNRELEASED_GLIBC, GlibcVersion

SYMBOL_LIST = Path(__file__).parent / "data" / "glibc-symbols.txt"
LIBRARIES = (
    "libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1", "libresolv.so.2",
    "libanl.so.1", "libmvec.so.1",
)  # fmt: skip
INTERPRETERS = {
    "x86_64": "/lib64/ld-linux-x86-64.so.2",
    "aarch64": "/lib/ld-linux-aarch64.so.1",
    "ppc64le": "/lib64/ld64.so.2",
}
LOADER_NAME = re.compile(r"ld-linux.*|ld64\.so.*|ld-2\.\d+\.so")
LATER_LIBRARIES = {"libmvec.so.1": GlibcVersion(22)}
LIBRARIES_MERGED = GlibcVersion(34)  # libpthread, libdl, librt and others moved into libc
PACKED_RELOCATIONS_NEED = "GLIBC_ABI_DT_RELR"
# Before this release, RTLD_NOW assumes that the two relocation tables adjoin (glibc bug 14341).
SPLIT_RELOCATIONS = GlibcVersion(23)
MARKED_PLT_NEED = "GLIBC_ABI_DT_X86_64_PLT"
# Earlier loaders add a JUMP_SLOT relocation's addend to the function's address.
MARKED_PLT = GlibcVersion(36)
# Symbol versions that stand for a feature of the loader.
ABI_MARKERS = {
    PACKED_RELOCATIONS_NEED: GlibcVersion(36),
    "GLIBC_ABI_GNU2_TLS": GlibcVersion(43),
    MARKED_PLT_NEED: GlibcVersion(43),
}


def is_glibc_library(library: str) -> bool:
    return library in LIBRARIES or library.startswith(("ld-linux", "ld64.so"))


def has_unusual_interpreter(elf: Elf) -> bool:
    """Return whether a program names another loader than the one that every system with glibc has."""
    return elf.interpreter not in ("", INTERPRETERS.get(str(elf.architecture)))


def is_glibc_loader(interpreter: str) -> bool:
    return bool(LOADER_NAME.fullmatch(Path(interpreter).name))


def required_by_library(library: str) -> GlibcVersion:
    """Return the first release that has a library of this name, or ANY_GLIBC if that does not depend on the release."""
    return LATER_LIBRARIES.get(library, ANY_GLIBC)


@cache
def required_by_version(version: str) -> GlibcVersion:
    """Return the first release that defines a symbol version."""
    return GlibcVersion.of_symbol_version(version) or ABI_MARKERS.get(version, UNRELEASED_GLIBC)


def required_by_file(elf: Elf, supplied: Container[str] = ()) -> GlibcVersion:
    """Return the first release that loads a file, given that other files export the names in `supplied`."""
    imports = (each for each in elf.imports if each.version or each.name not in supplied)
    required = [
        *required_by_relocations(elf).values(),
        *map(required_by_import, imports),
        *map(required_by_need, elf.needs),
        *map(required_by_library, elf.needed),
    ]
    return max(required, default=ANY_GLIBC)


def required_by_relocations(elf: Elf) -> dict[str, GlibcVersion]:
    """Return the file's relocation layouts that crash an older loader, each with the first release that reads it."""
    layouts = {}
    if elf.packed_relocations:
        layouts[PACKED_RELOCATIONS_NEED] = ABI_MARKERS[PACKED_RELOCATIONS_NEED]
    if elf.split_relocations:
        layouts["split-relocation-tables"] = SPLIT_RELOCATIONS
    if elf.marked_plt:
        layouts["marked-plt"] = MARKED_PLT
    return layouts


def required_by_need(need: Need) -> GlibcVersion:
    """Return the first release that meets a version need, or ANY_GLIBC if it is weak or is not for glibc."""
    return required_by_version(need.version) if is_glibc_library(need.library) and not need.weak else ANY_GLIBC


def required_by_import(symbol: Import) -> GlibcVersion:
    """Return the first release in which the loader finds a symbol, or ANY_GLIBC if it is not glibc's."""
    versions = symbols().get(symbol.name, {})
    if not symbol.version:
        return ANY_GLIBC if symbol.weak else min(map(required_by_version, versions), default=ANY_GLIBC)
    if not is_glibc_library(symbol.library):
        return ANY_GLIBC
    required = required_by_version(symbol.version)
    # Some functions moved into libc and kept their version, so only the library that is named shows the release.
    moved = symbol.library == "libc.so.6" and symbol.library not in versions.get(symbol.version, [symbol.library])
    return max(required, LIBRARIES_MERGED) if moved else required


@cache
def symbols() -> dict[str, dict[str, list[str]]]:
    """Return every glibc symbol, as a mapping from name to version to the libraries that first held it."""
    found: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for line in SYMBOL_LIST.read_text().splitlines():
        if line.startswith("l"):
            library, version = line.split()
        elif line.startswith(" "):
            for name in line.split():
                found[name].setdefault(version, []).append(library)
    return dict(found)
