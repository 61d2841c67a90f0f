"""CPU levels: the instruction sets that a wheel may use and that a processor offers."""

from enum import StrEnum

from sitewheels.probe import cpu
from sitewheels.util.errors import BadInput, nearest


class CpuLevel(StrEnum):
    """An x86-64 microarchitecture level, lowest first. Other architectures have only GENERIC."""

    GENERIC = "generic"
    X86_64_V2 = "x86-64-v2"
    X86_64_V3 = "x86-64-v3"
    X86_64_V4 = "x86-64-v4"

    @classmethod
    def parse(cls, text: str) -> "CpuLevel":
        try:
            return cls(text)
        except ValueError:
            raise BadInput(f"there is no CPU level {text!r}", hint=nearest(text, map(str, cls))) from None

    @classmethod
    def running(cls) -> "CpuLevel":
        """Return the level of this machine's processor."""
        return cls(cpu.cpu_level())

    @property
    def rank(self) -> int:
        return list(CpuLevel).index(self)

    def can_run(self, required: "CpuLevel") -> bool:
        """Return whether a processor of this level runs code that was compiled for `required`."""
        return self.rank >= required.rank

    @property
    def features(self) -> list[str]:
        """The /proc/cpuinfo flags that this level has beyond GENERIC."""
        return [flag for level, flags in cpu.LEVELS.items() if self.can_run(CpuLevel(level)) for flag in flags]
