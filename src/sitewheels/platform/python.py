"""CPython versions."""

import re
from dataclasses import dataclass
from functools import lru_cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from sitewheels.probe.facts import python_version
from sitewheels.util.errors import BadInput


@dataclass(frozen=True, order=True)
class PythonVersion:
    """A minor version of CPython 3, such as 3.11, or its free-threaded build, such as 3.14t."""

    minor: int
    free_threaded: bool = False

    @classmethod
    def parse(cls, text: str) -> "PythonVersion":
        """Read a version as people write it: `3.11`, `3.14t`, `python3.11`, `cp311` or `3.11.7`."""
        found = re.fullmatch(r"(?:c?python|cp|py)?[ /-]?3\.?(\d+)(?:\.\d+)?(t?)", text.strip().lower())
        if not found:
            raise BadInput(f"{text!r} is not a Python version", hint="Write it like 3.11, or 3.14t for free-threaded.")
        if found[1] == "1":
            raise BadInput("Python 3.1 is too old", hint='Did you mean "3.10"?')
        if int(found[1]) < OLDEST_PYTHON.minor:
            hint = f"Stacks and targets need Python {OLDEST_PYTHON} or later."
            raise BadInput(f"Python 3.{found[1]} is too old", hint=hint)
        return cls(int(found[1]), bool(found[2]))

    @classmethod
    def running(cls) -> "PythonVersion":
        """Return the version of the interpreter that runs sitewheels."""
        return cls.parse(python_version())

    def __str__(self) -> str:
        return f"{self.series}t" if self.free_threaded else self.series

    @property
    def series(self) -> str:
        """The version without the free-threading suffix: `3.14` for 3.14t."""
        return f"3.{self.minor}"

    @property
    def assumed_release(self) -> str:
        """The full version to assume when no interpreter was asked: one later than every real micro release."""
        return f"{self.series}.99"

    @property
    def interpreter_tag(self) -> str:
        return f"cp3{self.minor}"

    @property
    def abi_tag(self) -> str:
        return f"{self.interpreter_tag}t" if self.free_threaded else self.interpreter_tag

    def satisfies(self, specifier: str, release: str = "") -> bool:
        """Evaluate a Requires-Python specifier for `release`, or else for the assumed release.

        An invalid specifier is satisfied, because pip ignores it.
        """
        return _allows(specifier, release or self.assumed_release)


@lru_cache(maxsize=4096)
def _allows(specifier: str, release: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(release, prereleases=True)
    except InvalidSpecifier:
        return True


OLDEST_PYTHON = PythonVersion(8)
NEWEST_RELEASED_PYTHON = PythonVersion(14)
# Future versions are listed too, because abi3 and pure-Python wheels fit them.
PYTHONS = (
    *(PythonVersion(minor) for minor in range(OLDEST_PYTHON.minor, 30)),
    *(PythonVersion(minor, free_threaded=True) for minor in range(13, 30)),
)
RELEASED_PYTHONS = tuple(each for each in PYTHONS if each <= NEWEST_RELEASED_PYTHON and not each.free_threaded)
