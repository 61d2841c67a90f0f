"""The smoke stage: try a wheel on all its targets at once, and keep the results in its record."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels import ui
from sitewheels.config.site import TargetConfig
from sitewheels.context import Context
from sitewheels.environments.facts import Facts
from sitewheels.environments.process import in_parallel
from sitewheels.environments.targets import Target, open_target, pinned_python
from sitewheels.errors import BadInput, BuildFailed, Refused, Unusable
from sitewheels.fetch.resolve import applicable
from sitewheels.files import key_of, sha256_of
from sitewheels.publish.lookup import published_record
from sitewheels.record import Result, add_results, load_record
from sitewheels.smoke.beside import dependencies, installed_beside
from sitewheels.smoke.fit import Fit, fit_of
from sitewheels.smoke.suite import find_suite
from sitewheels.smoke.trial import Options, Trial, now, set_up
from sitewheels.wheels import parse_name


@dataclass(frozen=True)
class Visit:
    """A target and Python that the wheel has yet to be tried on."""

    target: Target
    python: str
    key: str


def smoke_wheel(
    context: Context,
    wheel: Path,
    targets: Sequence[str],
    *,
    pythons: Sequence[str] = (),
    reuse: bool = False,
    options: Options | None = None,
) -> list[Result]:
    """A result for each target and Python. With no `pythons`, one that fits; `reuse` keeps passes that still hold."""
    options = options or Options()
    name, published = parse_name(wheel.name), published_record(wheel)
    record = published or load_record(wheel)
    fit, suite = fit_of(wheel, record.cpu), find_suite(context.site, name.name)
    files = [_tokenizer_digest(file, reuse) for file in (*context.site.settings.tokenizers, *options.files)]
    suite_key = key_of(suite.key(), files, list(map(str, options.extras)), record.cpu, wheel.name)
    passed = {result.key: result for result in record.results if reuse and result.status == "passed"}

    def plan(pair: tuple[str, str]) -> Result | Visit:
        planned = _plan(context, fit, *pair, suite_key)
        return passed.get(planned.key, planned)

    wanted = pythons or [fit.default_python(context.site.settings.python)]
    planned = in_parallel(plan, _pairs(context, targets, wanted))
    results = [each for each in planned if isinstance(each, Result)]
    if len(results) < len(planned):
        with context.cache.scratch("smoke") as folder:
            trial = set_up(context, wheel, fit, suite, options, folder)
            results = in_parallel(
                lambda each: each if isinstance(each, Result) else _visit(context, trial, each, options), planned
            )
    if published:
        ui.note(f"{wheel.name} is in a wheelhouse, so these results are not recorded")
    elif any(result not in record.results for result in results):
        _save(context, wheel, record.sha256, results)
    return results


def verdict(results: Sequence[Result], *, named: bool) -> int:
    """The exit status. `named`: the user chose the targets, so that each of them must suit the wheel."""
    statuses = {result.status for result in results}
    suited = {result.target for result in results if result.status != "unfit"}
    if "failed" in statuses or (named and any(result.target not in suited for result in results)):
        return Refused.status
    if "not-run" in statuses:
        return Unusable.status
    return 0 if "passed" in statuses else Refused.status


def _pairs(context: Context, targets: Sequence[str], pythons: Sequence[str]) -> list[tuple[str, str]]:
    """A target that has one interpreter is visited once, however many Pythons are asked for."""
    pairs = []
    for name in targets:
        config = context.site.targets[name]
        pairs += [(name, pinned_python(config) or each) for each in pythons[: None if _chooses_python(config) else 1]]
    return list(dict.fromkeys(pairs))


def _chooses_python(config: TargetConfig) -> bool:
    return not pinned_python(config) and (config.base != "host" or "{python}" in repr(config))


def _plan(context: Context, fit: Fit, name: str, python: str, suite_key: str) -> Result | Visit:
    if context.site.targets[name].base != "host" and (objection := fit.python_objection(python)):
        return Result(name, python, "unfit", now(), objection)
    try:
        target = open_target(context, name, python)
    except (Unusable, BuildFailed) as error:
        return _not_run(name, python, error)
    return Visit(target, python, key_of(target.key, suite_key))


def _visit(context: Context, trial: Trial, visit: Visit, options: Options) -> Result:
    name = parse_name(trial.wheel.name)
    try:
        with ui.step(f"smoke {name.name} {name.version} on {visit.target.name}") as step:
            result = _try(context, trial, visit.target, options, step)
    except (Unusable, BuildFailed) as error:
        return _not_run(visit.target.name, visit.python, error)
    return replace(result, key=visit.key)


def _try(context: Context, trial: Trial, target: Target, options: Options, step: ui.Step) -> Result:
    """Most wheels import without their dependencies, and then need no network and one job. The rest get a second."""

    def run_with(requirements: Sequence[Requirement], facts: Facts) -> tuple[Result, bool]:
        nearby = [*options.companions, *sorted(trial.wheel.parent.glob("*.whl"))]
        with installed_beside(context, trial.wheel, requirements, facts, nearby) as folders:
            return trial.run(target, step, folders)

    result, lacked_module = run_with(options.extras, target.facts()) if options.extras else trial.run(target, step)
    try:
        if lacked_module and result.facts and (needs := applicable(dependencies(trial.wheel), result.facts)):
            step.update("again, with its dependencies", news=True)
            return run_with([*options.extras, *needs], result.facts)[0]
    except BadInput as error:
        return replace(result, warnings=(*result.warnings, f"its dependencies cannot be installed: {error}"))
    return result


def _not_run(name: str, python: str, error: Unusable | BuildFailed) -> Result:
    lines = [error.what, error.why, error.cure, f"Full log: {error.log}" if error.log else ""]
    return Result(name, python, "not-run", now(), "\n".join(filter(None, lines)))


def _tokenizer_digest(file: Path, trusted: bool) -> str:
    try:
        if not trusted and not isinstance(json.loads(file.read_bytes())["model"], dict):
            raise KeyError("model")
        return sha256_of(file)
    except (OSError, ValueError, KeyError, TypeError) as error:
        why = "It has no model." if isinstance(error, KeyError | TypeError) else str(error)
        raise BadInput(f"cannot read {file} as a tokenizer", why=why, cure="Name a tokenizer.json file.") from error


def _save(context: Context, wheel: Path, sha256: str, results: Sequence[Result]) -> None:
    if os.access(wheel.parent, os.W_OK):
        fixed = {result.target for result in results if not _chooses_python(context.site.targets[result.target])}
        add_results(wheel, sha256, results, afresh=fixed)
    else:
        ui.warn(f"{wheel.parent} is read-only, so these results are not recorded; to publish, smoke a copy")
