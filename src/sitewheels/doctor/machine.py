"""Checks of the work directory and of resource limits, from facts gathered on any node."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from sitewheels.probe.checkup import examine_directory
from sitewheels.probe.protocol import DirectoryFacts
from sitewheels.probe.resources import BYTES_PER_COMPILER, THREADS_PER_COMPILER
from sitewheels.util import ui
from sitewheels.util.findings import Finding, Status

ELSEWHERE = "Set SITEWHEELS_CACHE, or `cache` under [site], to a directory"
# With less than the first amount nothing compiles. The second is enough for the portable stack, targets and a build.
BYTES = (50_000_000, 5_000_000_000)
INODES = (500, 100_000)
# For each limit: the least that a compile of tokenizers is safe with, its name for people, and its `ulimit` option.
MINIMUM_LIMITS = {
    "memory": (BYTES_PER_COMPILER, "memory", ""),
    "processes": (4 * THREADS_PER_COMPILER, "processes and threads", "-u"),
    "open_files": (256, "open files", "-n"),
    "address_space": (4_000_000_000, "address space", "-v"),
    "cpu_seconds": (600, "CPU seconds for a process", "-t"),
    "file_size": (1_000_000_000, "file size", "-f"),
}


def check_own_directory(directory: Path) -> list[Finding]:
    """Create a directory on this machine and check that a build could work in it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        return [_unwritable(directory, error.strerror)]
    return list(check_directory(directory, examine_directory(str(directory))))


def check_directory(directory: Path, found: DirectoryFacts) -> Iterator[Finding]:
    if found["write"]:
        yield _unwritable(directory, found["write"])
        return
    if found["execute"]:
        detail = f"programs cannot run in {directory} (noexec), and cargo runs its build scripts there"
        yield Finding("programs", "failed", detail, f"{ELSEWHERE} that is not mounted noexec.")
    else:
        yield Finding("programs", "passed", f"programs can run in {directory}")
    yield _check_free("space", directory, found["bytes"], BYTES)
    yield _check_free("inodes", directory, found["inodes"], INODES)
    if found["lock"]:
        detail = (
            f"files cannot be locked in {directory} ({found['lock']}); cargo and conda-forge's installer may refuse it"
        )
        yield Finding("locks", "warning", detail, f"{ELSEWHERE} with locks; Lustre needs the mount option `flock`.")
    else:
        yield Finding("locks", "passed", "files can be locked")


def check_limits(limits: Mapping[str, int | None]) -> Iterator[Finding]:
    low = {
        name: has for name, (least, _, _) in MINIMUM_LIMITS.items() if (has := limits[name]) is not None and has < least
    }
    for name, has in low.items():
        least, words, option = MINIMUM_LIMITS[name]
        show = ui.size if least > 1e6 else str
        raise_it = (
            f"Raise it with `ulimit {option}`" if option else "Ask for more (`memory` in the stack's job options)"
        )
        detail = f"the limit on {words} is {show(has)}, and a compile may need {show(least)}"
        yield Finding("limits", "warning", detail, f"{raise_it}, or compile in a job.")
    if not low:
        granted = f"{limits['cpus']} CPUs, {ui.size(memory)} of memory, " if (memory := limits["memory"]) else ""
        yield Finding("limits", "passed", f"{granted}{limits['processes'] or 'any number of'} processes")


def _unwritable(directory: Path, reason: str | None) -> Finding:
    return Finding("space", "failed", f"cannot write in {directory}: {reason}", f"{ELSEWHERE} that you can write in.")


def _check_free(name: str, directory: Path, free: int | None, marks: tuple[int, int]) -> Finding:
    if free is None:
        return Finding(name, "skipped", "the file system does not say")
    show = ui.size if name == "space" else "{:,} inodes".format
    if free >= marks[1]:
        return Finding(name, "passed", f"{show(free)} free, quotas aside")
    status: Status = "failed" if free < marks[0] else "warning"
    detail = f"only {show(free)} free in {directory}; a first build with the portable stack may take {show(marks[1])}"
    return Finding(
        name, status, detail, f"Run `sitewheels cache --prune`. {ELSEWHERE} in scratch if that is not enough."
    )
