"""All that one compile reads."""

from dataclasses import dataclass
from pathlib import Path

from sitewheels.config.recipe import Rule
from sitewheels.environments.stacks import Stack
from sitewheels.fetch.crates import Prepared
from sitewheels.fetch.source import Source


@dataclass(frozen=True)
class Inputs:
    source: Source
    rules: tuple[Rule, ...]  # for this release and profile
    stack: Stack
    prepared: Prepared
    backend: Path
    profile: str
    cpu: str

    @property
    def python(self) -> str:
        return self.stack.toolchain.facts.python

    def __str__(self) -> str:
        return f"{self.source} for Python {self.python} with {self.stack.name}"
