"""The tables of a 64-bit little-endian ELF file, found as the loader finds them: through its segments.

pyelftools makes an object of every symbol, which takes minutes on a large wheel, and it cannot write.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

MAGIC = b"\x7fELF"
IDENT_64_LITTLE = MAGIC + b"\x02\x01"

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
DYNAMIC = struct.Struct("<QQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELA = struct.Struct("<QIIq")  # place, type, symbol, addend
VERNEED = struct.Struct("<HHIII")
VERNAUX = struct.Struct("<IHHII")
VERDEF = struct.Struct("<HHHHIII")
WORD = struct.Struct("<I")

PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_TLS, PT_GNU_STACK = 1, 2, 3, 4, 7, 0x6474E551


class DT(IntEnum):
    NEEDED = 1
    PLTRELSZ = 2
    HASH = 4
    STRTAB = 5
    SYMTAB = 6
    RELA = 7
    RELASZ = 8
    RELAENT = 9
    STRSZ = 10
    SONAME = 14
    RPATH = 15
    JMPREL = 23
    RUNPATH = 29
    FLAGS = 30
    RELRSZ = 35
    RELR = 36
    RELRENT = 37
    GNU_HASH = 0x6FFFFEF5
    VERSYM = 0x6FFFFFF0
    RELACOUNT = 0x6FFFFFF9
    FLAGS_1 = 0x6FFFFFFB
    VERDEF = 0x6FFFFFFC
    VERNEED = 0x6FFFFFFE
    VERNEEDNUM = 0x6FFFFFFF
    X86_64_PLT = 0x70000000
    X86_64_PLTSZ = 0x70000001
    X86_64_PLTENT = 0x70000003


class DamagedElf(Exception):
    pass


class Header(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    section_names: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    memory_size: int
    align: int


class Image:
    """An ELF file mapped into memory, with its segments and dynamic section parsed."""

    def __init__(self, data: mmap.mmap) -> None:
        self.data = data
        self.header = header = Header(*HEADER.unpack_from(data))
        table = self.bytes_at(header.segments_at, header.segment_count * SEGMENT.size)
        self.segments = [Segment(*fields) for fields in SEGMENT.iter_unpack(table)]
        ends = [each.offset + each.file_size for each in self.of_type(PT_LOAD) if each.file_size]
        if max([*ends, header.sections_at + header.section_count * SECTION.size]) > len(data):
            raise DamagedElf("it is truncated")
        self.entries = list(self._entries())
        self.tags = dict(self.entries)
        self._strings = self.table(DT.STRTAB, DT.STRSZ)

    def of_type(self, kind: int) -> list[Segment]:
        return [segment for segment in self.segments if segment.type == kind]

    def offset(self, address: int) -> int:
        """Return the file offset of a virtual address."""
        for segment in reversed(self.of_type(PT_LOAD)):
            if segment.address <= address < segment.address + segment.file_size:
                return address - segment.address + segment.offset
        raise DamagedElf(f"the address {address:#x} is in no segment")

    def start(self, tag: DT) -> int:
        if tag not in self.tags:
            raise DamagedElf(f"it has no DT_{tag.name}")
        return self.offset(self.tags[tag])

    def bytes_at(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.data):
            raise DamagedElf("it is truncated")
        return self.data[offset : offset + size]

    def table(self, tag: DT, size_tag: DT) -> bytes:
        """Return the bytes of the table that two dynamic tags locate, or nothing if the file has no such table."""
        return self.bytes_at(self.start(tag), self.tags[size_tag]) if self.tags.get(size_tag) else b""

    def string(self, at: int) -> str:
        return self._strings[at : self._strings.index(0, at)].decode(errors="backslashreplace")

    def chain(self, at: int, layout: struct.Struct) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Yield the offset and fields of each record of a version table. The last field is the distance to the next."""
        for _ in range(1 << 10):
            fields = layout.unpack_from(self.data, at)
            yield at, fields
            if not fields[-1]:
                return
            at += fields[-1]
        raise DamagedElf("a version table has no end")

    def _entries(self) -> Iterator[tuple[int, int]]:
        for segment in self.of_type(PT_DYNAMIC)[:1]:
            for index in range(segment.file_size // DYNAMIC.size):
                tag, value = DYNAMIC.unpack_from(self.data, self.offset(segment.address) + index * DYNAMIC.size)
                if not tag:
                    return
                yield tag, value


@contextmanager
def mapped(path: Path, *, writable: bool = False) -> Iterator[Image]:
    """Map an ELF file into memory. An out-of-bounds read inside the block is raised as DamagedElf."""
    access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
    try:
        with path.open("r+b" if writable else "rb") as file, mmap.mmap(file.fileno(), 0, access=access) as data:
            yield Image(data)
    except (struct.error, ValueError, OverflowError, TypeError, IndexError) as error:
        raise DamagedElf("it is truncated, or a table points outside it") from error
