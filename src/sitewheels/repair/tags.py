"""Choosing a repaired wheel's platform tags, and writing them."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from sitewheels.platform.glibc import BASELINE_GLIBC, UNRELEASED_GLIBC, GlibcVersion
from sitewheels.platform.tags import (
    architectures_of,
    is_plain_linux,
    linux_tag,
    manylinux_tags,
    manylinux_versions,
    promised_glibc,
)
from sitewheels.repair.behaviour import changed_functions
from sitewheels.repair.grafting import LibrarySources
from sitewheels.repair.loader import Loader
from sitewheels.repair.policy import policy_for
from sitewheels.wheel.archive import dist_info
from sitewheels.wheel.binaries import Binaries
from sitewheels.wheel.compatibility import TAG, DeclaredWheel
from sitewheels.wheel.name import parse_name, renamed
from sitewheels.wheel.wheel import Wheel


def oldest_manylinux(binaries: Binaries, sources: LibrarySources) -> GlibcVersion | None:
    """Return the glibc of the most general manylinux tag that is true of these files, or None if no such tag is.

    Excluded libraries are ignored, as auditwheel ignores them.
    """
    if binaries.interpreters:
        return None
    requests = {link.request for link in binaries.external_links if not sources.excludes(link.request.library)}
    for version in reversed(manylinux_versions(UNRELEASED_GLIBC)[1:]):
        if version >= binaries.required_glibc and all(map(policy_for(version, binaries.architecture).allows, requests)):
            return version
    return None


def choose_platform_tags(
    wheel: Wheel,
    binaries: Binaries,
    loaders: Sequence[Loader],
    sources: LibrarySources,
    *,
    site_specific: bool,
    linked: GlibcVersion,
) -> list[str]:
    """Return the most general true platform tags that every target accepts.

    A wheel is `site_specific` if its RPATHs hold for one site only, which rules out manylinux. `linked` is the glibc
    whose behaviour it expects.
    """
    current = wheel.name.platform_tags
    tagged = architectures_of(current)
    architecture = binaries.architecture or min(tagged, default=None)
    if not architecture:
        return current
    oldest = None if site_specific else oldest_manylinux(binaries, sources)
    if oldest:
        promised = promised_glibc(current)
        # The wheel must not newly claim a release on which it would load and compute wrongly.
        changed = changed_functions(binaries, oldest, min(linked, promised or linked)).values()
        oldest = max([oldest, *(behaviour.since for behaviour in changed if behaviour.corrected)])
        if promised and oldest <= promised <= BASELINE_GLIBC and tagged == {architecture}:
            chosen = current
        else:
            chosen = manylinux_tags(max(oldest, BASELINE_GLIBC), architecture)
        retagged = DeclaredWheel(parse_name(renamed(wheel.path.name, platform_tags=chosen)).tags)
        findings = [finding for loader in loaders for finding in loader.incompatibilities(retagged, binaries)]
        if all(finding.name != TAG for finding in findings):
            return chosen
    return [linux_tag(architecture)]


def describe_retagging(wheel: Wheel, binaries: Binaries, platform_tags: Collection[str], glibc: GlibcVersion) -> str:
    """Describe a change of tags for the record, naming the libraries that tie the wheel to the site."""
    text = f"changed the tag from {'.'.join(wheel.name.platform_tags)} to {'.'.join(platform_tags)}"
    policy = policy_for(glibc, binaries.architecture)
    from_site = sorted({link.request.library for link in binaries.external_links if not policy.allows(link.request)})
    if from_site and any(map(is_plain_linux, platform_tags)):
        text += f", as it relies on the site's {', '.join(from_site)}"
    return text


def retag(tree: Path, filename: str, platform_tags: Collection[str]) -> str:
    """Write new platform tags into an unpacked wheel's WHEEL file, and return the file name that goes with them."""
    filename = renamed(filename, platform_tags=platform_tags)
    path = dist_info(tree) / "WHEEL"
    kept = [line for line in path.read_bytes().splitlines() if line and not re.match(rb"(?i)tag:", line)]
    path.write_bytes(b"\n".join([*kept, *sorted(f"Tag: {tag}".encode() for tag in parse_name(filename).tags), b""]))
    return filename
