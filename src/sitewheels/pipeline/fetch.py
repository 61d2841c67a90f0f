"""The fetch stage of a plan: after it, compiling needs no network."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.version import Version

from sitewheels.compile import profiles, suitability
from sitewheels.compile.inputs import Inputs
from sitewheels.config.context import Context
from sitewheels.doctor.preflight import check_proc_macros
from sitewheels.environments.stacks import PORTABLE_RUST, Toolchain
from sitewheels.fetch.backend import fetch_backend
from sitewheels.fetch.crates import prepare
from sitewheels.fetch.index import obtain
from sitewheels.fetch.resolver import download_wheels
from sitewheels.pipeline.jobs import BuildRequest, CompileJob, DownloadJob, FailedJob, JobResult, Plan
from sitewheels.pipeline.observers import ObserveReachable
from sitewheels.pipeline.planner import make_plan, oldest_platform
from sitewheels.pipeline.stages import run_stage
from sitewheels.repair import stage as repair
from sitewheels.util.errors import BadInput


def fetch_for_offline_build(context: Context, request: BuildRequest) -> list[JobResult]:
    """Download all that building and testing a request may need, as `sitewheels fetch` does."""
    results = fetch_plan(context, make_plan(context, request, ObserveReachable()))
    results = [run_stage("fetch", partial(_fetch_test_dependencies, context), result) for result in results]
    if any(not result.error for result in results):
        repair.prepare(context)
    return results


def fetch_plan(context: Context, plan: Plan) -> list[JobResult]:
    """Fetch what each job of a plan needs, and return the jobs' first results."""
    results: list[JobResult] = []
    for job in plan.jobs:
        # Planning is mostly fetching, and its time is shown as the first job's.
        seconds = {"fetch": 0.0 if results else plan.seconds}
        result = JobResult(job, seconds=seconds, error=job.error if isinstance(job, FailedJob) else None)
        results.append(run_stage("fetch", partial(_fetch, context), result))
    return results


def _fetch(context: Context, result: JobResult) -> JobResult:
    job = result.job
    if isinstance(job, DownloadJob):
        return replace(result, fetched=obtain(context, job.file))
    assert isinstance(job, CompileJob)
    if job.toolchain:
        return replace(result, fetched=_fetch_inputs(context, job, job.toolchain))
    # The stack cannot be seen from here, so fetch for the oldest Rust that it could have.
    prepare(context, job.source, job.rules, suitability.oldest_rust(job.rules) or Version(PORTABLE_RUST))
    _fetch_backend(context, job)
    profiles.fetch_sources(context, job.rules, job.profile)
    return result


def _fetch_inputs(context: Context, job: CompileJob, toolchain: Toolchain) -> Inputs:
    if job.source.project.manifest:
        check_proc_macros(context, job.stack)
    prepared = prepare(context, job.source, job.rules, toolchain.rust_version)
    suitability.check_crates(context, job.stack, job.source, job.rules, prepared.crates)
    inputs = Inputs(job.source, job.rules, job.stack, prepared, _fetch_backend(context, job), job.profile, job.cpu)
    profiles.prepare(context, inputs)
    return inputs


def _fetch_backend(context: Context, job: CompileJob) -> Path:
    from_recipe = [requirement for rule in job.rules for requirement in rule.requires]
    return fetch_backend(context, [*job.source.project.build_requires, *from_recipe], job.python)


def _fetch_test_dependencies(context: Context, result: JobResult) -> JobResult:
    """Fetch a source's dependencies, which its smoke test needs if the package does not import without them."""
    job = result.job
    if isinstance(job, CompileJob):
        with suppress(BadInput):
            download_wheels(context, job.source.project.dependencies, oldest_platform(job.platforms, job.python))
    return result
