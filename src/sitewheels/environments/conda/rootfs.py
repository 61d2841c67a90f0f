"""Making a root file system with a real old glibc from conda-forge's packages, with no registry and without root."""

import os
import shutil
from pathlib import Path

from sitewheels.environments.conda.fixups import sysroot_libraries

NOT_NEEDED = shutil.ignore_patterns(
    "*-conda-linux-gnu", "conda-meta", "man", "doc", "info", "locale", "*.a", ".complete"
)
LINKS = {"bin": "usr/bin", "lib": "lib64", "usr/lib64": "lib", "usr/bin/sh": "bash"}
FILES = {
    "etc/passwd": "root:x:0:0:root:/root:/bin/bash\n",
    "etc/group": "root:x:0:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def make_root(prefix: Path, root: Path) -> None:
    """Write a root file system in which the prefix is /usr, and its sysroot's loader and libraries are /lib64."""
    shutil.copytree(prefix, root / "usr", symlinks=True, ignore=NOT_NEEDED)
    for directory in ("lib64", "etc", "tmp", "var/tmp"):
        (root / directory).mkdir(parents=True, exist_ok=True)
    for library in sysroot_libraries(prefix).glob("*.so.*"):
        shutil.copy(library, root / "lib64")
    for name, target in LINKS.items():
        (root / name).unlink(missing_ok=True)
        (root / name).symlink_to(target)
    for name, text in FILES.items():
        (root / name).write_text(text)
    # Programs find their libraries relative to themselves, but scripts name the prefix.
    for program in (root / "usr" / "bin").iterdir():
        if not program.is_symlink() and (content := program.read_bytes()).startswith(b"#!"):
            program.write_bytes(content.replace(os.fsencode(prefix), b"/usr"))
