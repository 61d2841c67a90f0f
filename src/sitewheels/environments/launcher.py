"""The runner for any command prefix: ssh, another scheduler's blocking submit command, `srun`."""

import shlex
from dataclasses import dataclass

from sitewheels.environments import job, process
from sitewheels.environments.environment import Command
from sitewheels.environments.process import Completed, Transcript
from sitewheels.errors import Unusable
from sitewheels.ui import Step

CURE = (
    "A launcher must run its arguments without a prompt, wait for them to end, and do so on a node that sees the "
    "cache (site.cache in site.toml)."
)


@dataclass(frozen=True)
class Launcher:
    prefix: tuple[str, ...]

    def run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        job.write_script(command)
        transcript.begin(command.argv)
        stdin = None if self._by_name(command) else job.script_path(command)
        done = process.run(self._argv(command), cwd=command.folder, stdin=stdin, transcript=transcript)
        status = job.exit_status(command, patience=2 if done.status else job.STALE_SECONDS)
        if status is None:
            what = f"{command.label} did not run to its end: {self.prefix[0]} gave exit status {done.status}"
            raise Unusable(what, why=done.tail(), cure=CURE, log=transcript.log)
        return job.completed(command, status, transcript)

    def describe(self, command: Command) -> str:
        stdin = "" if self._by_name(command) else f" <{shlex.quote(str(job.script_path(command)))}"
        return f"{shlex.join(self._argv(command))}{stdin}\n{job.script_for(command)}"

    def _argv(self, command: Command) -> list[str]:
        return [*self.prefix, "/bin/sh", *([str(job.script_path(command))] if self._by_name(command) else [])]

    def _by_name(self, command: Command) -> bool:
        """ssh has a shell split its words again and others do not, so no quoting suits all: use standard input then."""
        path = str(job.script_path(command))
        return shlex.quote(path) == path
