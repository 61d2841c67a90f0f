"""Comparing a lowered wheel's results with those of the unrepaired wheel, on a target that can load that."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.environments.targets import open_target
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.smoke.checks import WheelChecks
from sitewheels.smoke.run import SmokeRun
from sitewheels.smoke.suite import STANDARD, Call
from sitewheels.util.cache_kinds import UNREPAIRED
from sitewheels.util.errors import BuildFailed, Unusable
from sitewheels.wheel.compatibility import incompatibilities
from sitewheels.wheel.record import Result
from sitewheels.wheel.wheel import Wheel

CHECK = "same-as-unrepaired"
SAVE = "work"
RunJob = Callable[[SmokeRun, tuple[str, PythonVersion], Sequence[Wheel]], Mapping[Wheel, Result]]


def keep_unrepaired(context: Context, wheel: Wheel) -> None:
    context.cache.entry(UNREPAIRED, wheel.sha256, lambda directory: shutil.copy(wheel.path, directory))


def find_unrepaired(context: Context, lowered: Wheel) -> Wheel | None:
    entry = context.cache.find(UNREPAIRED, lowered.record.lowered_from)
    return Wheel(next(entry.glob("*.whl"))) if entry else None


def comparable(run: SmokeRun) -> list[Wheel]:
    """Return the lowered wheels that were installed, and whose suites have a `work` function."""
    return [
        wheel
        for wheel, checks in run.checks.items()
        if wheel.record.lowered_from and checks.contents and checks.settings["work"]
    ]


def save_results(
    context: Context,
    run: SmokeRun,
    unrepaired: Sequence[Wheel],
    targets: Sequence[str],
    pythons: Sequence[PythonVersion],
    directory: Path,
    run_job: RunJob,
) -> dict[str, str]:
    """Run unrepaired wheels' `work`, which leaves its results under `directory`. Return any problem, by project."""

    def only_work(checks: WheelChecks) -> WheelChecks:
        save = Call(SAVE, STANDARD, "save_work", (str(directory / checks.wheel.name.project),))
        return replace(checks, calls=(save,))

    run = replace(run, checks={wheel: only_work(checks) for wheel, checks in run.checks.items()})
    problems: dict[str, str] = {}
    for python in pythons:
        by_target: dict[str, list[Wheel]] = {}
        for wheel, target in _newest_targets(context, unrepaired, targets, python).items():
            if target:
                by_target.setdefault(target, []).append(wheel)
            else:
                problems[wheel.name.project] = "no target of the site can install the unrepaired wheel"
        for target, wheels in by_target.items():
            for wheel, result in run_job(run, (target, python), wheels).items():
                if not any(check.name == SAVE and check.status == "passed" for check in result.checks):
                    problems[wheel.name.project] = f"the unrepaired wheel did not run on {target}: {result.detail}"
    return problems


def with_comparisons(run: SmokeRun, directory: Path, problems: Mapping[str, str]) -> SmokeRun:
    """Give each lowered wheel the check that compares it with the results under `directory`."""
    checks = dict(run.checks)
    for wheel in (each for each in run.checks if each.record.lowered_from):
        project = wheel.name.project
        arguments = (str(directory / project), problems.get(project, "the unrepaired wheel ran with another Python"))
        reason = "" if wheel in comparable(run) else "the package has no smoke script with a `work` function"
        call = Call(CHECK, STANDARD, "compare_work", arguments, skip_reason=reason)
        checks[wheel] = replace(checks[wheel], calls=(*checks[wheel].calls, call))
    return replace(run, checks=checks)


def _newest_targets(
    context: Context, wheels: Sequence[Wheel], targets: Sequence[str], python: PythonVersion
) -> dict[Wheel, str]:
    """Return for each wheel the target with the newest glibc that it fits, or "" if it fits none."""
    platforms = {}
    for name in targets:
        try:
            platforms[name] = open_target(context, name, python).platform()
        except (Unusable, BuildFailed):  # its own test reports that
            continue
    newest_first = sorted(platforms, key=lambda name: platforms[name].glibc, reverse=True)
    return {wheel: next((name for name in newest_first if _can_load(wheel, platforms[name])), "") for wheel in wheels}


def _can_load(wheel: Wheel, platform: Platform) -> bool:
    # A site that refuses manylinux tags can still run the files.
    return not incompatibilities(wheel, platform.with_manylinux()) and wheel.binaries().required_glibc <= platform.glibc
