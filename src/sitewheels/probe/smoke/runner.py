"""Running checks. Each gets a new interpreter in its own session, and a supervisor that reaps what it leaves."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
import traceback
from typing import cast

from ..protocol import CheckJob, CheckOutcome, WheelRequest
from ..resources import granted_cpus
from . import processes
from .kit import BUSY_FILE, JOB_VARIABLE

IMPORT_CHECK = "import"
SHAREABLE = (
    IMPORT_CHECK,
    "threads",
    "fork",
    "fork-after-use",
    "spawn",
    "forkserver",
    "threads-in-workers",
    "gil-stays-off",
)
MAX_AT_ONCE = 4
HELPER_GRACE_SECONDS = 5  # multiprocessing's fork server and resource tracker end just after their parent
SECONDS_AFTER_A_HANG = 10
CANNOT_RUN = 3
KEPT_BYTES = 6000
MAX_OUTPUT_BYTES = 50_000_000
# These would switch off a script's assertions, or hide that an extension turns the GIL on.
MASKING_VARIABLES = ("PYTHONOPTIMIZE", "PYTHON_GIL", "PYTHONINSPECT")


def run_checks(wheels: list[WheelRequest]) -> list[list[CheckOutcome]]:
    """Run each wheel's checks and return their outcomes in order. If a wheel's import fails, no other is run."""
    processes.prctl(processes.PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    if os.pathsep in os.getcwd():
        sys.exit(f"PYTHONPATH cannot name {os.getcwd()}: set SITEWHEELS_CACHE to a path with no colon")
    cpus = granted_cpus()
    at_once = max(2, min(cpus, MAX_AT_ONCE))
    jobs = [_jobs_of(wheel, f"wheel{number}", cpus) for number, wheel in enumerate(wheels)]
    try:
        outcomes = _run_in_shared_processes(jobs, at_once) if len(wheels) > 1 else {}
        imports = [job for own in jobs for job in own if job["name"] == IMPORT_CHECK]
        outcomes.update(_run_jobs([job for job in imports if job["directory"] not in outcomes], at_once))
        broken = {job["wheel"] for own in jobs for job in own if _did_not_pass(outcomes.get(job["directory"]))}
        rest = [job for own in jobs for job in own if job["wheel"] not in broken and job["directory"] not in outcomes]
        outcomes.update(_run_jobs(rest, at_once))
    finally:
        processes.end_descendants()
    return [[outcomes[job["directory"]] for job in own if job["directory"] in outcomes] for own in jobs]


def _run_in_shared_processes(jobs: list[list[CheckJob]], at_once: int) -> dict[str, CheckOutcome]:
    """Run each wheel's SHAREABLE checks in one process, and return the outcomes for the wheels where all went well.

    With no `work` function those checks only import and compare names, and most of their time is the same import.
    The checks of any other wheel are then run one by one, which shows the one that fails.
    """
    shared: dict[str, tuple[CheckJob, list[CheckJob]]] = {}
    for own in jobs:
        members = [job for job in own if job["name"] in SHAREABLE and not job["work"]]
        if members and members[0]["name"] == IMPORT_CHECK:
            job = members[0].copy()
            job.update({"function": "run_in_turn", "arguments": [each["function"] for each in members]})
            job["directory"] += "-shared"
            shared[job["directory"]] = job, members
    outcomes: dict[str, CheckOutcome] = {}
    for directory, outcome in _run_jobs([job for job, _ in shared.values()], at_once).items():
        if outcome["status"] == "passed":
            members, verdicts = shared[directory][1], json.loads(outcome["detail"])
            outcome.update(verdicts[0])  # the import's outcome keeps the warnings, the loaded files and the time
            outcomes.update(zip((job["directory"] for job in members), [outcome, *verdicts[1:]]))
    return outcomes


def _jobs_of(wheel: WheelRequest, name: str, cpus: int) -> list[CheckJob]:
    return [
        {
            **wheel["settings"],
            **check,
            "wheel": wheel["label"],
            "cpus": cpus,
            "directory": os.path.abspath(f"{name}-check{number}"),
            "shortened": False,
        }
        for number, check in enumerate(wheel["checks"])
    ]


def _did_not_pass(outcome: CheckOutcome | None) -> bool:
    return outcome is not None and outcome["status"] != "passed"


def _run_jobs(jobs: list[CheckJob], at_once: int) -> dict[str, CheckOutcome]:
    """Return the jobs' outcomes, by their directories."""
    waiting = jobs[::-1]
    outcomes: dict[str, CheckOutcome] = {}
    running: dict[int, CheckJob] = {}
    hung: set[str] = set()
    while waiting or running:
        if waiting and len(running) < at_once:
            job = waiting.pop()
            # The wheel has failed already, and one that hangs in every check would otherwise take a quarter of an hour.
            if job["wheel"] in hung and job["timeout"] > SECONDS_AFTER_A_HANG:
                job.update({"timeout": SECONDS_AFTER_A_HANG, "shortened": True})
            running[_fork_supervisor(job)] = job
            continue
        pid, status = os.wait()
        if pid in running:
            if os.WIFEXITED(status) and os.WEXITSTATUS(status) == CANNOT_RUN:
                sys.exit(f"the check {running[pid]['name']} could not be run")
            job = running.pop(pid)
            outcome: CheckOutcome = _read(job, "outcome.json") or {
                "status": "failed",
                "detail": "its supervisor was killed",
            }
            outcomes[job["directory"]] = outcome
            if outcome.get("hung"):
                hung.add(job["wheel"])
            print(f"{job['wheel']}: {job['name']}: {outcome['status']} {outcome['detail']}", flush=True)
    return outcomes


