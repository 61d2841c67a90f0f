"""A command to run in an environment, and the interface of the layers that wrap it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

PROBE_PACKAGE = "sitewheels_probe"


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    directory: Path  # where it runs: a scratch directory on the shared file system, which runners may write to
    label: str
    paths: tuple[Path, ...] = ()  # what else it must be able to see
    timeout: float | None = None  # for running; time in a queue does not count
    heavy: bool = False  # a compile or a test, which needs the configured resources, and not a short probe task
    private_files: tuple[tuple[Path, str], ...] = ()  # with their text; written just before it runs, and never shown

    def prefixed(self, *prefix: str) -> "Command":
        """Return the command with these words in front of its arguments."""
        return replace(self, argv=(*prefix, *self.argv))

    def script(self, name: str) -> str:
        """Return the path that one of the probe's shell scripts has when the command runs."""
        return str(self.directory / PROBE_PACKAGE / name)


class Layer(Protocol):
    def wrap(self, command: Command) -> Command:
        """Return a command that applies this layer and then runs the given one."""
