"""The runner that makes a command a Slurm job, or a step of the allocation that we are in."""

import os
import re
import shlex
import shutil
import time
from dataclasses import dataclass

from sitewheels.config.site import SlurmOptions
from sitewheels.environments import job, process
from sitewheels.environments.environment import Command
from sitewheels.environments.launcher import Launcher
from sitewheels.environments.process import Completed, Transcript
from sitewheels.environments.slurm_queue import JobState, cancel, client, jobs_in_flight, on_cluster, queue_of
from sitewheels.errors import Unusable, nearest
from sitewheels.ui import Step

OUTPUT = "job.out"
QUESTION_TIME = "5"
QUESTION_MEMORY = "1G"
# Reasons for which waiting does not help; see JOB REASON CODES in `man squeue`.
HOPELESS = re.compile(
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
class Slurm:
    options: SlurmOptions

    def run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        if not shutil.which("sbatch"):
            cure = "Run this on a login node, or take `slurm` out of site.toml."
            raise Unusable(f"{command.label} needs Slurm, and there is no sbatch on PATH", cure=cure)
        if srun := self._step_of_allocation(command):
            return srun.run(command, transcript, step)
        job.write_script(command)
        transcript.begin(command.argv)
        transcript.begin(self._sbatch(command))
        batch = _Batch(command, self._sbatch(command), self.options.partition, transcript, step)
        try:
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
        return f"{shlex.join(self._sbatch(command))}\n{job.script_for(command)}"

    def trial(self, command: Command) -> Completed:
        """Whether Slurm would take the job. Nothing is submitted."""
        return client("sbatch", "--test-only", *self._sbatch(command)[1:-1], "--wrap=true")

    def _sbatch(self, command: Command) -> list[str]:
        """Options are words of the command line: `#SBATCH` lines have no safe quoting."""
        options, heavy = self.options, command.heavy
        values = {
            "partition": options.partition, "constraint": options.constraint, "account": options.account,
            "qos": options.qos, "time": options.time if heavy else QUESTION_TIME,
            "mem": options.memory if heavy else options.memory and QUESTION_MEMORY,
            "cpus-per-task": options.cpus if heavy else 1,
        }  # fmt: skip
        asked = [f"--{flag}={value}" for flag, value in values.items() if value]
        # A pattern, in which % is special unless there is a backslash.
        output = str(command.folder / OUTPUT)
        output = output.replace("\\", "\\\\") if "\\" in output else output.replace("%", "%%")
        ours = [f"--job-name={_job_name(command)}", f"--chdir={command.folder}", f"--output={output}"]
        ours += [f"--error={output}", "--no-requeue", "--parsable"]
        return ["sbatch", "--nodes=1", "--ntasks=1", *asked, *options.args, *ours, str(job.script_path(command))]

    def _cluster(self) -> str:
        found = re.search(r"(?:^| )(?:--clusters?[= ]|-M ?)(\S+)", " ".join(self.options.args))
        return found[1] if found else ""

    def _step_of_allocation(self, command: Command) -> Launcher | None:
        """A new job might wait for the very node that we hold, so use the allocation if it is what the options ask."""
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
class _Batch:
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
            raise self._error("was rejected by Slurm", done.tail(), self._cure_for_rejection(done.output))
        self.number, self.cluster = found[1], found[2] or ""
        queue_of(self.cluster).watch(self.number)

    def wait(self) -> Completed:
        started, seen = time.monotonic(), None
        while (status := job.exit_status(self.command)) != 0:
            process.pause(min(2, 0.1 + (time.monotonic() - started) / 20))
            self._relay_output()
            # A failure may be Slurm's doing, which only its final state tells.
            state = queue_of(self.cluster).state(self.number, soon=status is not None)
            if state and state.state in (*STOPPED, *ENDED):
                status = self._final_status(state)
                break
            if state and state != seen:
                seen = state
                self._notice(state)
        self._relay_output()
        return job.completed(self.command, status, self.transcript)

    def _notice(self, state: JobState) -> None:
        pending = state.state == "PENDING"
        detail = f" ({state.reason})".replace(" (None)", "") if pending else f" on {state.nodes}"
        self._show(f"job {self.number} {state.state.lower()}{detail}")
        if pending and HOPELESS.match(state.reason):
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
            fate, cure = STOPPED[state.state]
            raise self._error(f"{fate}{where}", self._last_lines(), cure)
        status = job.exit_status(self.command, patience=job.STALE_SECONDS if state.state == "COMPLETED" else 5)
        if status is None:
            cure = f"Check that the node sees {self.command.folder.parent}; site.cache must be on a shared file system."
            raise self._error(
                f"did not run to its end{where} ({state.reason or state.state})", self._last_lines(), cure
            )
        return status

    def _relay_output(self) -> None:
        data = job.read_fresh(self.command.folder / OUTPUT, self.read)
        self.read += len(data)
        self.transcript.feed(data)

    def _last_lines(self) -> str:
        return Completed(0, self.transcript.end()).tail(5)

    def _cure_for_rejection(self, message: str) -> str:
        if "invalid partition" in message.lower():
            return nearest(self.partition, client("sinfo", "--noheader", "--format=%R").output.split())
        if "invalid feature" in message.lower():
            return 'Correct `constraint`: `sinfo --format "%R %f"` lists the features.'
        return "Correct `slurm` in site.toml."

    def _sinfo(self, *options: str) -> str:
        only = [f"--partition={self.partition}"] if self.partition else []
        return client("sinfo", "--noheader", *options, *only, *on_cluster(self.cluster)).tail(5)

    def _show(self, news: str) -> None:
        if self.step:
            self.step.update(news, news=True)

    def _error(self, fate: str, why: str = "", cure: str = "") -> Unusable:
        name = f"job {self.number}" if self.number else "the job"
        return Unusable(f"{name} for {self.command.label} {fate}", why=why.strip(), cure=cure, log=self.transcript.log)


def _default_partition() -> str:
    names = client("sinfo", "--noheader", "--format=%P").output.split()
    return next((name.removesuffix("*") for name in names if name.endswith("*")), "")


def _job_name(command: Command) -> str:
    return f"sitewheels-{command.folder.name}"