def _fork_supervisor(job: CheckJob) -> int:
    os.makedirs(os.path.join(job["directory"], "cwd"))
    _write(job, "job.json", job)
    pid = os.fork()
    if pid:
        return pid
    try:
        _write(job, "outcome.json", _supervise(job))
    except Exception:  # out of processes or disk: the target's fault, so there must be no verdict
        traceback.print_exc()
        os._exit(CANNOT_RUN)
    finally:
        os._exit(0)


def _supervise(job: CheckJob) -> CheckOutcome:
    processes.prctl(processes.PR_SET_CHILD_SUBREAPER, 1)
    started, log = time.monotonic(), os.path.join(job["directory"], "output")
    with open(log, "ab") as output:
        child = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.child"], env=_variables(job),
            cwd=os.path.join(job["directory"], "cwd"),
            stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True,
            preexec_fn=lambda: processes.prctl(processes.PR_SET_PDEATHSIG, signal.SIGKILL),
        )  # fmt: skip
    try:
        fault = _watch(child, job, log)
    finally:
        processes.end_descendants(child.pid)
    busy = os.path.join(job["directory"], BUSY_FILE)
    hung = fault.startswith("hung")
    if hung and os.path.exists(busy):
        return {"status": "skipped", "detail": f"importing {_tail(busy)} took over {job['timeout']:g} s"}
    if hung and job["shortened"]:
        return {"status": "skipped", "detail": f"not finished in {job['timeout']:g} s, after another check had hung"}
    outcome: CheckOutcome | None = _read(job, "answer.json")
    if not outcome:
        outcome = {"status": "failed", "detail": fault or "exited with status 0 and no result"}
    elif fault:
        earlier = f"{outcome['detail']}\n" if outcome["status"] == "failed" else ""
        outcome = {"status": "failed", "detail": earlier + fault}
    elif outcome["status"] == "passed" and _panicked(log):
        outcome = {"status": "failed", "detail": "Rust panicked"}
    elif outcome["status"] == "skipped" and job["name"] == IMPORT_CHECK:  # nothing else would be run
        outcome = {"status": "failed", "detail": f"the import raised SkipTest: {outcome['detail']}"}
    if outcome["status"] == "failed":
        outcome["detail"] = f"{outcome['detail']}\n{_tail(log)}".strip()
    return {**outcome, "hung": hung and not job["hazard"], "seconds": round(time.monotonic() - started, 3)}


def _watch(child: subprocess.Popen[bytes], job: CheckJob, log: str) -> str:
    """Wait for a check's process. Return what was wrong with how it ended, or an empty string if nothing was."""
    deadline = time.monotonic() + job["timeout"]
    # On a busy login node a working import can spend most of its time in the run queue.
    while child.poll() is None and time.monotonic() < deadline + processes.seconds_waiting_for_cpu(child.pid):
        if os.path.getsize(log) > MAX_OUTPUT_BYTES:
            return f"printed more than {MAX_OUTPUT_BYTES // 10**6} MB"
        time.sleep(processes.POLL_SECONDS)
    code = child.returncode
    if code is None:
        for pid in processes.descendants(child.pid)[:6]:
            processes.send(pid, signal.SIGUSR1)
            time.sleep(0.2)  # one at a time, or the stacks interleave
    when = " at interpreter exit" if _read(job, "answer.json") else ""
    if code is None:
        return f"hung{when}: not finished in {job['timeout']:g} s (--timeout)"
    if code:
        return processes.ending(code) + when
    if not processes.all_ended(HELPER_GRACE_SECONDS):
        return "left a process behind: " + "; ".join(map(processes.command_line, processes.descendants()[:3]))
    return ""


def _variables(job: CheckJob) -> dict[str, str]:
    """Return the target's own environment variables, with the wheel at the front of PYTHONPATH."""
    variables = {name: value for name, value in os.environ.items() if name not in MASKING_VARIABLES}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # else every check's interpreter compiles the wheel again
    path = [*job["path"], os.getcwd(), variables.get("PYTHONPATH", "")]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    variables["XDG_CACHE_HOME"] = os.path.join(job["directory"], "cache")  # home quotas are small
    variables[JOB_VARIABLE] = os.path.join(job["directory"], "job.json")
    return variables


def _panicked(log: str) -> bool:
    with open(log, "rb") as file:
        return any(line.startswith(b"thread '") and b" panicked at " in line for line in file)


def _tail(log: str) -> str:
    with open(log, "rb") as file:
        file.seek(max(0, os.path.getsize(log) - KEPT_BYTES))
        return file.read().decode(errors="replace").strip()


def _read(job: CheckJob, name: str) -> CheckOutcome | None:
    try:
        with open(os.path.join(job["directory"], name), encoding="utf-8") as file:
            return cast(CheckOutcome, json.load(file))
    except (FileNotFoundError, ValueError):
        return None


def _write(job: CheckJob, name: str, value: object) -> None:
    with open(os.path.join(job["directory"], name), "w", encoding="utf-8") as file:
        json.dump(value, file)
