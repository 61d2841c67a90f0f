"""Build backends other than Rust's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROJECTS, sitewheels
from support.elf import readelf

from sitewheels.wheel.archive import unpack

pytestmark = pytest.mark.network
USE_WORDS = """
import words
assert words.count("a bb cc") == (3, 1, 2)
try:
    words.count("")
except ValueError as error:
    print(error)
"""


def test_cxx_is_linked_statically():
    (built,) = sitewheels("build", PROJECTS / "tiny-cxx", "--json").json["wheels"]
    unpack(Path(built["wheel"]), Path("out"))
    (library,) = Path("out").rglob("*.so*")
    assert not re.search(r"libstdc\+\+|GCC_7", readelf("-dV", library))
    assert "__cxa_throw" not in readelf("--dyn-syms", library)
    assert subprocess.check_output([sys.executable, "-c", USE_WORDS], cwd="out") == b"no words\n"
