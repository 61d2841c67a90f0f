"""Polling Slurm. To spare its controller, one `squeue` call serves all our jobs, and calls get rarer as jobs age."""

import os
import subprocess
import threading
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from sitewheels.util import process
from sitewheels.util.errors import Unusable
from sitewheels.util.process import Completed

FASTEST_POLL_SECONDS = 1
SLOWEST_POLL_SECONDS = 30
OUTAGE_SECONDS = 300
# What says which cluster to talk to. Other SLURM_ variables describe the allocation that we may be in.
CONNECTION = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


@dataclass(frozen=True)
class JobState:
    state: str
    nodes: str = ""
    reason: str = ""


FORGOTTEN = JobState("FORGOTTEN")  # Slurm drops a job some minutes after its end


def client_environment() -> dict[str, str]:
    """Return our environment without a surrounding allocation's sizes and without the user's listing filters."""
    dropped = ("SLURM_", "SLURMD_", "SQUEUE_", "SINFO_", "SCANCEL_", "SBATCH_WAIT", "SBATCH_ARRAY")
    return {name: value for name, value in os.environ.items() if name in CONNECTION or not name.startswith(dropped)}


def client(*argv: str) -> Completed:
    """Run one of Slurm's client programs."""
    return process.run(argv, env=client_environment(), timeout=120)


def cancel(name: str, cluster: str) -> None:
    """Cancel a job by its unique name, since an interrupted `sbatch` gives no job id.

    This does not use `process.run`, which starts nothing after Ctrl-C.
    """
    argv = _scancel(name, cluster)
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(argv, env=client_environment(), capture_output=True, timeout=30, start_new_session=True)


def cancel_if_killed(name: str, cluster: str) -> AbstractContextManager[None]:
    """Have a job cancelled if this process dies within the block."""
    return process.if_killed(_scancel(name, cluster), client_environment())


def _scancel(name: str, cluster: str) -> list[str]:
    return ["scancel", f"--name={name}", f"--user={os.getuid()}", *on_cluster(cluster)]


def on_cluster(cluster: str) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


class Queue:
    """The last known state of each of our jobs on one cluster."""

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self.jobs: dict[str, JobState | None] = {}
        self._asked = self._answered = self._changed = 0.0

    def watch(self, number: str) -> None:
        with self._lock:
            self.jobs[number] = None
            self._answered = self._changed = time.monotonic()

    def forget(self, number: str) -> None:
        with self._lock:
            self.jobs.pop(number, None)

    def state(self, number: str, *, soon: bool = False) -> JobState | None:
        """Return a job's last known state, polling Slurm first if a poll is due."""
        with self._lock:
            now = time.monotonic()
            interval = min(SLOWEST_POLL_SECONDS, 0 if soon else (now - self._changed) / 3)
            if now - self._asked >= max(FASTEST_POLL_SECONDS, interval):
                self._refresh()
            return self.jobs[number]

    def _refresh(self) -> None:
        options = ["--noheader", "--states=all", "--format=%i|%T|%N|%r", f"--jobs={','.join(self.jobs)}"]
        done = client("squeue", *options, *on_cluster(self._cluster))
        self._asked = time.monotonic()
        if done.status and "Invalid job id" not in done.output:
            if self._asked - self._answered > OUTAGE_SECONDS:
                raise Unusable("Slurm has stopped answering", why=done.tail())
            return
        rows = [line.split("|", 3) for line in done.output.splitlines() if line.count("|") >= 3]
        listed = {number: JobState(*rest) for number, *rest in rows}
        self.jobs = {number: listed.get(number, FORGOTTEN) for number in self.jobs}
        self._answered = self._asked


_queues: dict[str, Queue] = {}


def queue_of(cluster: str) -> Queue:
    return _queues.setdefault(cluster, Queue(cluster))


def jobs_in_flight() -> bool:
    return any(queue.jobs for queue in list(_queues.values()))
