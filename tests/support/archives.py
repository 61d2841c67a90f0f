"""Source archives whose members a test chooses, even ones that no tool would write."""

import io
import tarfile
from pathlib import Path


def sdist(*members):
    with tarfile.open("demo-1.tar.gz", "w:gz") as archive:
        for name, kind, content in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            member.size, member.linkname = (len(content), "") if kind == tarfile.REGTYPE else (0, content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return Path("demo-1.tar.gz")
