"""How a wheel is to be repaired."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sitewheels.platform.glibc import ANY_GLIBC, GlibcVersion


@dataclass(frozen=True)
class RepairOptions:
    mode: Literal["portable", "site"] = "portable"  # copy libraries into the wheel, or link to them where they are
    rpaths: tuple[str, ...] = ()
    add_origin: bool = False
    libraries: Mapping[str, Path] = field(default_factory=dict)  # copies of the stack's libraries, by soname
    library_dirs: Mapping[str, str] = field(default_factory=dict)  # where the stack keeps them, by soname
    build_dirs: tuple[Path, ...] = ()  # no RPATH may point into these
    exclude: tuple[str, ...] = ()  # patterns of libraries never to copy, beyond the site's
    linked_glibc: GlibcVersion = ANY_GLIBC  # the newest that it may have been linked on, if it has no manylinux tag
