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
    STB_GNU_UNIQUE,
    STB_WEAK,
    UNVERSIONED,
    VER_FLG_WEAK,
    Import,
    Need,
    read_definitions,
    read_needs,
    read_version_indexes,
    relocated_symbols,
    symbol_count,
)
from sitewheels.elf.string_table import StringTableSpace, move_section, reserve_space
from sitewheels.probe.libraries import elf_hash

SYMBOL_INFO_OFFSET = 4
X86_64_JUMP_SLOT, X86_64_RELATIVE = 7, 8


def rebind(
    path: Path,
    changes: Sequence[Import],
    *,
    add: Iterable[str] = (),
    drop: Collection[Need] = (),
    replace: Mapping[str, str] | None = None,
) -> None:
    """Replace imported symbols, each in its own slot of the symbol table, and add needed libraries.

    A version need is removed if it loses its last symbol, or if it is in `drop` and has none. Each library in `replace`
    gives its place among the needed ones to another, or is removed if that is "".
    """
    replace = replace or {}
    with mapped(path) as image:
        needs, indexes = _plan(image, changes, drop)
        needed = {image.string(value) for tag, value in image.entries if tag == DT.NEEDED}
    wanted = {*add, *(change.library for change in changes if change.library)}
    libraries = sorted(wanted - needed - set(replace.values()))
    texts = [*(change.name for change in changes), *(text for need in needs.values() for text in need[:2])]
    texts += replace.values()
    size = sum(len(text.encode()) + 1 for text in set(texts)) + len(needs) * (VERNEED.size + VERNAUX.size)
    with reserve_space(path, size, libraries) as space:
        _replace_libraries(space, replace)
        _write_imports(space, changes, needs, indexes)


def simplify_relocations(path: Path) -> None:
    """Rewrite the relocations as one table that every loader reads: no DT_RELR, and the PLT's straight after.

    The marks of `-z mark-plt` are removed too. They only let a new loader speed the PLT up.
    """
    with mapped(path) as image:
        size = sum(map(len, _relocation_tables(image)))
    with reserve_space(path, size, ()) as space:
        image, tags = space.image, space.image.tags
        relative, general, plt = _relocation_tables(image)
        address, size = space.fill(relative + general + plt), len(relative + general)
        for tag, start, length in ((DT.RELA, address, size), (DT.JMPREL, address + size, len(plt))):
            if tags.get(tag):
                move_section(image, tags[tag], start, length)
        if tags.get(DT.RELR):
            move_section(image, tags[DT.RELR], tags[DT.RELR], 0)
        space.remove(DT.RELR, DT.RELRSZ, DT.RELRENT, DT.X86_64_PLT, DT.X86_64_PLTSZ, DT.X86_64_PLTENT)
        space.set({DT.RELA: address, DT.RELASZ: size, DT.RELAENT: RELA.size})
        if plt:
            space.set({DT.JMPREL: address + size})
        if DT.RELACOUNT in tags:
            space.set({DT.RELACOUNT: tags[DT.RELACOUNT] + len(relative) // RELA.size})


def weaken_if_unique(image: Image, slot: int) -> None:
    """Make a GNU_UNIQUE symbol weak. The loader binds a unique one by its name alone, whatever its version."""
    at = image.start(DT.SYMTAB) + slot * SYMBOL.size + SYMBOL_INFO_OFFSET
    if image.data[at] >> 4 == STB_GNU_UNIQUE:
        image.data[at] = STB_WEAK << 4 | image.data[at] & 0xF


def _relocation_tables(image: Image) -> tuple[bytes, bytes, bytes]:
    """Return three RELA tables: DT_RELR unpacked, DT_RELA without any PLT entries, and the PLT's."""
    relative = b"".join(
        RELA.pack(place, X86_64_RELATIVE, 0, *struct.unpack_from("<q", image.data, image.offset(place)))
        for place in _packed_places(image)
    )
    plt = image.table(DT.JMPREL, DT.PLTRELSZ)
    unmarked = b"".join(
        RELA.pack(place, kind, symbol, 0 if kind == X86_64_JUMP_SLOT else addend)
        for place, kind, symbol, addend in RELA.iter_unpack(plt)
    )
    return relative, image.table(DT.RELA, DT.RELASZ).removesuffix(plt), unmarked


def _packed_places(image: Image) -> Iterator[int]:
    """Decode DT_RELR into addresses. An even word is an address, and an odd one a bitmap of the next 63 words."""
    following = 0
    for word in memoryview(image.table(DT.RELR, DT.RELRSZ)).cast("Q"):
        if word & 1:
            yield from (following + 8 * bit for bit in range(63) if word >> bit + 1 & 1)
            following += 8 * 63
        else:
            yield word
            following = word + 8


def _plan(image: Image, changes: Sequence[Import], drop: Collection[Need]) -> tuple[dict[int, Need], list[int]]:
    """Return the version needs after the changes, by index, and the version index of each symbol."""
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


def _replace_libraries(space: StringTableSpace, replace: Mapping[str, str]) -> None:
    entries = []
    for tag, value in space.entries:
        if tag != DT.NEEDED or (library := space.image.string(value)) not in replace:
            entries.append((tag, value))
        elif replace[library]:
            entries.append((tag, space.add_string(replace[library])))
    space.entries = entries


def _write_imports(
    space: StringTableSpace, changes: Sequence[Import], needs: Mapping[int, Need], indexes: Sequence[int]
) -> None:
    image, tags = space.image, space.image.tags
    for change in changes:
        at = image.start(DT.SYMTAB) + change.slot * SYMBOL.size
        if image.string(WORD.unpack_from(image.data, at)[0]) != change.name:
            WORD.pack_into(image.data, at, space.add_string(change.name))
        weaken_if_unique(image, change.slot)
        if DT.VERSYM in tags:
            struct.pack_into("<H", image.data, image.start(DT.VERSYM) + 2 * change.slot, indexes[change.slot])
    table, files = _version_table(needs, space)
    address = space.fill(table)
    if DT.VERNEED in tags:
        move_section(image, tags[DT.VERNEED], address, len(table), files)
        space.set({DT.VERNEED: address, DT.VERNEEDNUM: files})
    elif needs:
        raise DamagedElf("it has no version table to add to")
    if not needs:
        # The loader reads an empty table as one record, and symbols' indexes with no table as a null pointer.
        space.remove(DT.VERNEED, DT.VERNEEDNUM)
        if DT.VERDEF not in tags:
            space.remove(DT.VERSYM)


def _version_table(needs: Mapping[int, Need], space: StringTableSpace) -> tuple[bytes, int]:
    ordered = sorted(needs.items(), key=lambda item: (item[1].library, item[0]))
    groups = [(library, list(group)) for library, group in groupby(ordered, key=lambda item: item[1].library)]
    table = b""
    for library, group in groups:
        following = 0 if library == groups[-1][0] else VERNEED.size + len(group) * VERNAUX.size
        table += VERNEED.pack(1, len(group), space.add_string(library), VERNEED.size, following)
        for index, need in group:
            following = 0 if index == group[-1][0] else VERNAUX.size
            flags = VER_FLG_WEAK if need.weak else 0
            table += VERNAUX.pack(elf_hash(need.version), flags, index, space.add_string(need.version), following)
    return table, len(groups)
