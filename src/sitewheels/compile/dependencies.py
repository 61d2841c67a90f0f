"""Applying a recipe's changes to the requirements of a compiled wheel."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from sitewheels.config.recipe import Rule, edit_dependencies
from sitewheels.wheel.archive import dist_info, pack, unpack
from sitewheels.wheel.metadata import Metadata


def edit_wheel(wheel: Path, rules: Sequence[Rule]) -> None:
    """Rewrite a wheel's Requires-Dist fields in place, if a rule changes them."""
    if not any(rule.dependencies or rule.drop_dependencies for rule in rules):
        return
    tree = wheel.with_name("unpacked")
    unpack(wheel, tree)
    file = dist_info(tree) / "METADATA"
    content = file.read_bytes().replace(b"\r\n", b"\n")
    headers, _, description = content.partition(b"\n\n")
    others = re.sub(rb"(?im)^Requires-Dist:.*\n([ \t].*\n)*", b"", headers.rstrip(b"\n") + b"\n")
    fields = [f"Requires-Dist: {each}\n" for each in edit_dependencies(Metadata.parse(content).dependencies(), rules)]
    file.write_bytes(others + "".join(fields).encode() + b"\n" + description)
    pack(tree, wheel)
    shutil.rmtree(tree)
