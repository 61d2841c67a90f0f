"""Whether a wheel will load on a target."""

import re
import tempfile
from pathlib import Path

from sitewheels import wheels
from sitewheels.elf.image import MAGIC
from sitewheels.elf.reader import read_elf


def symbols_behind(wheel: Path, loader_text: str) -> list[str]:
    """The wheel's imports, as `name@version`, of each version that the loader's message says is not found."""
    versions = set(re.findall(r"version [`']([\w.]+)' not found", loader_text))
    with tempfile.TemporaryDirectory() as folder:
        wheels.unpack(wheel, Path(folder), starting_with=MAGIC)
        files = [read_elf(path) for path in Path(folder).rglob("*") if path.is_file()]
    return sorted({str(each) for elf in files if elf for each in elf.imports if each.version in versions})
