"""Giving an unpacked wheel its platform tags."""

import re
from collections.abc import Collection
from pathlib import Path

from packaging.tags import parse_tag

from sitewheels.wheels import dist_info


def retag(tree: Path, filename: str, platforms: Collection[str]) -> str:
    """Write the tags into WHEEL, and return the file name that goes with them."""
    *start, python, abi, _ = filename.removesuffix(".whl").split("-")
    tags = f"{python}-{abi}-{'.'.join(sorted(platforms))}"
    path = dist_info(tree) / "WHEEL"
    kept = [line for line in path.read_bytes().splitlines() if line and not re.match(rb"(?i)tag:", line)]
    path.write_bytes(b"\n".join([*kept, *sorted(f"Tag: {tag}".encode() for tag in parse_tag(tags)), b""]))
    return "-".join([*start, f"{tags}.whl"])
