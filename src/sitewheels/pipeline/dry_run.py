"""`--dry-run`: the commands and job scripts that a plan would run."""

from dataclasses import dataclass

from sitewheels.config.context import Context
from sitewheels.environments.environment import Environment
from sitewheels.environments.targets import open_target
from sitewheels.pipeline.jobs import BuildRequest, CompileJob, FailedJob, Job
from sitewheels.pipeline.observers import ObserveNothing
from sitewheels.pipeline.planner import make_plan
from sitewheels.probe import protocol
from sitewheels.util.cache_kinds import WORK
from sitewheels.util.redaction import redact_credentials


@dataclass(frozen=True)
class JobCommands:
    job: Job
    compile: str | None
    smoke: dict[str, str]  # by target


def dry_run(context: Context, request: BuildRequest) -> list[JobCommands]:
    """Plan a request without asking any stack or target, and return what each job would run."""
    plan = make_plan(context, request, ObserveNothing())
    return [_commands(context, request, job) for job in plan.jobs]


def _commands(context: Context, request: BuildRequest, job: Job) -> JobCommands:
    if isinstance(job, FailedJob):
        return JobCommands(job, None, {})
    compile_command = _describe(job.stack.environment, protocol.COMPILE.name) if isinstance(job, CompileJob) else None
    targets = [open_target(context, name, job.python) for name in request.targets]
    smoke = {target.name: _describe(target.environment, protocol.SMOKE.name) for target in targets}
    return JobCommands(job, compile_command, smoke)


def _describe(environment: Environment, task: str) -> str:
    directory = environment.cache.directory(WORK) / f"{task}-XXXXXXXX"
    return redact_credentials(environment.runner.describe(environment.command(task, directory, heavy=True)))
