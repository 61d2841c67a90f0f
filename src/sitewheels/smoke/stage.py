"""The smoke stage: test a wheel on all its targets at once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels.config.context import Context
from sitewheels.environments.targets import Target, open_target
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.smoke.dependencies import installed_dependencies
from sitewheels.smoke.run import Attempt, SmokeOptions, SmokeRun, now, set_up
from sitewheels.smoke.suite import find_suite
from sitewheels.util import ui
from sitewheels.util.errors import BadInput, BuildFailed, Refused, Unusable
from sitewheels.util.files import key_of, sha256_of
from sitewheels.util.process import in_parallel
from sitewheels.wheel.compatibility import PYTHON, default_python, incompatibilities
from sitewheels.wheel.record import Result
from sitewheels.wheel.wheel import Wheel


@dataclass(frozen=True)
class SmokeJob:
    """A target and Python on which the wheel has yet to be tested."""

    target: Target
    python: PythonVersion
    key: str


def smoke_wheel(
    context: Context,
    wheel: Wheel,
    targets: Sequence[str],
    *,
    pythons: Sequence[PythonVersion] = (),
    reuse: bool = False,
    options: SmokeOptions | None = None,
) -> list[Result]:
    """Return a result for each target and Python, or for one Python that fits if none is given.

    With `reuse`, a pass in the wheel's record that is still current is returned and not repeated.
    """
    options = options or SmokeOptions()
    suite = find_suite(context.site, wheel.name.project)
    files = [
        _tokenizer_digest(file, validate=not reuse) for file in (*context.site.settings.tokenizers, *options.files)
    ]
    suite_key = key_of(suite.key(), files, list(map(str, options.extras)), wheel.cpu, wheel.path.name)
    passed = {result.key: result for result in wheel.record.results if reuse and result.status == "passed"}

    def plan(pair: tuple[str, PythonVersion]) -> Result | SmokeJob:
        planned = _plan(context, wheel, *pair, suite_key)
        return passed.get(planned.key, planned)

    wanted = pythons or [default_python(wheel, context.site.settings.python)]
    planned = in_parallel(plan, _pairs(context, targets, wanted))
    if not any(isinstance(each, SmokeJob) for each in planned):
        return [each for each in planned if isinstance(each, Result)]
    with context.cache.scratch("smoke") as directory:
        run = set_up(context, wheel, suite, options, directory)
        return in_parallel(
            lambda each: each if isinstance(each, Result) else _run_job(context, run, each, options), planned
        )


def exit_status(results: Sequence[Result], *, targets_were_named: bool) -> int:
    """Return the exit status for one wheel's results. Each target that the user named must fit the wheel."""
    statuses = {result.status for result in results}
    fitting = {result.target for result in results if result.status != "unfit"}
    if "failed" in statuses or (targets_were_named and any(result.target not in fitting for result in results)):
        return Refused.status
    if "not-run" in statuses:
        return Unusable.status
    return 0 if "passed" in statuses else Refused.status


def _pairs(
    context: Context, targets: Sequence[str], pythons: Sequence[PythonVersion]
) -> list[tuple[str, PythonVersion]]:
    """Pair targets with Pythons. A target that has one interpreter appears once, however many Pythons are given."""
    pairs = []
    for name in targets:
        config = context.site.targets[name]
        versions = pythons if config.chooses_python else [config.pinned_python or pythons[0]]
        pairs += [(name, python) for python in versions]
    return list(dict.fromkeys(pairs))


def _plan(context: Context, wheel: Wheel, name: str, python: PythonVersion, suite_key: str) -> Result | SmokeJob:
    if context.site.targets[name].base != "host":  # do not install a Python only to find that it does not fit
        for finding in incompatibilities(wheel, Platform.assumed(python)):
            if finding.name == PYTHON:
                return Result(name, python, "unfit", now(), finding.detail)
    try:
        target = open_target(context, name, python)
    except (Unusable, BuildFailed) as error:
        return _not_run(name, python, error)
    return SmokeJob(target, python, key_of(target.key, suite_key))


def _run_job(context: Context, run: SmokeRun, job: SmokeJob, options: SmokeOptions) -> Result:
    name = run.wheel.name
    try:
        with ui.step(f"smoke {name.project} {name.version} on {job.target.name}") as step:
            result = _run_checks(context, run, job.target, options, step)
    except (Unusable, BuildFailed) as error:
        return _not_run(job.target.name, job.python, error)
    return replace(result, key=job.key)


def _run_checks(context: Context, run: SmokeRun, target: Target, options: SmokeOptions, step: ui.Step) -> Result:
    """Run the checks without the wheel's dependencies, and again with them only if an import needed one.

    Most wheels import without their dependencies, and then need no network and only one job.
    """

    def run_with(requirements: Sequence[Requirement], platform: Platform) -> Attempt:
        local = [*options.companions, *sorted(run.wheel.path.parent.glob("*.whl"))]
        with installed_dependencies(context, run.wheel, requirements, platform, local) as directories:
            return run.run(target, step, directories)

    result, lacked_module = run_with(options.extras, target.platform()) if options.extras else run.run(target, step)
    if not (lacked_module and result.platform):
        return result
    try:
        if dependencies := result.platform.applicable(run.wheel.metadata.dependencies()):
            step.update("again, with its dependencies", at_once=True)
            return run_with([*options.extras, *dependencies], result.platform).result
    except BadInput as error:
        return replace(result, warnings=(*result.warnings, f"its dependencies cannot be installed: {error}"))
    return result


def _not_run(name: str, python: PythonVersion, error: Unusable | BuildFailed) -> Result:
    lines = [error.what, error.why, error.hint, f"Full log: {error.log}" if error.log else ""]
    return Result(name, python, "not-run", now(), "\n".join(filter(None, lines)))


def _tokenizer_digest(file: Path, *, validate: bool) -> str:
    try:
        if validate and not isinstance(json.loads(file.read_bytes())["model"], dict):
            raise KeyError("model")
        return sha256_of(file)
    except (OSError, ValueError, KeyError, TypeError) as error:
        why = "It has no model." if isinstance(error, KeyError | TypeError) else str(error)
        raise BadInput(f"cannot read {file} as a tokenizer", why=why, hint="Name a tokenizer.json file.") from error
