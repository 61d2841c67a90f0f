"""The runner that makes a command a Slurm job, or a step of the allocation that we are in."""

import os
import re
import shlex
import shutil
import time
from dataclasses import dataclass
from types import MappingProxyType
from typing import Self

from sitewheels.config.site import EnvironmentConfig, SlurmOptions
from sitewheels.environments.command import Command
from sitewheels.environments.runners import job_script
from sitewheels.environments.runners.base import NodeKind, Scheduler
from sitewheels.environments.runners.launcher import Launcher
from sitewheels.environments.runners.slurm_discovery import find_node_kinds
from sitewheels.environments.runners.slurm_queue import (
    JobState,
    cancel,
    cancel_if_killed,
    client,
    jobs_in_flight,
    on_cluster,
    queue_of,
)
from sitewheels.util import process
from sitewheels.util.errors import Unusable, nearest
from sitewheels.util.findings import Finding
from sitewheels.util.process import Completed, Transcript
from sitewheels.util.ui import Step

NO_SLURM_HINT = "Run this on a login node, or take `slurm` out of site.toml."
OUTPUT = "job.out"
SHORT_TASK_TIME = "5"
SHORT_TASK_MEMORY = "1G"
# Reasons for which waiting does not help; see JOB REASON CODES in `man squeue`.
PERMANENT_REASONS = re.compile(
    r"Partition(Down|Inactive|Config|TimeLimit|NodeLimit)|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|JobHeld|launch.failed|DependencyNeverSatisfied|(Assoc|QOS)(Max\w*Per(Job|Node)|Min)"
)
NO_NODE = re.compile(r"node configuration is not available|node not available", re.IGNORECASE)
# The states in which Slurm, and not the command, ended a job.
STOPPED = {
    "CANCELLED": ("was cancelled", "Run it again."),
    "TIMEOUT": ("reached its time limit", "Raise `time` under `slurm` in site.toml."),
    "DEADLINE": ("missed its deadline", "Run it again."),
    "OUT_OF_MEMORY": ("ran out of memory", "Raise `memory` under `slurm` in site.toml."),
    "NODE_FAIL": ("lost its node", "Run it again."),
    "BOOT_FAIL": ("got a node that did not boot", "Run it again."),
    "PREEMPTED": ("was preempted", "Run it again, or choose another `qos` or `partition`."),
}
ENDED = ("COMPLETED", "FAILED", "FORGOTTEN")


