"""Published wheels for the benchmarks of `check` and `repair`."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.platform.glibc import GlibcVersion
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.util.cache_kinds import DOWNLOADS
from sitewheels.util.files import key_of

PYTHON = PythonVersion.parse("3.12")


def download(context: Context, requirements: Sequence[str], *options: str) -> list[Path]:
    """Return the wheels that pip takes on glibc 2.34, sorted by name."""
    platforms = [f"--platform={tag}" for tag in Platform.assumed(PYTHON, GlibcVersion(34)).platform_tags()]
    argv = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", f"--python-version={PYTHON}"]

    def fill(directory: Path) -> None:
        subprocess.run([*argv, *platforms, *options, "-d", str(directory), *requirements], check=True)

    return sorted(context.cache.entry(DOWNLOADS, f"published-{key_of(requirements, options)}", fill).glob("*.whl"))
