"""From a request to a plan: which sources to compile and which wheels to download, for which Pythons."""

import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels.compile import profiles, suitability
from sitewheels.config.context import Context
from sitewheels.config.locations import describe_request
from sitewheels.config.recipe import find_recipe
from sitewheels.environments.stacks import Needs, Stack, open_stack
from sitewheels.fetch.direct import DirectReferences
from sitewheels.fetch.index import IndexFile
from sitewheels.fetch.repositories import PackageIndex
from sitewheels.fetch.resolver import Resolver, choose_files
from sitewheels.fetch.source import Source, fetch_source, source_from_index
from sitewheels.pipeline.backends import with_metadata
from sitewheels.pipeline.errors import reported
from sitewheels.pipeline.jobs import BuildRequest, CompileJob, DownloadJob, FailedJob, Job, Plan
from sitewheels.pipeline.observers import Observer, observe_targets
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import RELEASED_PYTHONS, PythonVersion
from sitewheels.platform.versions import exact_versions, leading_version
from sitewheels.util import ui
from sitewheels.util.errors import BadInput, SitewheelsError
from sitewheels.wheel.compatibility import fits_python


def make_plan(context: Context, request: BuildRequest, observer: Observer) -> Plan:
    """Plan a request. This fetches sources and metadata, and compiles nothing."""
    started = time.monotonic()
    planner = _Planner(context, request, observer)
    direct = [each for each in request.listed if planner.is_direct(each)]
    wanted = [*request.named, *direct]
    failures = [failure for each in wanted if planner.is_direct(each) and (failure := planner.register(each))]
    failed = {job.label for job in failures}
    parts = [(label, planner.jobs_for_one(each)) for each in wanted if (label := describe_request(each)) not in failed]
    parts.append(("", iter(failures)))
    if requirements := [each for each in request.listed if isinstance(each, Requirement) and each not in direct]:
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
        return job.source.sha256, job.source.project.subdirectory, job.stack.name, job.python
    return id(job) if isinstance(job, FailedJob) else (job.file, job.python)


