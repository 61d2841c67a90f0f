"""Which release of glibc has what. A release is its minor number here: 17 is glibc 2.17."""

import re
from collections import defaultdict
from collections.abc import Container
from functools import cache
from pathlib import Path

from sitewheels.elf.reader import Elf, Import, Need
from sitewheels.errors import BadInput

SYMBOL_LIST = Path(__file__).parent / "data" / "glibc-symbols.txt"
OLDEST = 17
LIBRARIES = {
    "libc.so.6": 0, "libm.so.6": 0, "libpthread.so.0": 0, "libdl.so.2": 0, "librt.so.1": 0, "libutil.so.1": 0,
    "libresolv.so.2": 0, "libanl.so.1": 0, "libmvec.so.1": 22,
}  # fmt: skip
MERGED = 34  # libpthread, libdl, librt and others moved into libc
PACKED_RELOCATIONS, PACKED_RELOCATIONS_NEED = 36, "GLIBC_ABI_DT_RELR"
SPLIT_RELOCATIONS = 23  # before it, RTLD_NOW takes for granted that the two tables adjoin (bug 14341)
MARKERS = {PACKED_RELOCATIONS_NEED: PACKED_RELOCATIONS, "GLIBC_ABI_GNU2_TLS": 43, "GLIBC_ABI_DT_X86_64_PLT": 43}
NO_RELEASE = 999  # GLIBC_PRIVATE holds for one build only


def parse_release(text: str) -> int:
    if not (match := re.fullmatch(r"2\.([0-9]{1,2})", text)):
        raise BadInput(
            f"{text!r} is not a glibc version", cure="Give one such as 2.17; `ldd --version` shows a node's."
        )
    return int(match[1])


def is_part(library: str) -> bool:
    return library in LIBRARIES or library.startswith(("ld-linux", "ld64.so"))


def version_order(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"[0-9]+", version))


@cache
def release_of_version(version: str) -> int:
    match = re.fullmatch(r"GLIBC_2\.([0-9]+)(\.[0-9]+)?", version)
    return int(match[1]) if match else MARKERS.get(version, NO_RELEASE)


def describe(release: int) -> str:
    return "the very glibc that it was linked against" if release == NO_RELEASE else f"glibc 2.{release}"


def release_of_file(elf: Elf, supplied: Container[str] = ()) -> int:
    """The first release that loads it, given that other files export the names in `supplied`."""
    imports = (each for each in elf.imports if each.version or each.name not in supplied)
    return max(
        *relocation_needs(elf).values(),
        *map(release_of_import, imports),
        *map(release_of_need, elf.needs),
        *(LIBRARIES.get(library, 0) for library in elf.needed),
        0,
    )


def relocation_needs(elf: Elf) -> dict[str, int]:
    """Layouts that no version records, and on which an older loader just crashes."""
    packed = {PACKED_RELOCATIONS_NEED: PACKED_RELOCATIONS} if elf.packed_relocations else {}
    return packed | ({"split-relocation-tables": SPLIT_RELOCATIONS} if elf.split_relocations else {})


def release_of_need(need: Need) -> int:
    return release_of_version(need.version) if is_part(need.library) and not need.weak else 0


def release_of_import(symbol: Import) -> int:
    """The first release in which the loader finds it; 0 if it is none of glibc's."""
    versions = symbols().get(symbol.name, {})
    if not symbol.version:
        return 0 if symbol.weak else min(map(release_of_version, versions), default=0)
    if not is_part(symbol.library):
        return 0
    # Some functions moved into libc and kept their version, so that only the library gives their age away.
    moved = symbol.library == "libc.so.6" and symbol.library not in versions.get(symbol.version, [symbol.library])
    return max(release_of_version(symbol.version), MERGED if moved else 0)


@cache
def symbols() -> dict[str, dict[str, list[str]]]:
    """name -> version -> the libraries that first held it."""
    found: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for line in SYMBOL_LIST.read_text().splitlines():
        if line.startswith("l"):
            library, version = line.split()
        elif line.startswith(" "):
            for name in line.split():
                found[name].setdefault(version, []).append(library)
    return dict(found)
