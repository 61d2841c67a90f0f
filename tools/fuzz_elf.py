"""Fuzz the ELF reader with atheris: `python tools/fuzz_elf.py CORPUS -max_total_time=600`.

CORPUS is a directory with a few small ELF files to start from. Any exception but DamagedElf is a finding.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sitewheels"]):
    from sitewheels.elf import glibc
    from sitewheels.elf.image import DamagedElf
    from sitewheels.elf.reader import read_elf
    from sitewheels.platform.glibc import BASELINE_GLIBC
    from sitewheels.repair.lowering import plan_lowering
    from sitewheels.wheel.linking import all_links


def read(path: Path, content: bytes) -> None:
    """Read a file, and do with the result what `check` does."""
    path.write_bytes(content)
    try:
        elf = read_elf(path)
    except DamagedElf:
        return
    if elf:
        glibc.required_by_file(elf)
        plan_lowering(elf, BASELINE_GLIBC).edits()
        all_links({"demo/library.so": elf})


def main() -> None:
    with tempfile.NamedTemporaryFile() as file:
        atheris.Setup(sys.argv, lambda content: read(Path(file.name), content))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