class _Planner:
    def __init__(self, context: Context, request: BuildRequest, observer: Observer) -> None:
        self._context, self._request, self._observer = context, request, observer
        # Cached, because observing a stack or a target may mean a wait in a queue.
        self._platforms = cache(lambda python: observe_targets(context, observer, request.targets, python))
        self._direct = DirectReferences(context, self._with_metadata)
        self._direct_files: dict[Requirement | Path, IndexFile] = {}
        self._stacks: dict[object, Stack] = {}
        self._planned_releases: set[tuple[str, PythonVersion]] = set()

    def is_direct(self, wanted: Requirement | Path) -> bool:
        """Return whether a request is served by a path, a URL or a recipe's `source`, and not by the index."""
        if isinstance(wanted, Path) or wanted.url:
            return True
        pinned = next((leading_version(text) for text in exact_versions(wanted)), None)
        return bool(find_recipe(self._context.site, wanted.name).source_for(pinned))

    def register(self, wanted: Requirement | Path) -> FailedJob | None:
        """Fetch a direct request before anything is resolved, so that the index's package never takes its place."""
        try:
            if any(self._applies(wanted, python) for python in self._request.pythons or RELEASED_PYTHONS):
                self._direct_files[wanted] = self._direct.add(wanted)
        except (SitewheelsError, OSError) as raised:
            return FailedJob(describe_request(wanted), None, reported(raised))
        return None

    def jobs_for_one(self, wanted: Requirement | Path) -> Iterator[Job]:
        """Yield the jobs for one source or wheel, and then with `--with-deps` those for its dependencies."""
        file = self._direct_files.get(wanted)
        if not file and self.is_direct(wanted):  # its marker rules it out
            return
        if file and file.is_wheel:
            jobs, dependencies = self._wheel_jobs(wanted, file), self._direct.dependencies(file)
        else:
            source = self._direct.sources[file] if file else fetch_source(self._context, wanted, self._request.pythons)
            jobs, dependencies = self._source_jobs(wanted, source), list(source.project.dependencies)
        yield from jobs
        if not self._request.with_deps:
            return
        extras = wanted.extras if isinstance(wanted, Requirement) else set()
        for python in dict.fromkeys(job.python for job in jobs if not isinstance(job, FailedJob)):
            platform = oldest_platform(self._platforms(python), python)
            yield from self._resolved_jobs(platform.applicable(dependencies, extras), python)

    def _source_jobs(self, wanted: Requirement | Path, source: Source) -> list[Job]:
        request = self._request
        return [
            self._compile_job(source, stack, python, python_is_required=bool(request.pythons))
            for stack in request.stacks
            for python in request.pythons or self._default_pythons([source])
            if self._applies(wanted, python)
        ]

    def _wheel_jobs(self, wanted: Requirement | Path, file: IndexFile) -> list[Job]:
        jobs: list[Job] = []
        for python in self._request.pythons or self._default_pythons([], [file]):
            if not self._applies(wanted, python):
                continue
            if fits_python(file, python):
                jobs.append(DownloadJob(file, python, self._platforms(python)))
                self._planned_releases.add((jobs[-1].label, python))
            else:
                error = BadInput(f"{file.filename} is not for Python {python}", hint="Name another wheel or --python.")
                jobs.append(FailedJob(f"{file.project} {file.version}", python, reported(error)))
        return jobs

    def _applies(self, wanted: Requirement | Path, python: PythonVersion) -> bool:
        """Return whether a request's marker holds. What the command line names is built whatever its marker says."""
        if isinstance(wanted, Path) or wanted in self._request.named:
            return True
        return bool(Platform.assumed(python).applicable([wanted]))

    def _with_metadata(self, source: Source) -> Source:
        """Ask the backend for what a source's files do not state, if the plan needs it."""
        if not source.project.unknown - (set() if self._request.with_deps else {"dependencies"}):
            return source
        python = self._request.pythons[0] if self._request.pythons else self._context.site.default_python
        name = self._request.stacks[0]
        rules = tuple(source.recipe.rules_for(source.project.version, stack=name))
        stack = self._stack(name, python, suitability.needs_of(rules))
        return with_metadata(self._context, source, rules, stack) if self._observer.toolchain(stack) else source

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
        resolver = Resolver(
            oldest_platform(platforms, python),
            [index],
            follow_dependencies=self._request.with_deps,
            direct=self._direct,
            prereleases=self._request.prereleases,
        )
        for file in choose_files(self._context, resolver, requirements):
            if (f"{file.project} {file.version}", python) in self._planned_releases:
                continue
            if (file.url or file in self._direct.sources) and file not in self._direct_files.values():
                hint = "A recipe's `dependencies` can name a version instead."
                ui.warn(f"{file.project} is required by its URL, where pip will also go when it installs. {hint}")
            if file.is_wheel:
                job = DownloadJob(file, python, platforms)
                self._planned_releases.add((job.label, python))
                yield job
            else:
                source = self._direct.sources.get(file) or source_from_index(self._context, file)
                yield self._compile_job(source, self._request.stacks[0], python, python_is_required=True)

    def _compile_job(
        self, source: Source, stack_name: str, python: PythonVersion, *, python_is_required: bool
    ) -> CompileJob | FailedJob:
        """Plan one compile. Unless `python_is_required`, a stack that has another Python compiles for that one."""
        profile = self._request.profile or profiles.default_profile(source)
        try:
            suitability.check_python(source, python)
            rules = tuple(source.recipe.rules_for(source.project.version, profile, stack_name))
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

    def _default_pythons(self, sources: Sequence[Source], wheels: Sequence[IndexFile] = ()) -> list[PythonVersion]:
        """Choose the Pythons when the user named none.

        They are the site's, if the sources allow any of those. Otherwise the targets are asked for the running Python,
        or the nearest that the sources allow, and what they really have is used.
        """

        def allowed(python: PythonVersion) -> bool:
            refused = any(suitability.python_refusal(source, python) for source in sources)
            return not refused and all(fits_python(wheel, python) for wheel in wheels)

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
