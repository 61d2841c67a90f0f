"""Write src/sitewheels/elf/data/glibc-symbols.txt: `python tools/glibc_symbols.py CLONE`.

CLONE is a clone of glibc's repository. The symbols are read from the ABI lists of each release in it.
"""

import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from sitewheels.elf import glibc
from sitewheels.platform.versions import version_order

FIRST, LAST = 17, 42
HEADING = f"""\
# Every public symbol of glibc on x86-64, under the library that first held it, and its version.
# Written by tools/glibc_symbols.py from the ABI lists of glibc 2.{FIRST} to 2.{LAST}.
"""
ABI_LISTS = re.compile(r"(?m)^sysdeps/unix/sysv/linux/x86_64/(?:64/)?(?:nptl/)?(\w+)\.abilist$")
SONAMES = {library.partition(".")[0]: library for library in glibc.LIBRARIES} | {"ld": "ld-linux-x86-64.so.2"}


def git(*arguments: str) -> str:
    return subprocess.run(["git", "-C", sys.argv[1], *arguments], check=True, capture_output=True, text=True).stdout


def symbols_of(tag: str) -> Iterator[tuple[str, str, str]]:
    """Yield the library, name and version of each symbol of a release."""
    for path in ABI_LISTS.finditer(git("ls-tree", "-r", "--name-only", tag, "sysdeps/unix/sysv/linux/x86_64")):
        if path[1] not in SONAMES:
            continue
        # Older lists give a version once, on a line of its own, and newer ones at the start of each line.
        for line in git("show", f"{tag}:{path[0]}").splitlines():
            words = line.split()
            if not line.startswith(" "):
                version = words.pop(0)
            if words and words[0] != version and version.startswith("GLIBC_2"):
                yield SONAMES[path[1]], words[0], version


def main() -> None:
    first_seen: dict[tuple[str, str], int] = {}
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for minor in range(FIRST, LAST + 1):
        for library, name, version in symbols_of(f"glibc-2.{minor}"):
            if first_seen.setdefault((name, version), minor) == minor:
                groups[library, version].append(name)
    lines = []
    for library, version in sorted(groups, key=lambda key: (key[0], version_order(key[1]))):
        names = " ".join(sorted(groups[library, version]))
        lines += [f"{library} {version}", *textwrap.wrap(names, 120, initial_indent=" ", subsequent_indent=" ")]
    glibc.SYMBOL_LIST.write_text(HEADING + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
