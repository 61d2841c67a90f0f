"""The data that passes through the pipeline: a request, the plan made from it, and each job's result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels.compile.inputs import Inputs
from sitewheels.compile.stage import Compiled
from sitewheels.config.recipe import Rule
from sitewheels.environments.stacks import Stack, Toolchain
from sitewheels.fetch.index import IndexFile
from sitewheels.fetch.source import Source
from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.util.errors import SitewheelsError
from sitewheels.wheel.record import Result


@dataclass(frozen=True)
class BuildRequest:
    """What the user asked `build` or `fetch` for."""

    named: list[Requirement | Path]  # on the command line: always compiled
    listed: list[Requirement | Path]  # in requirements files: compiled only if need be, or if there is a recipe
    stacks: list[str]
    targets: list[str]
    pythons: list[PythonVersion]  # if empty, they are chosen for each release
    profile: str | None  # None for each recipe's default
    cpu: CpuLevel
    with_deps: bool
    targets_were_named: bool
    prereleases: bool = False


@dataclass(frozen=True)
class CompileJob:
    """Compile one source on one stack for one Python."""

    source: Source
    python: PythonVersion
    stack: Stack
    toolchain: Toolchain | None  # None if the stack was not observed
    profile: str
    rules: tuple[Rule, ...]
    cpu: CpuLevel
    platforms: tuple[Platform, ...]  # of the targets that were observed

    @property
    def label(self) -> str:
        return str(self.source)


@dataclass(frozen=True)
class DownloadJob:
    """Take a published wheel for one Python."""

    file: IndexFile
    python: PythonVersion
    platforms: tuple[Platform, ...]  # of the targets that were observed

    @property
    def label(self) -> str:
        return f"{self.file.project} {self.file.version}"


@dataclass(frozen=True)
class FailedJob:
    """A part of the request that could not be planned. It stops no other job."""

    label: str
    python: PythonVersion | None
    error: SitewheelsError


Job = CompileJob | DownloadJob | FailedJob


@dataclass(frozen=True)
class Plan:
    """What `--dry-run` prints, and `build` and `fetch` run."""

    request: BuildRequest
    jobs: tuple[Job, ...]
    seconds: float  # spent on planning, which fetches sources


@dataclass(frozen=True)
class JobResult:
    """How far a job got. Each stage returns a copy with its own fields set."""

    job: Job
    fetched: Inputs | Path | None = None  # what to compile, or the downloaded wheel
    compiled: Compiled | None = None
    compile_was_cached: bool = False
    wheel: Path | None = None  # in the output directory
    smoke_results: tuple[Result, ...] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)  # by stage
    error: SitewheelsError | None = None


def describe_job(job: Job) -> str:
    return f"{job.label} for Python {job.python}" if job.python else job.label
