"""A wheel on disk."""

from functools import cached_property
from pathlib import Path

from packaging.tags import Tag

from sitewheels.platform.cpu import CpuLevel
from sitewheels.util.files import sha256_of
from sitewheels.wheel import sbom
from sitewheels.wheel.archive import read_metadata
from sitewheels.wheel.binaries import Binaries, read_binaries
from sitewheels.wheel.metadata import Metadata
from sitewheels.wheel.name import parse_name
from sitewheels.wheel.record import Record, load_record


class Wheel:
    """A wheel file. Its metadata, hash, record and binaries are each read on first use, and only once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = parse_name(path.name)
        self._binaries: Binaries | None = None

    @classmethod
    def open(cls, path: Path) -> "Wheel":
        """Return the wheel with its metadata read, so that a missing or damaged file is an error at once."""
        wheel = cls(path)
        wheel.metadata = read_metadata(path)
        return wheel

    def __str__(self) -> str:
        return self.path.name

    @cached_property
    def metadata(self) -> Metadata:
        return read_metadata(self.path)

    @cached_property
    def sha256(self) -> str:
        return sha256_of(self.path)

    @cached_property
    def record(self) -> Record:
        """The record beside the wheel, or an empty one. Assign to it for a wheel whose record is kept elsewhere."""
        return load_record(self.path, self.sha256)

    def binaries(self, scratch: Path | None = None) -> Binaries:
        """Verify the wheel against its RECORD and read its ELF files, which are briefly extracted under `scratch`."""
        if self._binaries is None:
            self._binaries = read_binaries(self.path, scratch)
        return self._binaries

    @property
    def tags(self) -> frozenset[Tag]:
        return self.name.tags

    @property
    def requires_python(self) -> str:
        return self.metadata.requires_python

    @property
    def cpu(self) -> CpuLevel:
        """The highest CPU level that its record, its SBOM or, once they have been read, its ELF files give."""
        noted = [elf.cpu for elf in self._binaries.files.values()] if self._binaries else []
        return max(self.record.cpu, self.cpu_in_sbom, *noted, key=lambda level: level.rank)

    @property
    def cpu_in_sbom(self) -> CpuLevel:
        return sbom.declared_cpu(self._sbom_properties)

    @property
    def run_modules(self) -> tuple[str, ...]:
        """The modules that must be loaded to use it, as its recipe named them."""
        return sbom.declared_modules(self._sbom_properties)

    @property
    def compiled_by_site(self) -> bool:
        return self.record.build is not None or sbom.PROFILE_PROPERTY in self._sbom_properties

    @cached_property
    def _sbom_properties(self) -> dict[str, str]:
        return sbom.read_properties(self.path)
