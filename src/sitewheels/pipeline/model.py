"""What a run is asked for, and what became of each wheel."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels import ui
from sitewheels.compile.inputs import Inputs
from sitewheels.diagnose.explain import explained
from sitewheels.environments.stacks import Stack
from sitewheels.errors import SitewheelsError, as_error
from sitewheels.fetch.source import Source
from sitewheels.record import Result


@dataclass(frozen=True)
class Order:
    requests: list[Requirement | Path]  # always compiled
    listed: list[Requirement | Path]  # from requirements files: compiled only if need be, or if we have a recipe
    stacks: list[str]
    targets: list[str]
    pythons: list[str]  # empty: chosen for each release
    profile: str  # empty: each recipe's default
    cpu: str
    with_deps: bool
    named_targets: bool


@dataclass
class Item:
    """One wheel to make for one Python. Its failure stops no other."""

    label: str
    python: str = ""
    source: Source | None = None  # what to compile,
    stack: Stack | None = None
    profile: str = ""
    inputs: Inputs | None = None  # and all that it takes, once the stack has been asked;
    upstream: Path | None = None  # or the published wheel that serves
    wheel: Path | None = None
    results: list[Result] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    reused: bool = False
    error: SitewheelsError | None = None

    def __str__(self) -> str:
        return f"{self.label} for Python {self.python}" if self.python else self.label

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage, and keep its error instead of raising it."""
        started = time.monotonic()
        try:
            yield
        except (SitewheelsError, OSError) as raised:
            self.error = explained(as_error(raised))
            ui.report(self.error)
        finally:
            self.seconds[name] = self.seconds.get(name, 0) + time.monotonic() - started


def worst_error(items: Iterable[Item]) -> int:
    return max((item.error.status for item in items if item.error), default=0)
