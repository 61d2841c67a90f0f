"""`--dry-run`: the commands and job scripts that a plan would run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from sitewheels.config.context import Context
from sitewheels.environments.environment import Environment
from sitewheels.environments.targets import open_target
from sitewheels.pipeline.jobs import BuildRequest, CompileJob, FailedJob, Job, Plan
from sitewheels.pipeline.observers import ObserveKnown
from sitewheels.pipeline.planner import make_plan
from sitewheels.platform.python import PythonVersion
from sitewheels.probe import protocol
from sitewheels.util.cache_kinds import WORK
from sitewheels.util.redaction import redact_credentials


@dataclass(frozen=True)
class JobCommands:
    job: Job
    compile: str | None
    smoke: dict[str, str]  # by target


def dry_run(context: Context, request: BuildRequest) -> tuple[Plan, list[JobCommands]]:
    """Plan a request without setting anything up, and return the plan and what each job would run."""
    plan = make_plan(context, request, ObserveKnown())
    smoke = cache(lambda python: _smoke_commands(context, request, python))
    return plan, [_commands(job, smoke) for job in plan.jobs]


def _commands(job: Job, smoke: Callable[[PythonVersion], dict[str, str]]) -> JobCommands:
    if isinstance(job, FailedJob):
        return JobCommands(job, None, {})
    compile_command = _describe(job.stack.environment, protocol.COMPILE.name) if isinstance(job, CompileJob) else None
    return JobCommands(job, compile_command, smoke(job.python))


def _smoke_commands(context: Context, request: BuildRequest, python: PythonVersion) -> dict[str, str]:
    targets = [open_target(context, name, python) for name in request.targets]
    return {target.name: _describe(target.environment, protocol.SMOKE.name) for target in targets}


def _describe(environment: Environment, task: str) -> str:
    directory = environment.cache.directory(WORK) / f"{task}-XXXXXXXX"
    return redact_credentials(environment.runner.describe(environment.command(task, directory, heavy=True)))
