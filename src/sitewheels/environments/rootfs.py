"""A root file system on a real old glibc, from conda-forge's packages alone: no registry, no root, nothing to run."""

import os
import shutil
from pathlib import Path

from sitewheels.environments.conda import TRIPLE

NOT_NEEDED = shutil.ignore_patterns(TRIPLE, "conda-meta", "man", "doc", "info", "locale", "*.a", ".complete")
LINKS = {"bin": "usr/bin", "lib": "lib64", "usr/lib64": "lib", "usr/bin/sh": "bash"}
FILES = {
    "etc/passwd": "root:x:0:0:root:/root:/bin/bash\n",
    "etc/group": "root:x:0:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def make_root(prefix: Path, root: Path) -> None:
    """The prefix becomes /usr, and the loader and libraries of its sysroot package become /lib64."""
    shutil.copytree(prefix, root / "usr", symlinks=True, ignore=NOT_NEEDED)
    for folder in ("lib64", "etc", "tmp", "var/tmp"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for library in (prefix / TRIPLE / "sysroot" / "lib64").glob("*.so.*"):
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
