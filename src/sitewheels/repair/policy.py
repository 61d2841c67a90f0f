"""What a manylinux tag promises. The data is auditwheel's own, so that the two tools agree."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from sitewheels.elf.glibc import is_glibc_library
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.glibc import ANY_GLIBC, GlibcVersion
from sitewheels.platform.tags import promised_glibc
from sitewheels.wheel.linking import LibraryRequest

VERSIONED_FAMILIES = ("GLIBCXX_", "CXXABI_", "GCC_", "LIBATOMIC_", "ZLIB_")


@dataclass(frozen=True)
class Policy:
    """The libraries and symbol versions, beyond glibc's, that every system with a manylinux tag has."""

    libraries: frozenset[str]
    versions: frozenset[str]  # such as GLIBCXX_3.4.19

    def missing_versions(self, versions: Iterable[str]) -> tuple[str, ...]:
        """Return those of a library's symbol versions that are too new for the policy."""
        return tuple(each for each in versions if each.startswith(VERSIONED_FAMILIES) and each not in self.versions)

    def allows(self, request: LibraryRequest) -> bool:
        if is_glibc_library(request.library):
            return True
        return request.library in self.libraries and not self.missing_versions(request.versions)


@cache
def policy_for(glibc: GlibcVersion, architecture: Architecture | None) -> Policy:
    """Return the newest policy that a system with this glibc meets. It is empty for an unknown architecture."""
    # auditwheel has no public interface to this file, so pyproject.toml bounds its version.
    listed = json.loads((files("auditwheel") / "policy" / "manylinux-policy.json").read_bytes())
    name = str(architecture)
    known = {promised_glibc([each["name"]]) or ANY_GLIBC: each for each in listed if name in each["symbol_versions"]}
    if not known:
        return Policy(frozenset(), frozenset())
    chosen = known[max((each for each in known if each <= glibc), default=min(known))]
    versions = (f"{family}_{each}" for family, numbers in chosen["symbol_versions"][name].items() for each in numbers)
    return Policy(frozenset(chosen["lib_whitelist"]), frozenset(versions))
