"""A wheel as `check` and `repair` see it: its tags and its ELF files."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from sitewheels import wheels
from sitewheels.archives import invalid, open_zip
from sitewheels.elf.image import MAGIC
from sitewheels.elf.reader import Elf
from sitewheels.repair import glibc
from sitewheels.repair.contents import EXTENSION, Link, all_links, is_extension, read_files


@dataclass(frozen=True)
class Package:
    wheel: Path
    machine: str  # that of most of its ELF files; empty if it has none
    files: dict[str, Elf]  # for that machine
    foreign: dict[str, Elf]

    @cached_property
    def platforms(self) -> list[str]:
        return _platforms(self.wheel)

    @cached_property
    def links(self) -> list[Link]:
        return all_links(self.files)

    @cached_property
    def outside(self) -> list[Link]:
        return [link for link in self.links if not link.provider]

    @cached_property
    def exports(self) -> frozenset[str]:
        return frozenset().union(*(elf.exports for elf in self.files.values()))

    @cached_property
    def release(self) -> int:
        """The oldest glibc that its files allow."""
        return max((glibc.release_of_file(elf, self.exports) for elf in self.files.values()), default=0)

    @property
    def floor(self) -> str:
        return f"2.{self.release}" if 0 < self.release < glibc.NO_RELEASE else ""


def read_package(wheel: Path, scratch: Path | None = None) -> Package:
    """Verify the wheel, and read it without unpacking more than its ELF files."""
    wheels.parse_name(wheel.name)
    with TemporaryDirectory(dir=scratch) as tree:
        wheels.unpack(wheel, Path(tree), starting_with=MAGIC)
        return read_tree(wheel, Path(tree))


def read_tree(wheel: Path, tree: Path) -> Package:
    files = read_files(tree, wheel)
    if any("linux" in platform for platform in _platforms(wheel)):
        with open_zip(wheel) as archive:
            modules = [name for name in archive.namelist() if EXTENSION.fullmatch(name) and "darwin" not in name]
        if broken := [name for name in modules if name not in files]:
            raise invalid(wheel, f"{broken[0]} is named like an extension module, and is not an ELF library")
    # Test data and helpers for other machines are common, so the tag breaks the tie where no extension module does.
    counted = [elf for name, elf in files.items() if is_extension(name, elf)] or list(files.values())
    machines = [machine for machine, _ in Counter(elf.machine for elf in counted).most_common()]
    tagged = machines_of(_platforms(wheel))
    machine = next((each for each in machines if each in tagged), machines[0] if machines else "")
    own = {name: elf for name, elf in files.items() if elf.machine == machine}
    return Package(wheel, machine, own, {name: elf for name, elf in files.items() if name not in own})


def machines_of(platforms: Iterable[str]) -> set[str]:
    return {re.sub(r"^[a-z]+\d*(_\d+_\d+)?_", "", platform) for platform in platforms if platform != "any"}


def _platforms(wheel: Path) -> list[str]:
    return sorted({tag.platform for tag in wheels.parse_name(wheel.name).tags})
