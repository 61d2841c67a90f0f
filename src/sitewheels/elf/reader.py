"""What an ELF file asks of the loader, and what it offers."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sitewheels.elf.image import (
    DT,
    IDENT_64_LITTLE,
    MAGIC,
    PT_GNU_STACK,
    PT_INTERP,
    PT_LOAD,
    PT_NOTE,
    PT_TLS,
    RELA,
    SYMBOL,
    VERDEF,
    VERNAUX,
    VERNEED,
    WORD,
    DamagedElf,
    Image,
    mapped,
)

MACHINES = {62: "x86_64", 183: "aarch64", 21: "ppc64le"}
UNREAD_MACHINES = {3: "i686", 21: "ppc64", 22: "s390x", 40: "armv7l", 243: "riscv64", 258: "loongarch64"}
ET_EXEC, ET_DYN = 2, 3
STB_WEAK, VER_FLG_WEAK, DF_STATIC_TLS, VERSION_INDEX = 2, 2, 0x10, 0x7FFF
NT_GNU_PROPERTY, X86_ISA_NEEDED = 5, 0xC0008002


class Need(NamedTuple):
    """A version that a library must define, whether or not a symbol uses it."""

    library: str
    version: str
    weak: bool = False


class Import(NamedTuple):
    slot: int  # in the symbol table
    name: str
    library: str  # both are empty for an unversioned symbol
    version: str
    weak: bool  # the loader goes on without it

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


@dataclass(frozen=True)
class Elf:
    machine: str  # all else is left empty unless this is one of MACHINES
    program: bool = False
    soname: str = ""
    needed: tuple[str, ...] = ()
    search_path: tuple[str, ...] = ()
    runpath: bool = False  # the search path is a DT_RUNPATH, which neither inherits nor is inherited
    needs: tuple[Need, ...] = ()
    imports: tuple[Import, ...] = ()
    exports: frozenset[str] = frozenset()
    versions: frozenset[str] = frozenset()
    packed_relocations: bool = False
    split_relocations: bool = False  # the PLT's do not come straight after the others
    isa_level: int = 0  # N of x86-64-vN, where a note demands it
    static_tls: int = 0  # bytes
    executable_stack: bool = False
    page_size: int = 1 << 30  # the largest that its segments can be mapped with


def read_elf(path: Path) -> Elf | None:
    """None for what no loader takes: other formats, object files, core dumps, GPU code."""
    with path.open("rb") as file:
        start = file.read(20)
    if not start.startswith(MAGIC):
        return None
    if len(start) < 20:
        raise DamagedElf("it is truncated")
    kind, number = struct.unpack_from(">HH" if start[5] == 2 else "<HH", start, 16)
    if kind not in (ET_EXEC, ET_DYN):
        return None
    if not start.startswith(IDENT_64_LITTLE) or number not in MACHINES:
        return Elf(UNREAD_MACHINES.get(number, f"machine {number}"))
    if start[7] not in (0, 3):  # System V, GNU
        return Elf(f"{MACHINES[number]} under another operating system")
    with mapped(path) as image:
        return _describe(image)


def read_needs(image: Image) -> dict[int, Need]:
    """By the index with which symbols refer to them."""
    needs = {}
    for at, (_, _, library, first, _) in (
        image.chain(image.start(DT.VERNEED), VERNEED) if DT.VERNEED in image.tags else ()
    ):
        for _, (_, flags, index, name, _) in image.chain(at + first, VERNAUX):
            needs[index & VERSION_INDEX] = Need(image.string(library), image.string(name), bool(flags & VER_FLG_WEAK))
    return needs


def read_definitions(image: Image) -> dict[int, str]:
    chain = image.chain(image.start(DT.VERDEF), VERDEF) if DT.VERDEF in image.tags else ()
    return {fields[2]: image.string(WORD.unpack_from(image.data, at + fields[5])[0]) for at, fields in chain}


def read_version_indexes(image: Image, count: int) -> list[int]:
    if DT.VERSYM not in image.tags:
        return [1] * count
    return [each & VERSION_INDEX for each in memoryview(image.bytes_at(image.start(DT.VERSYM), 2 * count)).cast("H")]


def relocated_symbols(image: Image) -> set[int]:
    # The relative relocations come first, and name no symbol.
    data = image.table(DT.RELA, DT.RELASZ)[image.tags.get(DT.RELACOUNT, 0) * RELA.size :]
    return {symbol for _, _, symbol, _ in RELA.iter_unpack(data + image.table(DT.JMPREL, DT.PLTRELSZ))}


def symbol_count(image: Image, relocated: set[int]) -> int:
    """No field holds it: it is the last symbol that a hash table or a relocation reaches."""
    if DT.GNU_HASH in image.tags:
        buckets, count, blooms, _ = struct.unpack_from("<4I", image.data, at := image.start(DT.GNU_HASH))
        at += 16 + 8 * blooms
        last = max(memoryview(image.bytes_at(at, 4 * buckets)).cast("I"), default=0)
        if last >= count:
            while not WORD.unpack_from(image.data, at + 4 * (buckets + last - count))[0] & 1:
                last += 1
            count = last + 1
    else:
        (count,) = WORD.unpack_from(image.data, image.start(DT.HASH) + 4)
    return max(int(count), max(relocated, default=0) + 1)


def _describe(image: Image) -> Elf:
    tags, needs, loads = image.tags, read_needs(image), image.of_type(PT_LOAD)
    if not loads:
        raise DamagedElf("it has no segment to load")
    imports, exports = _symbols(image, needs) if DT.SYMTAB in tags else ((), frozenset[str]())
    path = tags.get(DT.RUNPATH, tags.get(DT.RPATH))
    shifts = [each.address - each.offset for each in loads if each.address != each.offset]
    machine = MACHINES[image.header.machine]
    stacks = [each.flags for each in image.of_type(PT_GNU_STACK)] or [machine == "x86_64"]  # the default there
    return Elf(
        machine=machine,
        program=image.header.type == ET_EXEC or (bool(image.of_type(PT_INTERP)) and DT.SONAME not in tags),
        soname=image.string(tags[DT.SONAME]) if DT.SONAME in tags else "",
        needed=tuple(image.string(value) for tag, value in image.entries if tag == DT.NEEDED),
        search_path=tuple(image.string(path).split(":")) if path is not None and image.string(path) else (),
        runpath=DT.RUNPATH in tags,
        needs=tuple(needs.values()),
        imports=imports,
        exports=exports,
        versions=frozenset(read_definitions(image).values()),
        packed_relocations=bool(tags.get(DT.RELRSZ)),
        split_relocations=_has_split_relocations(tags),
        isa_level=max(_isa_masks(image), default=0).bit_length(),
        static_tls=sum(each.memory_size for each in image.of_type(PT_TLS) if tags.get(DT.FLAGS, 0) & DF_STATIC_TLS),
        executable_stack=any(flags & 1 for flags in stacks),
        page_size=min([Elf.page_size, *(shift & -shift for shift in shifts)]),
    )


def _has_split_relocations(tags: dict[int, int]) -> bool:
    start, size, plt, plt_size = (tags.get(tag, 0) for tag in (DT.RELA, DT.RELASZ, DT.JMPREL, DT.PLTRELSZ))
    return bool(size and plt_size) and start + size not in (plt, plt + plt_size)


def _symbols(image: Image, needs: dict[int, Need]) -> tuple[tuple[Import, ...], frozenset[str]]:
    relocated = relocated_symbols(image)
    count = symbol_count(image, relocated)
    table = SYMBOL.iter_unpack(image.bytes_at(image.start(DT.SYMTAB), count * SYMBOL.size))
    imports, exports = [], set()
    for slot, ((name, info, _, section, _, _), index) in enumerate(
        zip(table, read_version_indexes(image, count), strict=True)
    ):
        # A program's copy of a library's variable is defined, and yet an import.
        if need := needs.get(index):
            imports.append(
                Import(slot, image.string(name), need.library, need.version, info >> 4 == STB_WEAK and not section)
            )
        elif section and info >> 4:
            exports.add(image.string(name))
        elif not section and name and slot in relocated:
            imports.append(Import(slot, image.string(name), "", "", info >> 4 == STB_WEAK))
    return tuple(imports), frozenset(exports)


def _isa_masks(image: Image) -> Iterator[int]:
    for segment in image.of_type(PT_NOTE) if MACHINES[image.header.machine] == "x86_64" else ():
        notes, at = image.bytes_at(segment.offset, segment.file_size), 0
        while segment.align == 8 and at + 16 <= len(notes):
            _, size, kind, owner = struct.unpack_from("<III4s", notes, at)
            at, end = at + 16, min(at + 16 + size, len(notes))
            while (kind, owner) == (NT_GNU_PROPERTY, b"GNU\0") and at + 12 <= end:
                name, length, value = struct.unpack_from("<III", notes, at)
                if name == X86_ISA_NEEDED:
                    yield value & 0xF
                at += 8 + length + -length % 8
            at = end + -end % 8
