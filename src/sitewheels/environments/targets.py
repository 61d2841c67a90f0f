"""Targets: environments that run wheels."""

import json
import re
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import cattrs

from sitewheels.config.site import Place
from sitewheels.context import Context
from sitewheels.environments.compose import compose
from sitewheels.environments.conda import SUBDIR, TRIPLE, Setup, conda_prefix, python_prefix, python_specs
from sitewheels.environments.environment import Environment
from sitewheels.environments.facts import Facts
from sitewheels.environments.variables import Variables
from sitewheels.files import key_of, write_json
from sitewheels.patchelf import patchelf
from sitewheels.probe.facts import own_python

FACTS_LIFETIME_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Target:
    name: str
    environment: Environment
    key: str  # changes with the target's definition

    def facts(self) -> Facts:
        """Asked afresh here; kept for a day where asking means a wait in a queue."""
        kept = self.environment.cache.root / "facts" / f"{self.key}.json"
        if self.environment.remote and kept.exists() and time.time() - kept.stat().st_mtime < FACTS_LIFETIME_SECONDS:
            return cattrs.structure(json.loads(kept.read_bytes()), Facts)
        result = self.environment.question("facts")
        write_json(kept, result)
        return cattrs.structure(result, Facts)


def open_target(context: Context, name: str, python: str) -> Target:
    """The target with Python `python` if it can choose. One with a fixed interpreter has what its facts say."""
    config = context.site.targets[name]
    python = pinned_python(config) or python
    base = []
    setup: Setup = []
    if config.base == "glibc217":
        interpreter = str(_glibc217(context, python, setup) / "bin" / "python-glibc217")
        # Modules put libraries there that were linked for the host's glibc.
        base = [Variables({"LD_LIBRARY_PATH": "", "LD_PRELOAD": "", "PYTHONHOME": ""})]
    elif config.base == "here":
        # Another node or a container may not see our own Python, or be too old for it.
        ours = python == own_python() and not (config.slurm or config.launcher or config.container)
        interpreter = sys.executable if ours else str(python_prefix(context, python, setup) / "bin/python")
    else:
        interpreter = named_interpreter(config, python)
    environment = compose(
        context, f"target {name}", config, python, interpreter=[interpreter], base=base, setup=setup, isolated=False
    )
    return Target(name, environment, key_of(name, config, python, interpreter, environment.identity))


def pinned_python(place: Place) -> str | None:
    return place.python if re.fullmatch(r"3\.\d+t?", place.python) else None


def named_interpreter(place: Place, python: str) -> str:
    if pinned := pinned_python(place):
        return f"python{pinned}"
    return place.python.replace("{python}", python) or "python3"


def _glibc217(context: Context, python: str, later: Setup) -> Path:
    def use_old_loader(prefix: Path) -> None:
        # A copy that names CentOS 7's own loader; unlike `ld.so --library-path`, this holds for spawned children too.
        libraries = prefix / TRIPLE / "sysroot" / "lib64"
        interpreter = shutil.copy(prefix / "bin" / "python", prefix / "bin" / "python-glibc217")
        patchelf("--set-interpreter", libraries / "ld-2.17.so", interpreter)
        patchelf("--force-rpath", "--set-rpath", f"{libraries}:{prefix / 'lib'}", interpreter)

    specs = [*python_specs(python), f"sysroot_{SUBDIR} 2.17.*", "libstdcxx"]
    return conda_prefix(context, f"glibc217-python{python}", specs, use_old_loader, later)
