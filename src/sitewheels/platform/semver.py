"""Semantic versions, as crates have them. Their order is not that of PEP 440."""

import re
from dataclasses import dataclass, field

_PATTERN = re.compile(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?", re.ASCII)


@dataclass(frozen=True, order=True)
class SemVer:
    release: tuple[int, int, int]
    is_final: bool
    prerelease: tuple[tuple[bool, int, str], ...]  # numbers come before words
    text: str = field(compare=False)

    @classmethod
    def parse(cls, text: str) -> "SemVer":
        """Read a version, taking a missing minor or patch number as 0. Raise ValueError for anything else."""
        if not (found := _PATTERN.fullmatch(text)):
            raise ValueError(f"{text!r} is not a semantic version")
        parts = found[4].split(".") if found[4] else []
        prerelease = tuple((False, int(part), "") if part.isdecimal() else (True, 0, part) for part in parts)
        return cls((int(found[1]), int(found[2] or 0), int(found[3] or 0)), not parts, prerelease, text)

    def is_compatible_with(self, other: "SemVer") -> bool:
        """Return whether cargo may take one for the other: they agree up to the first number that is not 0."""
        length = next((at + 1 for at, number in enumerate(self.release) if number), 3)
        return self.release[:length] == other.release[:length]

    def __str__(self) -> str:
        return self.text
