"""glibc versions."""

import re
from dataclasses import dataclass

from sitewheels.util.errors import BadInput


@dataclass(frozen=True, order=True)
class GlibcVersion:
    """A release of glibc 2, such as 2.17."""

    minor: int

    @classmethod
    def parse(cls, text: str) -> "GlibcVersion":
        if not (match := re.fullmatch(r"2\.([0-9]{1,2})", text)):
            hint = "Give one such as 2.17; `ldd --version` shows a node's."
            raise BadInput(f"{text!r} is not a glibc version", hint=hint)
        return cls(int(match[1]))

    @classmethod
    def of_symbol_version(cls, version: str) -> "GlibcVersion | None":
        """Return the release that introduced a symbol version such as GLIBC_2.2.5, or None if it has another form."""
        match = re.fullmatch(r"GLIBC_2\.([0-9]+)(\.[0-9]+)?", version)
        return cls(int(match[1])) if match else None

    def __str__(self) -> str:
        return f"2.{self.minor}"


# What a file needs if it uses nothing of glibc: every release is at least this one.
ANY_GLIBC = GlibcVersion(0)
# CentOS 7's, and the oldest that sitewheels builds for and lowers to.
BASELINE_GLIBC = GlibcVersion(17)
# What a file needs if no release is known to load it, as with GLIBC_PRIVATE: it is later than every real release.
UNRELEASED_GLIBC = GlibcVersion(100)
