"""Making small wheels, ELF files and platforms, with no compiler."""

import struct
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path

from packaging.tags import parse_tag

from sitewheels.platform.architecture import Architecture
from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.glibc import GlibcVersion
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.wheel.archive import pack


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())


def metadata_text(name, version, more=""):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{more}"


def make_wheel(name="demo", version="1.0", tag="py3-none-any", *, files=None, tree=None, metadata="", directory="."):
    """Make a valid wheel of `files`, which maps names to text or bytes, and of whatever the directory `tree` holds."""
    info = f"{name}-{version}.dist-info"
    tags = "".join(sorted(f"Tag: {each}\n" for each in parse_tag(tag)))
    files = {
        **(files or {}),
        f"{info}/METADATA": metadata_text(name, version, metadata),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\n{tags}",
    }
    wheel = Path(directory, f"{name}-{version}-{tag}.whl").absolute()
    with tempfile.TemporaryDirectory() as temporary:
        for path, content in files.items():
            write(Path(tree or temporary, path), content)
        pack(Path(tree or temporary), wheel)
    return wheel


def elf_bytes(*needed, rpath=None, runpath=None, soname=None, machine=62):
    """Return a shared object that has a dynamic section and no code or symbols."""
    strings, entries = b"\0", []
    for tag, text in [*((1, each) for each in needed), (15, rpath), (29, runpath), (14, soname)]:
        if text is not None:
            entries.append((tag, len(strings)))
            strings += text.encode() + b"\0"
    dynamic_at, dynamic_size = 64 + 2 * 56, 16 * (len(entries) + 3)
    entries += [(5, dynamic_at + dynamic_size), (10, len(strings)), (0, 0)]
    size = dynamic_at + dynamic_size + len(strings)
    return b"".join(
        [
            struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\x02\x01\x01", 3, machine, 1, 0, 64, 0, 0, 64, 56, 2, 64, 0, 0),
            struct.pack("<IIQQQQQQ", 1, 6, 0, 0, 0, size, size, 4096),
            struct.pack("<IIQQQQQQ", 2, 6, dynamic_at, dynamic_at, dynamic_at, dynamic_size, dynamic_size, 8),
            *(struct.pack("<QQ", *entry) for entry in entries),
            strings,
        ]
    )


def make_platform(python="3.11", glibc="2.17", architecture="x86_64", cpu="x86-64-v3", **changes):
    """Return a platform as if it had been observed."""
    assumed = Platform.assumed(PythonVersion.parse(python), GlibcVersion.parse(glibc), Architecture(architecture))
    return replace(assumed, **{"cpu": CpuLevel(cpu), "observed": True, "node": "node", **changes})
