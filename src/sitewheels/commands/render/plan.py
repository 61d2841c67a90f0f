"""What `build --dry-run` and `fetch --dry-run` print."""

from collections.abc import Sequence

from sitewheels.commands.documents import PlanDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.pipeline.dry_run import JobCommands
from sitewheels.pipeline.jobs import CompileJob, FailedJob, describe_job


def render_plan(plan: Sequence[JobCommands]) -> Outcome:
    document: PlanDocument = {"plan": []}
    blocks = []
    for commands in plan:
        job, steps = commands.job, _steps(commands)
        document["plan"].append({"label": job.label, "python": str(job.python or ""), "steps": steps})
        blocks.append("\n".join([f"== {describe_job(job)}", *(f"-- {name}\n{text}" for name, text in steps.items())]))
    status = max((each.job.error.status for each in plan if isinstance(each.job, FailedJob)), default=0)
    return Outcome("\n\n".join(blocks), document, status)


def _steps(commands: JobCommands) -> dict[str, str]:
    job, steps = commands.job, {}
    if isinstance(job, FailedJob):
        return {"refused": job.error.what}
    if isinstance(job, CompileJob) and commands.compile:
        if job.rules:
            steps["the recipe's rules"] = "\n".join(rule.why for rule in job.rules)
        how = f"{job.source.project.backend}, profile {job.profile}, cpu {job.cpu}"
        steps[f"compile on {job.stack.name} ({how})"] = commands.compile
    return steps | {f"smoke on {target}": command for target, command in commands.smoke.items()}
