"""The ELF files of a wheel, taken together."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from sitewheels.elf import glibc
from sitewheels.elf.image import MAGIC
from sitewheels.elf.reader import Elf
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.glibc import ANY_GLIBC, UNRELEASED_GLIBC, GlibcVersion
from sitewheels.platform.tags import architectures_of, is_linux
from sitewheels.util.archives import invalid, open_zip
from sitewheels.wheel.archive import unpack
from sitewheels.wheel.linking import EXTENSION, LibraryRequest, Link, all_links, is_extension, read_files
from sitewheels.wheel.name import parse_name


@dataclass(frozen=True)
class Binaries:
    """A wheel's ELF files, by their names in the wheel."""

    architecture: Architecture | None  # that of most of the files; None if there are none
    files: dict[str, Elf]  # for that architecture
    foreign: dict[str, Elf]  # for any other

    @cached_property
    def links(self) -> list[Link]:
        return all_links(self.files)

    @cached_property
    def external_links(self) -> list[Link]:
        """The links to libraries that the loader would not find inside the wheel."""
        return [link for link in self.links if not link.provider]

    @cached_property
    def interpreters(self) -> dict[str, LibraryRequest]:
        """The programs that name another loader than the usual one, each with the request for it."""
        unusual = {name: elf.interpreter for name, elf in self.files.items() if glibc.has_unusual_interpreter(elf)}
        return {name: LibraryRequest(interpreter, (), (), False) for name, interpreter in unusual.items()}

    @cached_property
    def external_requests(self) -> frozenset[LibraryRequest]:
        """All that the files need from outside the wheel."""
        return frozenset([*(link.request for link in self.external_links), *self.interpreters.values()])

    @cached_property
    def exports(self) -> frozenset[str]:
        return frozenset().union(*(elf.exports for elf in self.files.values()))

    @cached_property
    def required_glibc(self) -> GlibcVersion:
        """The oldest glibc that loads every file."""
        return max((glibc.required_by_file(elf, self.exports) for elf in self.files.values()), default=ANY_GLIBC)

    @property
    def glibc_floor(self) -> GlibcVersion | None:
        """`required_glibc` if that is a real release, for reports and records."""
        return self.required_glibc if ANY_GLIBC < self.required_glibc < UNRELEASED_GLIBC else None

    def imports_with(self, versions: Container[str]) -> list[str]:
        """Return the imported symbols that have one of these versions, each as `name@version`."""
        return sorted({str(each) for elf in self.files.values() for each in elf.imports if each.version in versions})


def read_binaries(wheel: Path, scratch: Path | None = None) -> Binaries:
    """Verify a wheel and read its ELF files. Nothing else is extracted."""
    with TemporaryDirectory(dir=scratch) as tree:
        unpack(wheel, Path(tree), starting_with=MAGIC)
        return read_unpacked_binaries(wheel, Path(tree))


def read_unpacked_binaries(wheel: Path, tree: Path) -> Binaries:
    """Read the ELF files in `tree`, where `wheel` was unpacked."""
    files, platform_tags = read_files(tree, wheel), parse_name(wheel.name).platform_tags
    if any(map(is_linux, platform_tags)):
        with open_zip(wheel) as archive:
            modules = [name for name in archive.namelist() if EXTENSION.fullmatch(name) and "darwin" not in name]
        if broken := [name for name in modules if name not in files]:
            raise invalid(wheel, f"{broken[0]} is named like an extension module, and is not an ELF library")
    # Test data and helpers for other architectures are common, so extension modules decide, and then the tag.
    deciding = [elf for name, elf in files.items() if is_extension(name, elf)] or list(files.values())
    by_count = [architecture for architecture, _ in Counter(elf.architecture for elf in deciding).most_common()]
    tagged = [each for each in by_count if each in architectures_of(platform_tags)]
    architecture = next(iter(tagged or by_count), None)
    own = {name: elf for name, elf in files.items() if elf.architecture == architecture}
    return Binaries(architecture, own, {name: elf for name, elf in files.items() if name not in own})
