"""Which targets a wheel is meant for: by Python, architecture and CPU level, never by glibc."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from sitewheels.config.values import CPU_LEVELS, OLDEST_PYTHON
from sitewheels.environments.facts import Facts, python_tags
from sitewheels.errors import BadInput
from sitewheels.probe.facts import own_python
from sitewheels.record import Check
from sitewheels.wheels import parse_name, read_metadata

PYTHONS = [f"3.{minor}{kind}" for kind in ("", "t") for minor in range(OLDEST_PYTHON[1], 30) if minor >= 13 or not kind]


@dataclass(frozen=True)
class Fit:
    pythons: tuple[str, ...]
    machines: tuple[str, ...]  # empty for any
    cpu: str

    def accepts(self) -> dict[str, tuple[str, ...]]:
        """The values of each fact with which the target should try the wheel."""
        allowed = {"python": self.pythons, "cpu": CPU_LEVELS[CPU_LEVELS.index(self.cpu) :]}
        return {**allowed, "machine": self.machines} if self.machines else allowed

    def objection(self, facts: Facts) -> str:
        if self.machines and facts.machine not in self.machines:
            return f"the wheel is for {', '.join(self.machines)}, and {facts.node} is {facts.machine}"
        if facts.cpu not in self.accepts()["cpu"]:
            return f"the wheel needs an {self.cpu} CPU, and that of {facts.node} is {facts.cpu}"
        return self.python_objection(facts.python)

    def python_objection(self, python: str) -> str:
        if python in self.pythons:
            return ""
        if not self.pythons:
            return "the wheel fits no CPython from 3.8 on"
        later = " or later" if PYTHONS[-1] in self.pythons or PYTHONS[-1][:-1] in self.pythons else ""
        return f"the wheel is for Python {self.pythons[0] + later if later else ', '.join(self.pythons)}, not {python}"

    def default_python(self, preferred: tuple[str, ...]) -> str:
        """The site's own choice if it fits, else the one that is already here, else the oldest."""
        return next((each for each in (*preferred, own_python(), *self.pythons) if each in self.pythons), own_python())


def fit_of(wheel: Path, cpu: str) -> Fit:
    if cpu not in CPU_LEVELS:
        raise BadInput(f"the record of {wheel.name} has the unknown CPU level {cpu!r}", cure="Upgrade sitewheels.")
    tags = parse_name(wheel.name).tags
    platforms = sorted({tag.platform for tag in tags})
    try:
        required = SpecifierSet(read_metadata(wheel).get("Requires-Python", ""))
    except InvalidSpecifier:  # pip ignores it too
        required = SpecifierSet()
    pythons = [
        python
        for python in PYTHONS
        if f"{python.removesuffix('t')}.99" in required and tags.intersection(python_tags(python, platforms))
    ]
    machines = {re.sub(r"^[a-z]+\d*(_\d+_\d+)?_", "", platform) for platform in platforms if platform != "any"}
    return Fit(tuple(pythons), () if "any" in platforms else tuple(sorted(machines)), cpu)


def check_tags(wheel: Path, facts: Facts) -> Check:
    tags = parse_name(wheel.name).tags
    if taken := next((tag for tag in facts.tags() if tag in tags), None):
        return Check("tags", "passed", str(taken))
    offered = ", ".join(sorted({tag.platform for tag in tags}))
    return Check(
        "tags", "failed", f"pip on {facts.node} refuses {offered}: the best it takes is {facts.platforms()[0]}"
    )
