"""The systems that `--glibc` or `--target` name."""

from collections.abc import Sequence
from pathlib import Path

from sitewheels.context import Context
from sitewheels.environments.process import in_parallel
from sitewheels.environments.targets import open_target
from sitewheels.errors import BadInput
from sitewheels.repair.glibc import parse_release
from sitewheels.repair.systems import System, typical_system
from sitewheels.smoke.fit import fit_of


class Places:
    def __init__(self, context: Context, glibc: str | None, targets: Sequence[str]) -> None:
        if glibc is not None and targets:
            raise BadInput("--glibc and --target both say where the wheel must load", cure="Keep one of them.")
        self._context = context
        self._typical = None if glibc is None else typical_system(parse_release(glibc))
        self._names = [] if self._typical else context.site.target_names(targets)
        self._opened: dict[str, list[System]] = {}

    def systems(self, wheel: Path) -> list[System]:
        """Targets that can choose their Python have one that fits the wheel."""
        if self._typical:
            return [self._typical]
        python = fit_of(wheel, "generic").default_python(self._context.site.settings.python)
        if python not in self._opened:
            self._opened[python] = in_parallel(lambda name: self._open(name, python), self._names)
        return self._opened[python]

    def _open(self, name: str, python: str) -> System:
        target = open_target(self._context, name, python)
        facts = target.facts()
        return System(name, parse_release(facts.glibc), facts, target.environment)
