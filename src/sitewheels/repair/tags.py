"""Choosing a wheel's platform tags, and writing them."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.tags import parse_tag

from sitewheels.environments.facts import platform_tags
from sitewheels.repair import glibc
from sitewheels.repair.grafting import Sources
from sitewheels.repair.package import Package, machines_of
from sitewheels.repair.policy import policy_for, promised_release
from sitewheels.repair.systems import System
from sitewheels.wheels import dist_info

RELEASES = range(5, 100)


def oldest_manylinux(package: Package, sources: Sources) -> int | None:
    """The N of the most general manylinux_2_N that is true of it, if one is. Like auditwheel, it trusts exclusions."""
    requests = {link.request for link in package.outside if not sources.excludes(link.request.library)}
    true = (each for each in RELEASES if all(map(policy_for(each, package.machine).allows, requests)))
    return next((each for each in true if each >= package.release), None)


def takes_tag(system: System, platforms: Collection[str]) -> bool:
    if "any" in platforms:
        return True
    if system.facts:
        return not set(platforms).isdisjoint(system.facts.platforms())
    return any(each.startswith("linux_") or 0 < promised_release(each) <= system.release for each in platforms)


def choose_platforms(package: Package, systems: Sequence[System], sources: Sources, *, tied: bool) -> list[str]:
    """The most general true tags that every system takes. `tied` says that its RPATHs hold for one site only."""
    machine = package.machine or min(machines_of(package.platforms), default="")
    if not machine:
        return package.platforms
    oldest = None if tied else oldest_manylinux(package, sources)
    promised = min(filter(None, map(promised_release, package.platforms)), default=0)
    if oldest and oldest <= promised <= glibc.OLDEST and machines_of(package.platforms) == {machine}:
        platforms = package.platforms
    else:
        platforms = platform_tags([max(oldest, glibc.OLDEST)], machine)[:-1] if oldest else []
    return platforms if platforms and all(takes_tag(each, platforms) for each in systems) else [f"linux_{machine}"]


def describe_retagging(package: Package, platforms: Collection[str], release: int) -> str:
    typical = policy_for(release, package.machine)
    sites_own = sorted({link.request.library for link in package.outside if not typical.allows(link.request)})
    why = (
        f", as it relies on the site's {', '.join(sites_own)}"
        if sites_own and min(platforms).startswith("linux")
        else ""
    )
    return f"changed the tag from {'.'.join(package.platforms)} to {'.'.join(platforms)}{why}"


def retag(tree: Path, filename: str, platforms: Collection[str]) -> str:
    """Write the tags into WHEEL, and return the file name that goes with them."""
    *start, python, abi, _ = filename.removesuffix(".whl").split("-")
    tags = f"{python}-{abi}-{'.'.join(sorted(platforms))}"
    path = dist_info(tree) / "WHEEL"
    kept = [line for line in path.read_bytes().splitlines() if line and not re.match(rb"(?i)tag:", line)]
    path.write_bytes(b"\n".join([*kept, *sorted(f"Tag: {tag}".encode() for tag in parse_tag(tags)), b""]))
    return "-".join([*start, f"{tags}.whl"])
