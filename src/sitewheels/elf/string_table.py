"""Making space for new strings and tables in an ELF file.

patchelf makes the space by adding a needed library with a very long name. That name lands at the end of the string
table, and is then overwritten.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sitewheels.elf.image import DT, DYNAMIC, PT_DYNAMIC, SECTION, DamagedElf, Image, mapped
from sitewheels.elf.patchelf import patchelf

ALIGNMENT = 8
SHT_NOBITS = 8


class StringTableSpace:
    """Reserved bytes at the end of the string table. Add strings to it, and then call `fill` once."""

    def __init__(self, image: Image, start: int, size: int, entries: list[tuple[int, int]]) -> None:
        self.image, self.entries = image, entries
        self._start, self._size = start, size
        self._strings = bytearray()
        self._places: dict[str, int] = {}

    def add_string(self, text: str) -> int:
        if text not in self._places:
            self._places[text] = self._start + len(self._strings)
            self._strings += text.encode() + b"\0"
        return self._places[text]

    def fill(self, table: bytes) -> int:
        """End the string table, write `table` after it, and return that address."""
        strings_at = self.image.tags[DT.STRTAB]
        self._strings += bytes(-(strings_at + self._start + len(self._strings)) % ALIGNMENT)
        size, at = self._start + len(self._strings), self.image.start(DT.STRTAB) + self._start
        self.image.data[at : at + self._size] = (self._strings + table).ljust(self._size, b"\0")
        move_section(self.image, strings_at, strings_at, size)
        self.set({DT.STRSZ: size})
        return strings_at + size

    def set(self, values: Mapping[int, int]) -> None:
        present = {tag for tag, _ in self.entries}
        self.entries = [(tag, values.get(tag, value)) for tag, value in self.entries]
        self.entries += [entry for entry in values.items() if entry[0] not in present]

    def remove(self, *tags: int) -> None:
        self.entries = [entry for entry in self.entries if entry[0] not in tags]


@contextmanager
def reserve_space(path: Path, size: int, libraries: Sequence[str]) -> Iterator[StringTableSpace]:
    """Reserve `size` bytes and add needed libraries. The dynamic section is written when the block ends."""
    filler = "~" * (size + 2 * ALIGNMENT)  # patchelf sorts the names that it adds
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
        file.write(filler)
        file.flush()
        patchelf(*(word for name in [*libraries, f"@{file.name}"] for word in ("--add-needed", name)), path)
    with mapped(path, writable=True) as image:
        needed = [(image.string(value), value) for tag, value in image.entries if tag == DT.NEEDED]
        start = dict(needed).get(filler)
        if start is None or image.table(DT.STRTAB, DT.STRSZ)[start + len(filler) :].strip(b"\0"):
            raise DamagedElf("patchelf laid out its strings in an unknown way; it must be 0.14.5 or later")
        # patchelf puts new libraries first, where they would come before the file's own in the search for a symbol.
        needed.sort(key=lambda entry: entry[0] in libraries)
        entries: list[tuple[int, int]] = [(DT.NEEDED, place) for _, place in needed if place != start]
        space = StringTableSpace(
            image, start, len(filler), entries + [each for each in image.entries if each[0] != DT.NEEDED]
        )
        yield space
        at, length = image.offset(image.of_type(PT_DYNAMIC)[0].address), len(image.entries) * DYNAMIC.size
        image.data[at : at + length] = b"".join(DYNAMIC.pack(*entry) for entry in space.entries).ljust(length, b"\0")


def move_section(image: Image, old_address: int, address: int, size: int, info: int | None = None) -> None:
    """Update the header of a section that moved. The loader ignores it, but readelf, patchelf and auditwheel do not."""
    for number in range(image.header.section_count):
        fields = list(SECTION.unpack_from(image.data, at := image.header.sections_at + number * SECTION.size))
        _, kind, _, found, _, old_size, *_ = fields
        if found == old_address and old_size and kind != SHT_NOBITS:
            fields[3:6] = address, image.offset(address), size
            if info is not None:
                fields[7] = info
            SECTION.pack_into(image.data, at, *fields)
            return
