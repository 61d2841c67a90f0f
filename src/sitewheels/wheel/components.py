"""The crates and Python projects that a wheel's SBOMs list (PEP 770), whoever wrote them."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from sitewheels.util.archives import open_zip
from sitewheels.util.errors import BadInput
from sitewheels.wheel.sbom import PROFILE_PROPERTY, SBOM

CARGO = "cargo"
PYPI = "pypi"


class Component(NamedTuple):
    kind: str  # a purl's type
    name: str
    version: str

    @property
    def package(self) -> tuple[str, str]:
        """What identifies it in every version. Both registries take `-` and `_` as one, and ignore case."""
        return self.kind, canonicalize_name(self.name)

    @property
    def purl(self) -> str:
        return f"pkg:{self.kind}/{self.name}@{self.version.replace('+', '%2B')}"


@lru_cache(maxsize=1 << 16)
def parse_purl(purl: str) -> Component:
    """Read a package URL, leaving out its qualifiers and subpath. The version is empty if it has none."""
    kind, _, rest = purl.partition("#")[0].partition("?")[0].removeprefix("pkg:").lstrip("/").partition("/")
    name, _, version = rest.partition("@")
    return Component(kind.lower(), unquote(name), unquote(version))


def read_components(wheel: Path) -> list[str] | None:
    """Return the purls of the crates and Python projects in a wheel, or None if no SBOM says what it was made of."""
    components: set[Component] = set()
    known = False
    try:
        with open_zip(wheel) as archive:
            for name in archive.namelist():
                if ".dist-info/sboms/" in name and name.endswith(".json"):
                    document = json.loads(archive.read(name))
                    components.update(map(parse_purl, _purls(document)))
                    known = known or _describes_the_build(name.rpartition("/")[2], document)
    except (BadInput, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return sorted(each.purl for each in components if each.kind in (CARGO, PYPI) and each.version) if known else None


def _describes_the_build(filename: str, document: Any) -> bool:
    """Return whether an SBOM lists what was compiled. That of a repair lists only the libraries that it copied."""
    if filename == SBOM:
        return any(each["name"] == PROFILE_PROPERTY for each in document["metadata"]["properties"])
    return not filename.startswith("auditwheel") and any(_purls(document))


def _purls(document: Any) -> Iterator[str]:
    """Yield the purls of a CycloneDX document, whose components may be nested, or of an SPDX 2 document."""
    own = document.get("metadata", {}).get("component")
    for component in [*([own] if own else []), *document.get("components", ())]:
        if purl := component.get("purl"):
            yield purl
        yield from _purls(component)
    for package in document.get("packages", ()):
        references = package.get("externalRefs", ())
        yield from (each["referenceLocator"] for each in references if each["referenceType"] == "purl")
