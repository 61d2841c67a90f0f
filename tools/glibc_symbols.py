"""Write src/sitewheels/elf/data/glibc-symbols.txt from conda-forge's sysroots: `python tools/glibc_symbols.py`."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sitewheels.config.context import open_context
from sitewheels.elf import glibc
from sitewheels.elf.image import DT, SYMBOL, mapped
from sitewheels.elf.reader import read_definitions, read_version_indexes, symbol_count
from sitewheels.environments.conda.fixups import sysroot_libraries
from sitewheels.environments.conda.prefixes import (
    conda_prefix,
)
from sitewheels.platform.versions import version_order

SYSROOTS = ("2.17", "2.28", "2.34", "2.39")
HEADING = f"""\
# Every public symbol of glibc on x86-64, under the library that first held it, and its version.
# Written by tools/glibc_symbols.py from glibc {", ".join(SYSROOTS)}.
"""


def definitions(library: Path) -> Iterator[tuple[str, str, int]]:
    """Each symbol's name, version and address."""
    with mapped(library) as image:
        versions, count = read_definitions(image), symbol_count(image, set())
        table = SYMBOL.iter_unpack(image.bytes_at(image.start(DT.SYMTAB), count * SYMBOL.size))
        for (name, _, _, section, address, _), index in zip(table, read_version_indexes(image, count), strict=True):
            if section and versions.get(index, "").startswith("GLIBC_2") and image.string(name) != versions[index]:
                yield image.string(name), versions[index], address


def main() -> None:
    first_seen: dict[tuple[str, str], str] = {}
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for release in SYSROOTS:
        prefix = conda_prefix(open_context(), f"sysroot{release}", [f"sysroot_linux-64 {release}.*"])
        for library in (*glibc.LIBRARIES, "ld-linux-x86-64.so.2"):
            path = sysroot_libraries(prefix) / library
            for name, version, _ in definitions(path) if path.exists() else ():
                if first_seen.setdefault((name, version), release) == release:
                    groups[library, version].append(name)
    lines = []
    for library, version in sorted(groups, key=lambda key: (key[0], version_order(key[1]))):
        names = " ".join(sorted(groups[library, version]))
        lines += [f"{library} {version}", *textwrap.wrap(names, 120, initial_indent=" ", subsequent_indent=" ")]
    glibc.SYMBOL_LIST.write_text(HEADING + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
