"""The compatibility library, compiled from compat/ once and kept in the cache."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.elf import glibc
from sitewheels.elf.reader import read_elf
from sitewheels.environments.conda.prefixes import compiler_path, compiler_spec, conda_prefix, sysroot_spec
from sitewheels.environments.stacks import PORTABLE_GCC
from sitewheels.platform.glibc import BASELINE_GLIBC
from sitewheels.repair.lowering import ARCHITECTURE, apply_plan, plan_lowering
from sitewheels.repair.rpaths import set_search_path
from sitewheels.util import process, ui
from sitewheels.util.cache_kinds import COMPAT, PREFIXES
from sitewheels.util.errors import BuildFailed

SOURCE = Path(__file__).parent / "compat"
STEM = "libsitewheels"
FLAGS = (
    "-std=gnu11 -O2 -fPIC -shared -s -fno-strict-aliasing -U_FORTIFY_SOURCE -Wno-deprecated-declarations "
    "-Wl,-z,now,-z,relro,-z,noexecstack,-z,nodelete,-Bsymbolic-functions,--build-id=none"
)


def compat_library(context: Context) -> Path:
    """Return the compatibility library, compiling it on first use."""

    def make(directory: Path) -> None:
        library = directory / f"{STEM}.so"
        with ui.step("compile the compatibility library"):
            for compiler in _installed_compilers(context):
                with suppress(BuildFailed):
                    return _compile(compiler, library)
            # Only a machine with no working compiler downloads one.
            prefix = conda_prefix(context, "gcc", [compiler_spec("gcc", PORTABLE_GCC), sysroot_spec(BASELINE_GLIBC)])
            return _compile(compiler_path(prefix, "gcc"), library)

    return context.cache.entry(COMPAT, STEM, make) / f"{STEM}.so"


def _installed_compilers(context: Context) -> list[Path]:
    """Return the C compilers that are already installed. The portable stack's come first, for reproducibility."""
    portable = [context.cache.path(PREFIXES, name) for name in context.cache.names(PREFIXES, "toolchain-*")]
    on_path = filter(None, map(shutil.which, ("gcc", "cc")))
    return [*(compiler_path(prefix, "gcc") for prefix in portable), *map(Path, on_path)]


def _compile(compiler: Path, library: Path) -> None:
    """Compile the library and lower it to the baseline glibc, whichever it was linked on, or raise BuildFailed."""
    failure = "could not compile the compatibility library"
    sources = sorted(path.name for path in SOURCE.glob("*.c"))
    env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    argv = [str(compiler), *FLAGS.split(), *sources, "-o", str(library), "-lpthread", "-ldl", "-lm"]
    done = process.run(argv, cwd=SOURCE, env={**env, "TMPDIR": str(library.parent)})
    elf = None if done.status else read_elf(library)
    if not elf or elf.architecture != ARCHITECTURE:
        raise BuildFailed(failure, why=done.tail() or f"{compiler} made no {ARCHITECTURE} library")
    plan = plan_lowering(elf, BASELINE_GLIBC)
    if plan.refused or plan.needs_compat or not all(map(glibc.is_glibc_library, elf.needed)):
        raise BuildFailed(failure, why=f"{compiler} made a library that needs more than glibc {BASELINE_GLIBC}")
    if elf.search_path:
        set_search_path(library, ())
    apply_plan(library, plan)
