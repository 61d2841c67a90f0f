"""Turning a library into a private copy, which can share a process with any other release of the same library."""

from collections.abc import Callable
from pathlib import Path

from sitewheels.elf.editor import weaken_if_unique
from sitewheels.elf.image import DT, HEADER, SECTION, VERDEF, WORD, DamagedElf, Image, mapped
from sitewheels.elf.patchelf import patchelf
from sitewheels.elf.reader import symbol_count
from sitewheels.probe.libraries import elf_hash

SHF_ALLOC = 2
VER_FLG_BASE = 1
VERDEF_HASH_OFFSET = 8


def make_private(path: Path, soname: str, rename_version: Callable[[str], str]) -> None:
    """Strip a library, and give it another soname, other version names of the same length, and no unique symbols.

    The soname alone would not do. The loader binds an import to the first symbol in the process that has its name and
    version, whichever library was asked for.
    """
    _strip(path)
    with mapped(path, writable=True) as image:
        _rename_versions(image, rename_version)
        for slot in range(symbol_count(image, set())):
            weaken_if_unique(image, slot)
    patchelf("--set-soname", soname, path)


def _strip(path: Path) -> None:
    """Remove the sections that follow the last one that is loaded: debug information and the static symbol table."""
    with mapped(path) as image:
        header = image.header
        sections = list(SECTION.iter_unpack(image.bytes_at(header.sections_at, header.section_count * SECTION.size)))
        kept = sections[: 1 + max(number for number, section in enumerate(sections) if section[2] & SHF_ALLOC)]
        content = bytearray(image.bytes_at(0, max(each.offset + each.file_size for each in image.segments)))
        names = sections[header.section_names]
        kept.append((*names[:4], len(content), *names[5:]))
        content += image.bytes_at(names[4], names[5])
    content += bytes(-len(content) % 8)
    header = header._replace(sections_at=len(content), section_count=len(kept), section_names=len(kept) - 1)
    HEADER.pack_into(content, 0, *header)
    path.write_bytes(content + b"".join(SECTION.pack(*section) for section in kept))


def _rename_versions(image: Image, rename: Callable[[str], str]) -> None:
    names = {}
    for at, (_, flags, _, _, _, first_name, _) in image.chain(image.start(DT.VERDEF), VERDEF):
        if not flags & VER_FLG_BASE:
            (place,) = WORD.unpack_from(image.data, at + first_name)
            new = rename(image.string(place))  # `string` reads the table as it was before these edits
            names[image.start(DT.STRTAB) + place] = new.encode()
            WORD.pack_into(image.data, at + VERDEF_HASH_OFFSET, elf_hash(new))
    for start, name in names.items():
        image.data[start : start + len(name)] = name
    # The linker stores a string inside another that ends with it, such as OMP_1.0 in GOMP_1.0.
    if any(image.bytes_at(start, len(name) + 1) != name + b"\0" for start, name in names.items()):
        raise DamagedElf("its versions cannot be renamed in place")
