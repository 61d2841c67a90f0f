"""Changing which symbols and versions an ELF file imports, and how it is relocated."""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count, groupby
from pathlib import Path

from sitewheels.elf.image import (
    DT,
    RELA,
    SYMBOL,
    VERNAUX,
    VERNEED,
    WORD,
    DamagedElf,
    Image,
    mapped,
)
from sitewheels.elf.reader import (
    VER_FLG_WEAK,
    Import,
    Need,
    read_definitions,
    read_needs,
    read_version_indexes,
    relocated_symbols,
    symbol_count,
)
from sitewheels.elf.room import Room, make_room, move_section
from sitewheels.probe.libraries import elf_hash

UNVERSIONED = 1
X86_64_RELATIVE = 8


def rebind(path: Path, changes: Sequence[Import], *, add: Iterable[str] = (), drop: Collection[Need] = ()) -> None:
    """Make each of `changes` the import in its slot, and `add` these libraries to those needed.

    A version that loses its last symbol goes too, as do those in `drop`.
    """
    with mapped(path) as image:
        needs, indexes = _plan(image, changes, drop)
        needed = {image.string(value) for tag, value in image.entries if tag == DT.NEEDED}
    libraries = sorted({*add, *(change.library for change in changes if change.library)} - needed)
    texts = [*(change.name for change in changes), *(text for need in needs.values() for text in need[:2])]
    size = sum(len(text.encode()) + 1 for text in set(texts)) + len(needs) * (VERNEED.size + VERNAUX.size)
    with make_room(path, size, libraries) as room:
        _write_imports(room, changes, needs, indexes)


def simplify_relocations(path: Path) -> None:
    """Write one plain run of relocations, as every loader reads them: no DT_RELR, and the PLT's straight after."""
    with mapped(path) as image:
        size = sum(map(len, _relocation_tables(image)))
    with make_room(path, size, ()) as room:
        image, tags = room.image, room.image.tags
        relative, general, plt = _relocation_tables(image)
        address, size = room.fill(relative + general + plt), len(relative + general)
        for tag, start, length in ((DT.RELA, address, size), (DT.JMPREL, address + size, len(plt))):
            if tags.get(tag):
                move_section(image, tags[tag], start, length)
        if tags.get(DT.RELR):
            move_section(image, tags[DT.RELR], tags[DT.RELR], 0)
        room.remove(DT.RELR, DT.RELRSZ, DT.RELRENT)
        room.set({DT.RELA: address, DT.RELASZ: size, DT.RELAENT: RELA.size})
        if plt:
            room.set({DT.JMPREL: address + size})
        if DT.RELACOUNT in tags:
            room.set({DT.RELACOUNT: tags[DT.RELACOUNT] + len(relative) // RELA.size})


def _relocation_tables(image: Image) -> tuple[bytes, bytes, bytes]:
    """DT_RELR spelt out for x86-64, DT_RELA, and the PLT's, which some linkers count as part of DT_RELA."""
    relative = b"".join(
        RELA.pack(place, X86_64_RELATIVE, 0, *struct.unpack_from("<q", image.data, image.offset(place)))
        for place in _packed_places(image)
    )
    plt = image.table(DT.JMPREL, DT.PLTRELSZ)
    return relative, image.table(DT.RELA, DT.RELASZ).removesuffix(plt), plt


def _packed_places(image: Image) -> Iterator[int]:
    """An even word is an address; an odd one is a bitmap of the 63 words that follow."""
    following = 0
    for word in memoryview(image.table(DT.RELR, DT.RELRSZ)).cast("Q"):
        if word & 1:
            yield from (following + 8 * bit for bit in range(63) if word >> bit + 1 & 1)
            following += 8 * 63
        else:
            yield word
            following = word + 8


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


def _write_imports(room: Room, changes: Sequence[Import], needs: Mapping[int, Need], indexes: Sequence[int]) -> None:
    image, tags = room.image, room.image.tags
    for change in changes:
        at = image.start(DT.SYMTAB) + change.slot * SYMBOL.size
        if image.string(WORD.unpack_from(image.data, at)[0]) != change.name:
            WORD.pack_into(image.data, at, room.add_string(change.name))
        if DT.VERSYM in tags:
            struct.pack_into("<H", image.data, image.start(DT.VERSYM) + 2 * change.slot, indexes[change.slot])
    table, files = _version_table(needs, room)
    address = room.fill(table)
    if DT.VERNEED in tags:
        move_section(image, tags[DT.VERNEED], address, len(table), files)
        room.set({DT.VERNEED: address, DT.VERNEEDNUM: files})
    elif needs:
        raise DamagedElf("it has no version table to add to")
    if not needs:
        # The loader reads an empty table as one record, and symbols' indexes with no table as a null pointer.
        room.remove(DT.VERNEED, DT.VERNEEDNUM, *(() if DT.VERDEF in tags else (DT.VERSYM,)))


def _version_table(needs: Mapping[int, Need], room: Room) -> tuple[bytes, int]:
    ordered = sorted(needs.items(), key=lambda item: (item[1].library, item[0]))
    groups = [(library, list(group)) for library, group in groupby(ordered, key=lambda item: item[1].library)]
    table = b""
    for library, group in groups:
        following = 0 if library == groups[-1][0] else VERNEED.size + len(group) * VERNAUX.size
        table += VERNEED.pack(1, len(group), room.add_string(library), VERNEED.size, following)
        for index, need in group:
            following = 0 if index == group[-1][0] else VERNAUX.size
            flags = VER_FLG_WEAK * need.weak
            table += VERNAUX.pack(elf_hash(need.version), flags, index, room.add_string(need.version), following)
    return table, len(groups)
