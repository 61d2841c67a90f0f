"""Private copies of GCC's runtime libraries, for wheels that need newer ones than a target has.

Their names hold only the GCC release, so all repaired wheels in a process share the copy that was loaded first.
"""

import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.elf.private import make_private
from sitewheels.elf.reader import Elf, Import, Need, read_elf, read_symbols
from sitewheels.environments.conda.prefixes import conda_prefix
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.glibc import BASELINE_GLIBC
from sitewheels.platform.versions import version_order
from sitewheels.repair.lowering import ARCHITECTURE, Relinking, apply_plan, plan_lowering
from sitewheels.repair.policy import policy_for
from sitewheels.util.cache_kinds import RUNTIME

GCC = "16.2.0"
LIBSTDCXX, LIBGCC, LIBGOMP = "libstdc++.so.6", "libgcc_s.so.1", "libgomp.so.1"
PACKAGES = {LIBSTDCXX: "libstdcxx", LIBGCC: "libgcc", LIBGOMP: "libgomp"}  # conda-forge's
# The last numbered version of each family, so that `check` can tell what `repair` can supply with no download.
NEWEST_VERSIONS = ("GLIBCXX_3.4.36", "CXXABI_1.3.17", "GCC_14.0.0", "GOMP_6.0.1", "OMP_5.2")
EXCEPTION = "COPYING.RUNTIME"
MARK = f"-sitewheels-{GCC}"


def private_name(library: str) -> str:
    """Return the soname of a library's private copy. It starts as the original does, which threadpoolctl relies on."""
    return library.replace(".so", f"{MARK}.so")


def private_version(version: str) -> str:
    """Return a symbol version's name in the private copy, which is as long: GLIB162_3.4 for GLIBCXX_3.4."""
    family, separator, rest = version.partition("_")
    digits = "".join(GCC.split(".")[:2])
    return family[: -len(digits)] + digits + separator + rest


def can_supply(library: str, versions: Iterable[str], architecture: Architecture | None) -> bool:
    """Return whether there is a private copy of a library that has these versions."""
    if library not in PACKAGES or not architecture == Architecture.running() == ARCHITECTURE:
        return False
    newest = {each.partition("_")[0]: version_order(each) for each in NEWEST_VERSIONS}
    numbered = filter(None, (re.fullmatch(r"([A-Z]+)_[\d.]+", version) for version in versions))
    return all(version_order(each[0]) <= newest[each[1]] for each in numbered if each[1] in newest)


def plan_relinking(context: Context, path: Path, elf: Elf, libraries: Collection[str]) -> Relinking:
    """Plan how to link a file to the private copies of those of `libraries` that it needs.

    Of libgcc_s only what CentOS 7's lacks is taken, which is arithmetic. A process can have only one unwinder, and
    that must be the system's, which glibc itself opens to cancel a thread.
    """
    everywhere = policy_for(BASELINE_GLIBC, elf.architecture).versions

    def moves(each: Import | Need) -> bool:
        return each.library in libraries and not (each.library == LIBGCC and each.version in everywhere)

    imports = [
        symbol._replace(library=private_name(symbol.library), version=private_version(symbol.version))
        for symbol in filter(moves, elf.imports)
    ]
    replaced = {library: private_name(library) for library in elf.needed if library in libraries and library != LIBGCC}
    for soname in replaced.values():
        imports += _unversioned_symbols(path, runtime_directory(context) / soname)
    return Relinking(imports, list(filter(moves, elf.needs)), replaced)


def _unversioned_symbols(path: Path, library: Path) -> Iterator[Import]:
    """Yield a file's symbols that have no version and that the library also defines, each with the library's version.

    Most are the file's own instances of templates. With no version they would bind to the system's libstdc++ once
    anything has loaded that with RTLD_GLOBAL, and one runtime would destroy streams that the other had made. A
    definition stays one: the loader matches it by a needed version too, as it does a program's copy of a variable.
    """
    versions = _default_versions(library)
    for symbol in read_symbols(path):
        if not symbol.version and symbol.name in versions:
            yield Import(symbol.slot, symbol.name, library.name, versions[symbol.name], weak=False)


@cache
def _default_versions(library: Path) -> dict[str, str]:
    return {symbol.name: symbol.version for symbol in read_symbols(library) if symbol.default and symbol.address}


def runtime_directory(context: Context) -> Path:
    """Return the directory of the private copies and their licence exception, making it on first use."""

    def make(directory: Path) -> None:
        prefix = conda_prefix(context, f"gcc-runtime{GCC}", [f"{package} {GCC}.*" for package in PACKAGES.values()])
        shutil.copyfile(prefix / "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION", directory / EXCEPTION)
        for library in PACKAGES:
            copy = Path(shutil.copyfile(prefix / "lib" / library, directory / private_name(library)))
            make_private(copy, copy.name, private_version)
            if elf := read_elf(copy):
                apply_plan(copy, plan_lowering(elf, BASELINE_GLIBC))

    return context.cache.entry(RUNTIME, f"gcc{GCC}", make)