@dataclass(frozen=True)
class Slurm(Scheduler):
    options: SlurmOptions

    name = "Slurm"
    key = "slurm"
    example_compile_options = MappingProxyType({"cpus": 8, "memory": "16G", "time": "1:00:00"})

    @classmethod
    def from_config(cls, config: EnvironmentConfig) -> Self | None:
        return cls(config.slurm) if config.slurm else None

    @classmethod
    def check_available(cls) -> Finding:
        if not (shutil.which("sbatch") and shutil.which("sinfo")):
            return Finding(cls.name, "failed", "there is no sbatch or no sinfo on PATH", NO_SLURM_HINT)
        done = client("sinfo", "--noheader", "--format=%R")
        if done.status:
            hint = "Run this on a login node, or try later."
            return Finding(cls.name, "failed", "Slurm does not answer", hint, done.output)
        return Finding(cls.name, "passed", f"partitions {', '.join(dict.fromkeys(done.output.split()))}")

    @classmethod
    def discover(cls) -> list[NodeKind]:
        return find_node_kinds(cls)

    def run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        if not shutil.which("sbatch"):
            raise Unusable(f"{command.label} needs Slurm, and there is no sbatch on PATH", hint=NO_SLURM_HINT)
        if srun := self._step_of_allocation(command):
            return srun.run(command, transcript, step)
        job_script.write_script(command)
        transcript.begin(command.argv)
        transcript.begin(self._sbatch(command))
        batch = _BatchJob(command, self._sbatch(command), self.options.partition, transcript, step)
        try:
            with cancel_if_killed(_job_name(command), self._cluster()):
                batch.submit()
                return batch.wait()
        except BaseException:
            cancel(_job_name(command), batch.cluster or self._cluster())
            raise
        finally:
            queue_of(batch.cluster).forget(batch.number)

    def describe(self, command: Command) -> str:
        if srun := self._step_of_allocation(command):
            return srun.describe(command)
        return f"{shlex.join(self._sbatch(command))}\n{job_script.script_for(command)}"

    def check(self, command: Command) -> list[Finding]:
        if not shutil.which("sbatch"):
            return []
        done = client("sbatch", "--test-only", *self._sbatch(command)[1:-1], "--wrap=true")
        if done.status:
            hint = "Correct `slurm` in site.toml."
            return [Finding("job", "failed", "Slurm would refuse the full-size job", hint, done.output)]
        return [Finding("job", "passed", "Slurm would take the full-size job")]

    def _sbatch(self, command: Command) -> list[str]:
        """Return the sbatch command line. Options are arguments, because `#SBATCH` lines have no safe quoting."""
        options, heavy = self.options, command.heavy
        values = {
            "partition": options.partition, "constraint": options.constraint, "account": options.account,
            "qos": options.qos, "time": options.time if heavy else SHORT_TASK_TIME,
            "mem": options.memory if heavy else options.memory and SHORT_TASK_MEMORY,
            "cpus-per-task": options.cpus if heavy else 1,
        }  # fmt: skip
        asked = [f"--{flag}={value}" for flag, value in values.items() if value]
        # sbatch reads the output path as a pattern, in which % is special unless the path has a backslash.
        output = str(command.directory / OUTPUT)
        output = output.replace("\\", "\\\\") if "\\" in output else output.replace("%", "%%")
        ours = [f"--job-name={_job_name(command)}", f"--chdir={command.directory}", f"--output={output}"]
        ours += [f"--error={output}", "--no-requeue", "--parsable"]
        return ["sbatch", "--nodes=1", "--ntasks=1", *asked, *options.args, *ours, str(job_script.script_path(command))]

    def _cluster(self) -> str:
        found = re.search(r"(?:^| )(?:--clusters?[= ]|-M ?)(\S+)", " ".join(self.options.args))
        return found[1] if found else ""

    def _step_of_allocation(self, command: Command) -> Launcher | None:
        """Return a launcher for a step of the current allocation, if we are in one that meets the options.

        A new job might wait for the very node that the allocation holds.
        """
        options, partition = self.options, os.environ.get("SLURM_JOB_PARTITION")
        nodes, cpus = os.environ.get("SLURM_JOB_NODELIST"), os.environ.get("SLURM_JOB_CPUS_PER_NODE", "1")
        if not (os.environ.get("SLURM_JOB_ID") and nodes) or options.args:
            return None
        if partition not in (options.partition or _default_partition()).split(","):
            return None
        if options.constraint:
            features = client("sinfo", "--noheader", f"--nodes={nodes}", "--format=%f").output.splitlines()
            if not all(set(options.constraint.split("&")) <= set(line.split(",")) for line in features or [""]):
                return None
        held = min(int(count) for count in re.findall(r"(?:^|,)(\d+)", cpus))
        wanted = min(options.cpus or held, held) if command.heavy else 1
        return Launcher(("srun", "--overlap", "--nodes=1", "--ntasks=1", f"--cpus-per-task={wanted}"))


