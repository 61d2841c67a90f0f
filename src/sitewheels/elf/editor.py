"""Changing which symbols and versions an ELF file imports.

The new names and the new version table need room. patchelf makes it, by adding a library with a very long name: that
name lands at the end of the string table, and is then overwritten.
"""

import struct
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count, groupby
from pathlib import Path

from sitewheels.elf.image import (
    DT,
    DYNAMIC,
    PT_DYNAMIC,
    SECTION,
    SYMBOL,
    VERNAUX,
    VERNEED,
    WORD,
    DamagedElf,
    Image,
    mapped,
)
from sitewheels.elf.reader import (
    VER_FLG_WEAK, Import, Need, read_definitions, read_needs, read_version_indexes, relocated_symbols, symbol_count,
)  # fmt: skip
from sitewheels.patchelf import patchelf

UNVERSIONED = 1


class Strings:
    """Names to append to a string table that is `start` bytes long."""

    def __init__(self, start: int) -> None:
        self.start, self.data = start, bytearray()
        self._places: dict[str, int] = {}

    def add(self, text: str) -> int:
        if text not in self._places:
            self._places[text] = self.start + len(self.data)
            self.data += text.encode() + b"\0"
        return self._places[text]


def rebind(path: Path, changes: Sequence[Import], *, add: Iterable[str] = (), drop: Collection[Need] = ()) -> None:
    """Make each of `changes` the import in its slot, and `add` these libraries to those needed.

    A version that loses its last symbol goes too, as do those in `drop`.
    """
    with mapped(path) as image:
        needs, indexes = _plan(image, changes, drop)
        needed = {image.string(value) for tag, value in image.entries if tag == DT.NEEDED}
    libraries = sorted({*add, *(change.library for change in changes if change.library)} - needed)
    texts = [*libraries, *(change.name for change in changes), *(text for need in needs.values() for text in need[:2])]
    room = sum(len(text.encode()) + 1 for text in set(texts)) + len(needs) * (VERNEED.size + VERNAUX.size) + 16
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as filler:
        filler.write("_" * room)
        filler.flush()
        patchelf(*(word for name in [*libraries, f"@{filler.name}"] for word in ("--add-needed", name)), path)
    with mapped(path, writable=True) as image:
        _rewrite(image, room, changes, needs, indexes, libraries)


def _plan(image: Image, changes: Sequence[Import], drop: Collection[Need]) -> tuple[dict[int, Need], list[int]]:
    """The versions to need, by index, and each symbol's index."""
    needs = read_needs(image)
    before = read_version_indexes(image, symbol_count(image, relocated_symbols(image)))
    after, unused = list(before), count(max([UNVERSIONED, *needs, *read_definitions(image)]) + 1)
    for change in changes:
        need = Need(change.library, change.version)
        index = next((index for index, each in needs.items() if each == need), None) if change.version else UNVERSIONED
        if index is None:
            needs[index := next(unused)] = need
        after[change.slot] = index
    emptied = {*before, *(index for index, need in needs.items() if need in drop)} - set(after)
    return {index: need for index, need in needs.items() if index not in emptied}, after


def _rewrite(
    image: Image, room: int, changes: Sequence[Import], needs: Mapping[int, Need], indexes: Sequence[int],
    added: Collection[str],
) -> None:  # fmt: skip
    data, tags = image.data, image.tags
    filler = next(
        (entry for entry in image.entries if entry[0] == DT.NEEDED and image.string(entry[1]) == "_" * room), None
    )
    if not filler:
        raise DamagedElf("patchelf made no room in it")
    entries = [entry for entry in image.entries if entry != filler]
    libraries = {image.string(value): value for tag, value in entries if tag == DT.NEEDED}
    # patchelf puts new libraries first, where they would come before the file's own in the search for a symbol.
    entries.sort(key=lambda entry: (entry[0] != DT.NEEDED, entry[0] == DT.NEEDED and image.string(entry[1]) in added))
    strings = Strings(filler[1])
    if any(place > strings.start for place in libraries.values()):
        raise DamagedElf("patchelf laid out its strings in an unknown way")

    for change in changes:
        at = image.start(DT.SYMTAB) + change.slot * SYMBOL.size
        if image.string(WORD.unpack_from(data, at)[0]) != change.name:
            WORD.pack_into(data, at, strings.add(change.name))
        if DT.VERSYM in tags:
            struct.pack_into("<H", data, image.start(DT.VERSYM) + 2 * change.slot, indexes[change.slot])
    if needs and DT.VERNEED not in tags:
        raise DamagedElf("it has no version table to add to")
    table, files = _version_table(needs, strings)
    strings.data += bytes(-(tags[DT.STRTAB] + strings.start + len(strings.data)) % 8)
    size, at = strings.start + len(strings.data), image.start(DT.STRTAB) + strings.start
    data[at : at + room] = (strings.data + table).ljust(room, b"\0")

    _move_section(image, tags[DT.STRTAB], tags[DT.STRTAB], size)
    values = {DT.STRSZ: size, DT.VERNEED: tags[DT.STRTAB] + size, DT.VERNEEDNUM: files}
    if DT.VERNEED in tags:
        _move_section(image, tags[DT.VERNEED], values[DT.VERNEED], len(table), files)
    # The loader reads an empty table as one record, and symbols' indexes with no table as a null pointer.
    gone = () if needs else (DT.VERNEED, DT.VERNEEDNUM, *(() if DT.VERDEF in tags else (DT.VERSYM,)))
    _write_entries(
        image, [(tag, {**tags, **values}[tag] if tag in values else value) for tag, value in entries if tag not in gone]
    )


def _version_table(needs: Mapping[int, Need], strings: Strings) -> tuple[bytes, int]:
    ordered = sorted(needs.items(), key=lambda item: (item[1].library, item[0]))
    groups = [(library, list(group)) for library, group in groupby(ordered, key=lambda item: item[1].library)]
    table = b""
    for library, group in groups:
        following = 0 if library == groups[-1][0] else VERNEED.size + len(group) * VERNAUX.size
        table += VERNEED.pack(1, len(group), strings.add(library), VERNEED.size, following)
        for index, need in group:
            following = 0 if index == group[-1][0] else VERNAUX.size
            flags = VER_FLG_WEAK * need.weak
            table += VERNAUX.pack(_elf_hash(need.version), flags, index, strings.add(need.version), following)
    return table, len(groups)


def _move_section(image: Image, old_address: int, address: int, size: int, info: int = 0) -> None:
    """The loader ignores sections, but readelf, patchelf and auditwheel go by them."""
    for number in range(image.header.section_count):
        fields = list(SECTION.unpack_from(image.data, at := image.header.sections_at + number * SECTION.size))
        if fields[3] == old_address and fields[5]:
            fields[3:6], fields[7] = (address, image.offset(address), size), info
            SECTION.pack_into(image.data, at, *fields)
            return


def _write_entries(image: Image, entries: Sequence[tuple[int, int]]) -> None:
    at, size = image.offset(image.of_type(PT_DYNAMIC)[0].address), len(image.entries) * DYNAMIC.size
    image.data[at : at + size] = b"".join(DYNAMIC.pack(*entry) for entry in entries).ljust(size, b"\0")


def _elf_hash(name: str) -> int:
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value
