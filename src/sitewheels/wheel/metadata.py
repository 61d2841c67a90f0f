"""Core metadata: a wheel's METADATA, or an sdist's PKG-INFO."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from email.parser import HeaderParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, Specifier
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sitewheels.util.errors import BadInput
from sitewheels.wheel.name import WheelName

_NAME_AND_EXTRAS = re.compile(r"\s*([A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)\s*(\[[^\]]*\])?")
_CLAUSE = re.compile(r"(===|[<>=!~]=|[<>])\s*['\"]?([\w.*+]+)")


@dataclass(frozen=True)
class Metadata:
    """The fields that sitewheels uses, as text. A field that is absent is empty."""

    content: bytes
    name: str
    version: str
    summary: str
    requires_python: str
    requires_dist: tuple[str, ...]

    @classmethod
    def parse(cls, content: bytes) -> "Metadata":
        headers = HeaderParser().parsestr(content.decode(errors="replace"))

        def values(field: str) -> list[str]:
            return [" ".join(value.split()) for value in headers.get_all(field, [])]

        def first(field: str) -> str:
            return next(iter(values(field)), "")

        requires_dist = tuple(values("Requires-Dist"))
        return cls(content, first("Name"), first("Version"), first("Summary"), first("Requires-Python"), requires_dist)

    def dependencies(self) -> list[Requirement]:
        """Parse Requires-Dist. Markers are not evaluated."""
        return declared_requirements(self.requires_dist)

    def agrees_with(self, name: WheelName) -> bool:
        """Return whether it has the project and version of a wheel's file name, as installers demand."""
        try:
            return (canonicalize_name(self.name), Version(self.version)) == (name.project, name.version)
        except InvalidVersion:
            return False


def declared_requirements(texts: Iterable[str]) -> list[Requirement]:
    """Parse the requirements that a release declares, keeping what can be read of an invalid one.

    pip took forms such as `PyYAML (>=5.1.*)` until 24.1, so published releases have them, and nobody can correct those.
    """
    return [requirement for text in texts if (requirement := _lenient_requirement(text))]


def _lenient_requirement(text: str) -> Requirement | None:
    with suppress(ValueError, SyntaxError, RecursionError):
        return Requirement(text)
    wanted, _, marker = text.partition(";")
    named = _NAME_AND_EXTRAS.match(wanted)
    if not named or "://" in wanted:
        return None
    clauses = []
    for operator, version in _CLAUSE.findall(wanted[named.end() :]):
        if operator not in ("==", "!="):
            version = re.sub(r"\.?[*+].*", "", version)
        with suppress(InvalidSpecifier):
            clauses.append(str(Specifier(operator + version)))
    specifier = ",".join(clauses)
    # A marker that cannot be read must not make the dependency of an extra into everyone's.
    extra = re.search(r"""extra\s*==\s*(['"])[\w.-]+\1""", marker)
    for name in (named[0], named[1]):
        for condition in (f"; {marker}", f"; {extra[0]}" if extra else ""):
            with suppress(ValueError, SyntaxError, RecursionError):
                return Requirement(f"{name}{specifier}{condition}")
    return None


def parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise BadInput(f"{text!r} is not a requirement", why=str(error)) from error
