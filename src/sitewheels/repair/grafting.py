"""Finding the libraries that a wheel needs from outside, and having auditwheel copy them in."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from sitewheels.elf import glibc
from sitewheels.elf.patchelf import find_patchelf
from sitewheels.elf.reader import Elf
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.glibc import UNRELEASED_GLIBC
from sitewheels.repair.loader import library_at, search_directories
from sitewheels.repair.policy import policy_for
from sitewheels.repair.rpaths import set_search_path
from sitewheels.repair.runtime import LIBGOMP, can_supply
from sitewheels.util import process
from sitewheels.util.errors import Refused
from sitewheels.wheel.archive import pack, unpack
from sitewheels.wheel.linking import LibraryRequest

# They must match the node's driver, network or scheduler, or another package has loaded them already.
NEVER_COPIED = (
    "libmpi.so*", "libmpi_*", "libmpich*", "libmpicxx*", "libmpifort*", "libopen-pal*", "libopen-rte*", "libpmi*",
    "libslurm*", "libuc[pstm].so*", "libfabric.so*", "libibverbs.so*", "librdmacm.so*", "libpsm*",
    "libcuda*", "libcublas*", "libcudnn*", "libcufft*", "libcufile*", "libcupti*", "libcurand*", "libcusolver*",
    "libcusparse*", "libnccl*", "libnvidia-*", "libnvJitLink*", "libnvrtc*", "libnvToolsExt*", "libOpenCL.so*",
    "libamdhip64*", "libhip*", "libhsa-runtime64*", "librccl*", "librocblas*", "librocm*", "libtorch*", "libc10*",
)  # fmt: skip
LIBPYTHON = re.compile(r"libpython3[.0-9]*[a-z]*\.so[.0-9]*")


@dataclass(frozen=True)
class LibrarySources:
    """Which libraries may be copied into a wheel, and where to find them."""

    exclude: tuple[str, ...] = ()
    copies: Mapping[str, Path] = field(default_factory=dict)  # by soname; these come before any search
    private_runtime: bool = True  # GCC's libraries may come from conda-forge

    def excludes(self, library: str) -> bool:
        return any(fnmatchcase(library, pattern) for pattern in (*NEVER_COPIED, *self.exclude))

    def has_private_copy(self, library: str, versions: Iterable[str], architecture: Architecture | None) -> bool:
        """Return whether a library is one of GCC's that `repair` may take from conda-forge, with these versions."""
        # A stack's own libgomp goes with its compiler, and is copied like any other library.
        if not self.private_runtime or self.excludes(library) or (library == LIBGOMP and library in self.copies):
            return False
        return can_supply(library, versions, architecture)

    def should_copy(self, library: str, architecture: Architecture | None) -> bool:
        if self.has_private_copy(library, (), architecture):
            return False
        everywhere = glibc.is_glibc_library(library) or library in policy_for(UNRELEASED_GLIBC, architecture).libraries
        return not (everywhere or self.excludes(library) or LIBPYTHON.fullmatch(library) or "/" in library)

    def locate(
        self, requests: Iterable[LibraryRequest], architecture: Architecture | None
    ) -> dict[str, tuple[Path, Elf] | None]:
        """Find each library that should be copied, and those that it needs in turn. A missing one maps to None."""
        found: dict[str, tuple[Path, Elf] | None] = {}
        for library, directories in (queue := [(request.library, request.directories) for request in requests]):
            if found.get(library) or not self.should_copy(library, architecture):
                continue
            paths = [self.copies[library]] if library in self.copies else _candidates(library, directories)
            found[library] = next(((path, elf) for path in paths if (elf := library_at(path, architecture))), None)
            if located := found[library]:
                path, elf = located
                queue += [(needed, (*search_directories(path, elf.search_path), *directories)) for needed in elf.needed]
        return found


def graft(tree: Path, filename: str, libraries: Mapping[str, Path], leave: Iterable[str], work: Path) -> None:
    """Copy exactly these libraries into the unpacked wheel."""
    (staged := work / "libraries").mkdir()
    for library, path in libraries.items():
        set_search_path(Path(shutil.copyfile(path, staged / library)), ())
    pack(tree, work / filename)
    env = {name: value for name, value in os.environ.items() if not name.startswith("AUDITWHEEL_")}
    env["PATH"] = os.pathsep.join([os.path.dirname(find_patchelf()), env.get("PATH", os.defpath)])
    argv = [sys.executable, "-P", "-m", "auditwheel", "repair", "--no-update-tags", "--disable-isa-ext-check", "-z0"]
    argv += ["--ldpaths", str(staged), "--wheel-dir", "grafted", *(f"--exclude={each}" for each in sorted(leave))]
    done = process.run([*argv, "--", filename], cwd=work, env={**env, "TMPDIR": str(work)})
    if done.status:
        raise Refused(f"auditwheel could not copy {', '.join(libraries)} into {filename}", why=done.tail(4))
    shutil.rmtree(tree)
    unpack(work / "grafted" / filename, tree)


def _candidates(library: str, directories: Iterable[str]) -> list[Path]:
    searched = [*directories, *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))]
    return [Path(directory, library).absolute() for directory in [*searched, *_system_directories()]]


@cache
def _system_directories() -> list[str]:
    ldconfig = shutil.which("ldconfig", path=f"/sbin:/usr/sbin:{os.environ.get('PATH', '')}")
    listed = re.findall(r"(?m) => (/.*)/[^/]+$", process.run([ldconfig, "-p"]).output) if ldconfig else []
    return list(dict.fromkeys([*listed, "/lib64", "/usr/lib64", "/lib", "/usr/lib"]))