@dataclass
class _BatchJob:
    """One batch job, from its submission to its end."""

    command: Command
    sbatch: list[str]
    partition: str
    transcript: Transcript
    step: Step | None
    number: str = ""
    cluster: str = ""
    read: int = 0

    def submit(self) -> None:
        while (done := client(*self.sbatch)).status and "MaxSubmitJob" in done.output and jobs_in_flight():
            self._show("waiting for one of our jobs to end, as the site limits their number")
            process.pause(15)
        found = re.search(r"(?m)^(\d+)(?:;(\S+))?$", done.output)
        if done.status or not found:
            raise self._error("was rejected by Slurm", done.tail(), self._hint_for_rejection(done.output))
        self.number, self.cluster = found[1], found[2] or ""
        queue_of(self.cluster).watch(self.number)

    def wait(self) -> Completed:
        started, seen = time.monotonic(), None
        while (status := job_script.exit_status(self.command)) != 0:
            process.pause(min(2, 0.1 + (time.monotonic() - started) / 20))
            self._relay_output()
            # Only the job's final state shows whether Slurm, and not the command, caused a failure.
            state = queue_of(self.cluster).state(self.number, soon=status is not None)
            if state and state.state in (*STOPPED, *ENDED):
                status = self._final_status(state)
                break
            if state and state != seen:
                seen = state
                self._on_new_state(state)
        self._relay_output()
        return job_script.completed(self.command, status, self.transcript)

    def _on_new_state(self, state: JobState) -> None:
        pending = state.state == "PENDING"
        detail = f" ({state.reason})".replace(" (None)", "") if pending else f" on {state.nodes}"
        self._show(f"job {self.number} {state.state.lower()}{detail}")
        if pending and PERMANENT_REASONS.match(state.reason):
            limits = self._sinfo("--format=%R is %a and allows %l, with %c CPUs and %m MB on a node")
            raise self._error(f"would wait for ever: {state.reason}", limits, "Correct `slurm` in site.toml.")
        # The reason is the same whether its nodes are drained or only busy.
        if pending and NO_NODE.search(trial := client("sbatch", "--test-only", *self.sbatch[1:]).output):
            reasons = self._sinfo("--list-reasons", "--format=%N is %T: %E")
            raise self._error("has no node in service", f"{trial}\n{reasons}", "Try again later.")

    def _final_status(self, state: JobState) -> int:
        self._relay_output()
        where = f" on {state.nodes}" if state.nodes else ""
        if state.state in STOPPED:
            outcome, hint = STOPPED[state.state]
            raise self._error(f"{outcome}{where}", self._last_lines(), hint)
        status = job_script.exit_status(
            self.command, wait_seconds=job_script.STALE_SECONDS if state.state == "COMPLETED" else 5
        )
        if status is None:
            hint = (
                f"Check that the node sees {self.command.directory.parent}; site.cache must be on a shared file system."
            )
            raise self._error(
                f"did not run to its end{where} ({state.reason or state.state})", self._last_lines(), hint
            )
        return status

    def _relay_output(self) -> None:
        data = job_script.read_uncached(self.command.directory / OUTPUT, self.read)
        self.read += len(data)
        self.transcript.feed(data)

    def _last_lines(self) -> str:
        return Completed(0, self.transcript.end()).tail(5)

    def _hint_for_rejection(self, message: str) -> str:
        if "invalid partition" in message.lower():
            return nearest(self.partition, client("sinfo", "--noheader", "--format=%R").output.split())
        if "invalid feature" in message.lower():
            return 'Correct `constraint`: `sinfo --format "%R %f"` lists the features.'
        return "Correct `slurm` in site.toml."

    def _sinfo(self, *options: str) -> str:
        only = [f"--partition={self.partition}"] if self.partition else []
        return client("sinfo", "--noheader", *options, *only, *on_cluster(self.cluster)).tail(5)

    def _show(self, detail: str) -> None:
        if self.step:
            self.step.update(detail, at_once=True)

    def _error(self, outcome: str, why: str = "", hint: str = "") -> Unusable:
        name = f"job {self.number}" if self.number else "the job"
        return Unusable(
            f"{name} for {self.command.label} {outcome}", why=why.strip(), hint=hint, log=self.transcript.log
        )


def _default_partition() -> str:
    names = client("sinfo", "--noheader", "--format=%P").output.split()
    return next((name.removesuffix("*") for name in names if name.endswith("*")), "")


def _job_name(command: Command) -> str:
    return f"sitewheels-{command.directory.name}"
