"""The layer that loads modules, under Lmod or Environment Modules. probe/modules.sh does it where the command runs."""

from dataclasses import dataclass
from pathlib import Path

from sitewheels.environments.environment import Command

# The module systems' own settings, and what well-known software trees read to choose their builds.
MODULE_VARIABLES = (
    "MODULE*", "LOADEDMODULES", "_LMFILES_", "__MODULES_*", "LMOD_*", "__LMOD_*", "_ModuleTable*", "LUA_*", "TCL*",
    "CC_CLUSTER", "RSNT_*", "EESSI_*", "VSC_*", "SPACK_ROOT",
)  # fmt: skip


@dataclass(frozen=True)
class Modules:
    names: tuple[str, ...]
    folders: tuple[Path, ...] = ()
    # The allow-list, if there is one. It acts after the purge, which needs the caller's variables.
    allowed: tuple[str, ...] = ()

    def wrap(self, command: Command) -> Command:
        kept = (*self.allowed, *MODULE_VARIABLES) if self.allowed else ()
        options = ["--keep", " ".join(kept)] if kept else []
        options += [word for folder in self.folders for word in ("--use", str(folder))]
        options += [word for name in self.names for word in ("--load", name)]
        return command.behind("bash", command.script("modules.sh"), *options, "--")
