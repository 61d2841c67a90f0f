"""Fuzz a reader of users' files with atheris: `python tools/fuzz_readers.py wheel|requirements -max_total_time=600`.

Bad input must raise a SitewheelsError, so any other exception is a finding. Keep each as a unit test.
"""

import io
import os
import shutil
import sys
import tempfile
import zipfile
from contextlib import redirect_stderr, suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sitewheels", "packaging"]):
    from sitewheels.config.requirement_files import read_requirements
    from sitewheels.util.errors import SitewheelsError
    from sitewheels.wheel.archive import pack, read_metadata, unpack

WHEEL = "demo-1.0-py3-none-any.whl"
MEMBERS = {
    "demo/__init__.py": b"value = 1\n",
    "demo-1.0.dist-info/METADATA": b"Name: demo\nVersion: 1.0\nRequires-Dist: a[b] (>=1.*,<2); os_name == 'posix'\n",
    "demo-1.0.dist-info/WHEEL": b"Wheel-Version: 1.0\nTag: py3-none-any\n",
}
REQUIREMENTS = [
    b"a[b]==1.0+site; python_version < '3.9' --hash=sha256:00  # comment\nc>=1,\\\n  <2\nd=1.0=py_0\n",
    b"-r other.txt\n-c other.txt\n-e ./project\n--pre\n-i https://example.org\n~/a.tar.gz\nfile:///a%20b\n${HOME}\n",
    b"a @ git+https://u:p@example.org/a.git@v1#subdirectory=b\nhttps://example.org/a-1-py3-none-any.whl#sha256=00\n",
    "Package Version\n------- -------\na 1.0\n".encode("utf-16"),
]
SEPARATOR = b"\n====\n"


def wheel_seeds() -> list[bytes]:
    for name, content in MEMBERS.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_bytes(content)
    pack(Path("tree"), Path(WHEEL))
    with zipfile.ZipFile(WHEEL) as archive:
        parts = [part for name in archive.namelist() for part in (name.encode(), archive.read(name))]
    return [Path(WHEEL).read_bytes(), SEPARATOR.join(parts)]


def read_wheel(data: bytes) -> None:
    """Read a zip file, or else one made of alternating names and contents, which gets past the checksums."""
    if data.startswith(b"PK"):
        Path(WHEEL).write_bytes(data)
    else:
        parts = data.split(SEPARATOR)
        members = dict(zip((name.decode("latin-1") for name in parts[::2]), parts[1::2], strict=False))
        with zipfile.ZipFile(WHEEL, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
    shutil.rmtree("unpacked", ignore_errors=True)
    read_metadata(Path(WHEEL)).dependencies()
    unpack(Path(WHEEL), Path("unpacked"))


def requirements_seeds() -> list[bytes]:
    Path("other.txt").write_text("a<2\n")
    Path("project").mkdir()
    return REQUIREMENTS


def read_requirements_file(data: bytes) -> None:
    Path("requirements.txt").write_bytes(data)
    read_requirements([Path("requirements.txt")])


READERS = {"wheel": (wheel_seeds, read_wheel), "requirements": (requirements_seeds, read_requirements_file)}


def main(name: str, *options: str) -> None:
    seeds, read = READERS[name]
    findings = Path.cwd()

    def run_once(data: bytes) -> None:
        with suppress(SitewheelsError), redirect_stderr(io.StringIO()):
            read(data)

    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        Path("corpus").mkdir()
        for number, seed in enumerate(seeds()):
            Path("corpus", str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], f"-artifact_prefix={findings}/", *options, "corpus"], run_once)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
