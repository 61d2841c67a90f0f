"""Judging the work folder and the limits, on whichever node they were examined."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sitewheels import ui
from sitewheels.diagnose.check import Check, Status
from sitewheels.probe.checkup import examine_folder
from sitewheels.probe.resources import BYTES_PER_COMPILER, THREADS_PER_COMPILER

ELSEWHERE = "Set SITEWHEELS_CACHE, or `cache` under [site], to a folder"
# Below the first figure nothing compiles; the second holds the portable stack, the built-in targets and a build.
BYTES = (50_000_000, 5_000_000_000)
INODES = (500, 100_000)
# For each limit: the least that a compile of tokenizers is safe with, its name for people, and its `ulimit` option.
LEAST = {
    "memory": (BYTES_PER_COMPILER, "memory", ""),
    "processes": (4 * THREADS_PER_COMPILER, "processes and threads", "-u"),
    "open_files": (256, "open files", "-n"),
    "address_space": (4_000_000_000, "address space", "-v"),
    "cpu_seconds": (600, "CPU seconds for a process", "-t"),
    "file_size": (1_000_000_000, "file size", "-f"),
}


def check_own_folder(folder: Path) -> list[Check]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        return [_unwritable(folder, error.strerror)]
    return list(judge_folder(folder, examine_folder(str(folder))))


def judge_folder(folder: Path, found: Mapping[str, Any]) -> Iterator[Check]:
    if found["write"]:
        yield _unwritable(folder, found["write"])
        return
    if found["execute"]:
        detail = f"programs cannot run in {folder} (noexec), and cargo runs its build scripts there"
        yield Check("programs", "failed", detail, f"{ELSEWHERE} that is not mounted noexec.")
    else:
        yield Check("programs", "passed", f"programs can run in {folder}")
    yield _room("space", folder, found["bytes"], BYTES)
    yield _room("inodes", folder, found["inodes"], INODES)
    if found["lock"]:
        detail = (
            f"files cannot be locked in {folder} ({found['lock']}); cargo and conda-forge's installer may refuse it"
        )
        yield Check("locks", "warning", detail, f"{ELSEWHERE} with locks; Lustre needs the mount option `flock`.")
    else:
        yield Check("locks", "passed", "files can be locked")


def judge_limits(limits: Mapping[str, int | None]) -> Iterator[Check]:
    low = {name: has for name, (least, _, _) in LEAST.items() if (has := limits[name]) is not None and has < least}
    for name, has in low.items():
        least, words, option = LEAST[name]
        show = ui.size if least > 1e6 else str
        raise_it = f"Raise it with `ulimit {option}`" if option else "Ask for more (the stack's `slurm.memory`)"
        detail = f"the limit on {words} is {show(has)}, and a compile may need {show(least)}"
        yield Check("limits", "warning", detail, f"{raise_it}, or compile in a job: give the stack `slurm`.")
    if not low:
        granted = f"{limits['cpus']} CPUs, {ui.size(memory)} of memory, " if (memory := limits["memory"]) else ""
        yield Check("limits", "passed", f"{granted}{limits['processes'] or 'any number of'} processes")


def _unwritable(folder: Path, reason: str | None) -> Check:
    return Check("space", "failed", f"cannot write in {folder}: {reason}", f"{ELSEWHERE} that you can write in.")


def _room(name: str, folder: Path, free: int | None, marks: tuple[int, int]) -> Check:
    if free is None:
        return Check(name, "skipped", "the file system does not say")
    show = ui.size if name == "space" else "{:,} inodes".format
    if free >= marks[1]:
        return Check(name, "passed", f"{show(free)} free, quotas aside")
    status: Status = "failed" if free < marks[0] else "warning"
    detail = f"only {show(free)} free in {folder}; a first build with the portable stack may take {show(marks[1])}"
    return Check(name, status, detail, f"Run `sitewheels cache --prune`. {ELSEWHERE} in scratch if that is not enough.")
