"""Core metadata: a wheel's METADATA, or an sdist's PKG-INFO."""

from dataclasses import dataclass
from email.parser import HeaderParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sitewheels.util.errors import BadInput
from sitewheels.wheel.name import WheelName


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
        return list(map(parse_requirement, self.requires_dist))

    def agrees_with(self, name: WheelName) -> bool:
        """Return whether it has the project and version of a wheel's file name, as installers demand."""
        try:
            return (canonicalize_name(self.name), Version(self.version)) == (name.project, name.version)
        except InvalidVersion:
            return False


def parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise BadInput(f"{text!r} is not a requirement", why=str(error)) from error
