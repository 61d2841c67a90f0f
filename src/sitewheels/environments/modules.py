"""The layer that loads modules, under Lmod or Environment Modules. probe/modules.sh does it where the command runs."""

import re
from dataclasses import dataclass
from pathlib import Path

from sitewheels.environments.environment import Command
from sitewheels.errors import BadInput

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

    def __post_init__(self) -> None:
        # Both systems run what follows a newline as a command, and Lmod may give a shell a Tcl file's path.
        for text in (*self.names, *map(str, self.folders)):
            if found := re.search(r"[\x00-\x1f$`;&|<>]", text):
                cure = "Rename it: the module system would read that as a shell command."
                raise BadInput(f"the module or module folder {text!r} has {found[0]!r} in its name", cure=cure)

    def wrap(self, command: Command) -> Command:
        kept = (*self.allowed, *MODULE_VARIABLES) if self.allowed else ()
        options = ["--keep", " ".join(kept)] if kept else []
        options += [word for folder in self.folders for word in ("--use", str(folder))]
        options += [word for name in self.names for word in ("--load", name)]
        return command.behind("bash", command.script("modules.sh"), *options, "--")
