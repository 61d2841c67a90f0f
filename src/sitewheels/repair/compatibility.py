"""The compatibility library, compiled from compat/ once and kept in the cache."""

import os
import shutil
from pathlib import Path

from sitewheels import ui
from sitewheels.cache import COMPLETE
from sitewheels.context import Context
from sitewheels.elf.reader import read_elf
from sitewheels.environments import process
from sitewheels.environments.conda import SUBDIR, TRIPLE, conda_prefix
from sitewheels.environments.stacks import PORTABLE_GCC
from sitewheels.errors import BuildFailed
from sitewheels.files import code_key
from sitewheels.repair import glibc
from sitewheels.repair.lowering import MACHINE, carry_out, plan_for
from sitewheels.repair.rpaths import set_search_path

SOURCE = Path(__file__).parent / "compat"
STEM = "libsitewheels"
FLAGS = (
    "-std=gnu11 -O2 -fPIC -shared -s -fno-strict-aliasing -U_FORTIFY_SOURCE -Wno-deprecated-declarations "
    "-Wl,-z,now,-z,relro,-z,noexecstack,-z,nodelete,-Bsymbolic-functions,--build-id=none"
)


def compat_library(context: Context) -> Path:
    def make(folder: Path) -> None:
        library = folder / f"{STEM}.so"
        with ui.step("compile the compatibility library"):
            # Only a machine with no working compiler downloads one.
            if not any(not _compile(compiler, library) for compiler in _compilers_at_hand(context)):
                specs = [f"gcc_impl_{SUBDIR} {PORTABLE_GCC}.*", f"sysroot_{SUBDIR} 2.17.*"]
                if why := _compile(conda_prefix(context, "gcc", specs) / "bin" / f"{TRIPLE}-gcc", library):
                    raise BuildFailed("could not compile the compatibility library", why=why)

    key = code_key("repair/compat", "repair/compatibility.py")
    return context.cache.entry("compat", key, make) / f"{STEM}.so"


def _compilers_at_hand(context: Context) -> list[Path]:
    """The portable stack's comes first, since it gives the same bytes on every machine."""
    portable = [marker.parent for marker in sorted(context.cache.root.glob(f"prefixes/toolchain-*/{COMPLETE}"))]
    on_path = filter(None, map(shutil.which, ("gcc", "cc")))
    return [*(prefix / "bin" / f"{TRIPLE}-gcc" for prefix in portable), *map(Path, on_path)]


def _compile(compiler: Path, library: Path) -> str:
    """Return what went wrong, if anything did. The result loads on the oldest glibc, whichever it was linked on."""
    sources = sorted(path.name for path in SOURCE.glob("*.c"))
    env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    argv = [str(compiler), *FLAGS.split(), *sources, "-o", str(library), "-lpthread", "-ldl"]
    done = process.run(argv, cwd=SOURCE, env={**env, "TMPDIR": str(library.parent)})
    if done.status or not (elf := read_elf(library)) or elf.machine != MACHINE:
        return done.tail() or f"{compiler} made no {MACHINE} library"
    plan = plan_for(elf, glibc.OLDEST)
    if plan.refused or plan.needs_compat or not all(map(glibc.is_part, elf.needed)):
        return f"{compiler} made a library that needs more than glibc 2.{glibc.OLDEST}"
    if elf.search_path:
        set_search_path(library, ())
    carry_out(library, plan)
    return ""
