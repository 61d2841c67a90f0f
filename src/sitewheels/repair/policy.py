"""What a manylinux tag promises. The figures are auditwheel's own, so that the two agree."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from sitewheels.probe.facts import OLD_MANYLINUX
from sitewheels.repair import glibc
from sitewheels.repair.contents import Request


@dataclass(frozen=True)
class Policy:
    libraries: frozenset[str]
    versions: frozenset[str]  # such as GLIBCXX_3.4.19

    def lacks(self, versions: Iterable[str]) -> tuple[str, ...]:
        """Of these versions of a library that it allows, the ones that are too new."""
        families = ("GLIBCXX_", "CXXABI_", "GCC_", "LIBATOMIC_", "ZLIB_")
        return tuple(each for each in versions if each.startswith(families) and each not in self.versions)

    def allows(self, request: Request) -> bool:
        return glibc.is_part(request.library) or (
            request.library in self.libraries and not self.lacks(request.versions)
        )


@cache
def policy_for(release: int, machine: str) -> Policy:
    """What a typical system with this glibc has."""
    listed = json.loads((files("auditwheel") / "policy" / "manylinux-policy.json").read_bytes())
    known = {promised_release(f"{each['name']}_"): each for each in listed if machine in each["symbol_versions"]}
    if not known:
        return Policy(frozenset(), frozenset())
    chosen = known[max((each for each in known if each <= release), default=min(known))]
    versions = (
        f"{family}_{each}" for family, numbers in chosen["symbol_versions"][machine].items() for each in numbers
    )
    return Policy(frozenset(chosen["lib_whitelist"]), frozenset(versions))


def promised_release(platform: str) -> int:
    """The oldest glibc that a platform tag claims to work on; 0 unless it is a manylinux tag."""
    if match := re.match(r"manylinux_2_([0-9]+)_", platform):
        return int(match[1])
    return next((release for release, name in OLD_MANYLINUX.items() if platform.startswith(f"{name}_")), 0)
