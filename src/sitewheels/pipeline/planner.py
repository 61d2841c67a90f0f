"""From a request to a plan: which sources to compile and which wheels to download, for which Pythons."""

import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels.compile import profiles, suitability
from sitewheels.config.context import Context
from sitewheels.config.recipe import find_recipe
from sitewheels.environments.stacks import Needs, Stack, open_stack
from sitewheels.fetch.repositories import PackageIndex
from sitewheels.fetch.resolver import Resolver, choose_files
from sitewheels.fetch.source import Source, fetch_source, source_from_index
from sitewheels.pipeline.errors import reported
from sitewheels.pipeline.jobs import BuildRequest, CompileJob, DownloadJob, FailedJob, Job, Plan
from sitewheels.pipeline.observers import Observer, observe_targets
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import RELEASED_PYTHONS, PythonVersion
from sitewheels.util.errors import SitewheelsError


def make_plan(context: Context, request: BuildRequest, observer: Observer) -> Plan:
    """Plan a request. This fetches sources and metadata, and compiles nothing."""
    started = time.monotonic()
    planner = _Planner(context, request, observer)
    paths = [each for each in request.listed if isinstance(each, Path)]
    parts = [(str(each), planner.jobs_for_source(each)) for each in [*request.named, *paths]]
    if requirements := [each for each in request.listed if isinstance(each, Requirement)]:
        parts.append(("the requirements", planner.jobs_for_requirements(requirements)))
    jobs: dict[object, Job] = {}
    for label, part in parts:
        for job in _until_error(label, part):
            jobs.setdefault(_identity(job), job)
    return Plan(request, tuple(jobs.values()), time.monotonic() - started)


def oldest_platform(platforms: Sequence[Platform], python: PythonVersion) -> Platform:
    """Return the platform to resolve for: the target with the oldest glibc, or an assumed one if none was observed."""
    return min(platforms, key=lambda each: each.glibc, default=Platform.assumed(python)).with_python(python)


def _until_error(label: str, jobs: Iterator[Job]) -> Iterator[Job]:
    try:
        yield from jobs
    except (SitewheelsError, OSError) as raised:
        yield FailedJob(label, None, reported(raised))


def _identity(job: Job) -> object:
    """Return a value that is equal for jobs that do the same, as when a stack has one Python and several are wanted."""
    if isinstance(job, CompileJob):
        return job.source.sha256, job.stack.name, job.python
    return id(job) if isinstance(job, FailedJob) else (job.file, job.python)


class _Planner:
    def __init__(self, context: Context, request: BuildRequest, observer: Observer) -> None:
        self._context, self._request, self._observer = context, request, observer
        # Cached, because observing a stack or a target may mean a wait in a queue.
        self._platforms = cache(lambda python: observe_targets(context, observer, request.targets, python))
        self._stacks: dict[object, Stack] = {}
        self._planned_releases: set[tuple[str, PythonVersion]] = set()

    def jobs_for_source(self, wanted: Requirement | Path) -> Iterator[Job]:
        """Yield a compile for each stack and Python, and then with `--with-deps` the jobs for the dependencies."""
        request = self._request
        source = fetch_source(self._context, wanted, request.pythons)
        jobs = [
            self._compile_job(source, stack, python, python_is_required=bool(request.pythons))
            for stack in request.stacks
            for python in request.pythons or self._default_pythons([source])
        ]
        yield from jobs
        if not request.with_deps:
            return
        extras = wanted.extras if isinstance(wanted, Requirement) else set()
        for python in dict.fromkeys(job.python for job in jobs if isinstance(job, CompileJob)):
            platform = oldest_platform(self._platforms(python), python)
            yield from self._resolved_jobs(platform.applicable(source.project.dependencies, extras), python)

    def jobs_for_requirements(self, requirements: Sequence[Requirement]) -> Iterator[Job]:
        """Yield the jobs for a requirements file. A project that has a recipe is always compiled."""
        with_recipe = {each.name: each for each in requirements if find_recipe(self._context.site, each.name).directory}
        pythons = self._request.pythons
        if not pythons:
            pythons = self._default_pythons([fetch_source(self._context, each) for each in with_recipe.values()])
        for python in pythons:
            yield from self._resolved_jobs(requirements, python, source_only=list(with_recipe))

    def _resolved_jobs(
        self, requirements: Sequence[Requirement], python: PythonVersion, source_only: Sequence[str] = ()
    ) -> Iterator[Job]:
        platforms = self._platforms(python)
        index = PackageIndex(self._context, allow_sdists=True, source_only=source_only)
        resolver = Resolver(oldest_platform(platforms, python), [index], follow_dependencies=self._request.with_deps)
        for file in choose_files(self._context, resolver, requirements):
            if (f"{file.project} {file.version}", python) in self._planned_releases:
                continue
            if file.is_wheel:
                job = DownloadJob(file, python, platforms)
                self._planned_releases.add((job.label, python))
                yield job
            else:
                source = source_from_index(self._context, file)
                yield self._compile_job(source, self._request.stacks[0], python, python_is_required=True)

    def _compile_job(
        self, source: Source, stack_name: str, python: PythonVersion, *, python_is_required: bool
    ) -> CompileJob | FailedJob:
        """Plan one compile. Unless `python_is_required`, a stack that has another Python compiles for that one."""
        profile = self._request.profile or profiles.default_profile(source)
        try:
            suitability.check_python(source, python)
            rules = tuple(source.recipe.rules_for(source.project.version, profile))
            stack = self._stack(stack_name, python, suitability.needs_of(rules))
            toolchain = self._observer.toolchain(stack)
            if toolchain:
                suitability.check_stack(self._context, stack, source, rules, python if python_is_required else None)
                python = toolchain.platform.python
            platforms = self._platforms(python)  # now, so that an unusable target is found before the compile
        except (SitewheelsError, OSError) as raised:
            return FailedJob(str(source), python, reported(raised))
        finally:
            self._planned_releases.add((str(source), python))
        return CompileJob(source, python, stack, toolchain, profile, rules, self._request.cpu, platforms)

    def _default_pythons(self, sources: Sequence[Source]) -> list[PythonVersion]:
        """Choose the Pythons when the user named none.

        They are the site's, if the sources allow any of those. Otherwise the targets are asked for the running Python,
        or the nearest that the sources allow, and what they really have is used.
        """

        def allowed(python: PythonVersion) -> bool:
            return not any(suitability.python_refusal(source, python) for source in sources)

        if from_site := list(filter(allowed, self._context.site.settings.python)):
            return from_site
        running = PythonVersion.running()
        candidates = filter(allowed, [running, *RELEASED_PYTHONS])
        nearest = min(candidates, key=lambda each: abs(each.minor - running.minor), default=running)
        on_targets = dict.fromkeys(platform.python for platform in self._platforms(nearest))
        return list(filter(allowed, on_targets)) or [nearest]

    def _stack(self, name: str, python: PythonVersion, needs: Needs) -> Stack:
        """Open a stack. Releases that would get the same commands share one object, so it is observed only once."""
        stack = open_stack(self._context, name, python, needs)
        environment = stack.environment
        return self._stacks.setdefault((name, environment.interpreter, repr(environment.layers)), stack)
