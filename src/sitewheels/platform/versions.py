"""Comparing the free-form versions of modules, tools and ELF symbols."""

import re

from packaging.requirements import Requirement
from packaging.version import Version


def version_order(text: str) -> tuple[int, ...]:
    """Return the numbers in `text`, as a sort key: GLIBCXX_3.4.9 sorts before GLIBCXX_3.4.19."""
    return tuple(int(number) for number in re.findall(r"[0-9]+", text))


def leading_version(text: str) -> Version | None:
    """Return the dotted version that `text` starts with: 1.88.0 for `1.88.0-GCCcore-14.3.0`."""
    found = re.match(r"\d+(\.\d+)+", text)
    return Version(found[0]) if found else None


def exact_versions(requirement: Requirement) -> list[str]:
    """Return the versions that a requirement pins with `==` or `===`, leaving out wildcards."""
    return [
        each.version for each in requirement.specifier if each.operator in ("==", "===") and "*" not in each.version
    ]
