"""conda-forge prefixes in the cache: toolchains and Pythons with no root, all of which run on glibc 2.17."""

import importlib.util
import platform
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from sitewheels import ui
from sitewheels.context import Context
from sitewheels.environments import process
from sitewheels.errors import BuildFailed, Unusable, missing_offline
from sitewheels.files import key_of

MACHINE = platform.machine()
SUBDIR = "linux-64" if MACHINE == "x86_64" else f"linux-{MACHINE}"
TRIPLE = f"{MACHINE.replace('ppc64le', 'powerpc64le')}-conda-linux-gnu"
NO_SOLUTION = 3

Setup = list[Callable[[], object]]


def conda_prefix(
    context: Context,
    name: str,
    specs: Sequence[str],
    finish: Callable[[Path], None] | None = None,
    later: Setup | None = None,
) -> Path:
    """A prefix with these packages, set up now or by what is added to `later`; `finish` adapts it once.

    A prefix cannot move, so its name depends on the cache's place. The solution and the packages can: a cache that was
    copied elsewhere links its prefixes again with no network.
    """
    solution = context.cache.root / "conda" / "solutions" / f"{name}-{key_of(SUBDIR, specs)}.json"

    def make(prefix: Path) -> None:
        if context.offline and not solution.exists():
            raise missing_offline(f"{name} ({', '.join(specs)})")
        if not importlib.util.find_spec("rattler"):
            cure = "Install py-rattler, or name the site's own stack and targets in site.toml."
            raise Unusable(f"setting up {name} from conda-forge needs py-rattler", cure=cure)
        _install(context, name, prefix, solution, specs)
        if finish:
            finish(prefix)

    entry = f"{name}-{key_of(SUBDIR, specs, context.cache.root)[:8]}"
    if later is None:
        return context.cache.entry("prefixes", entry, make)
    later.append(lambda: context.cache.entry("prefixes", entry, make))
    return context.cache.root / "prefixes" / entry


def python_specs(python: str) -> list[str]:
    version = python.removesuffix("t")
    return [f"python {version}.*", f"python_abi {version}.* *_cp{python.replace('.', '')}"]


def python_prefix(context: Context, python: str, later: Setup | None = None) -> Path:
    return conda_prefix(context, f"python{python}", python_specs(python), later=later)


def _install(context: Context, name: str, prefix: Path, solution: Path, specs: Sequence[str]) -> None:
    log = context.cache.new_log(f"conda-{name}")
    arguments = [context.site.settings.conda_channel, SUBDIR, context.cache.root / "conda", solution, prefix, *specs]
    with ui.step(f"set up {name} from conda-forge") as step:
        # In a child, because native downloads cannot be interrupted.
        done = process.run(
            [sys.executable, "-P", "-m", "sitewheels.environments.conda_install", *map(str, arguments)],
            transcript=process.Transcript(log, step.update),
        )
        if done.status == NO_SOLUTION:
            raise Unusable(f"conda-forge has no {name} that runs on glibc 2.17", why=done.tail(), log=log)
        if done.status:
            why = "\n".join(line for line in done.tail().splitlines() if not line.endswith("MB downloaded"))
            raise BuildFailed(f"could not set up {name} from conda-forge", why=why, log=log)
