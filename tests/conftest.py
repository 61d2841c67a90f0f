import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

# One cache for all tests and runs, since toolchains are large; outside the home folder, so other users can enter.
os.environ.setdefault("SITEWHEELS_CACHE", str(Path(tempfile.gettempdir()) / f"sitewheels-tests-{os.getuid()}"))
# A run in a shell's background ignores SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def host_gcc():
    """For tests that compile against this machine's own glibc."""
    from support import require  # not at the top: pytest must rewrite its asserts first

    require(shutil.which("gcc") and shutil.which("g++", path="/usr/bin"), "the system's gcc and g++")
