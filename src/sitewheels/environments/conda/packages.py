"""Checking the unpacked conda packages that prefixes are linked from. py-rattler trusts whatever directory it finds."""

import json
import os
import re
from pathlib import Path


def package_directory(packages: Path, filename: str) -> Path:
    return packages / re.sub(r"\.(conda|tar\.bz2)$", "", filename)


def is_whole(package: Path) -> bool:
    """Return whether an unpacked package has every file that linking it needs."""
    info = package / "info"
    try:
        noarch = json.loads((info / "index.json").read_bytes()).get("noarch")
        if (info / "paths.json").exists():
            paths = [entry["_path"] for entry in json.loads((info / "paths.json").read_bytes())["paths"]]
        else:  # the format before 2017
            paths = (info / "files").read_text(encoding="utf-8").splitlines()
    except (FileNotFoundError, ValueError):
        return False
    if noarch == "python":
        paths.append("info/link.json")
    return all(os.path.lexists(package / path) for path in paths)
