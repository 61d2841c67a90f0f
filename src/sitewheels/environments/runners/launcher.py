"""The runner for any command prefix: ssh, another scheduler's blocking submit command, `srun`."""

import shlex
from dataclasses import dataclass

from sitewheels.environments.command import Command
from sitewheels.environments.runners import job_script
from sitewheels.environments.runners.base import Runner
from sitewheels.util import process
from sitewheels.util.errors import Unusable
from sitewheels.util.process import Completed, Transcript
from sitewheels.util.ui import Step

HINT = (
    "A launcher must run its arguments without a prompt, wait for them to end, and do so on a node that sees the "
    "cache (site.cache in site.toml)."
)


@dataclass(frozen=True)
class Launcher(Runner):
    prefix: tuple[str, ...]

    def run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        job_script.write_script(command)
        transcript.begin(command.argv)
        stdin = None if self._passes_script_path(command) else job_script.script_path(command)
        # Ending ssh does not end what it started. The script ends its command when it finds itself removed.
        with process.if_killed(["rm", "-f", str(job_script.script_path(command))]):
            done = process.run(self._argv(command), cwd=command.directory, stdin=stdin, transcript=transcript)
        status = job_script.exit_status(command, wait_seconds=2 if done.status else job_script.STALE_SECONDS)
        if status is None:
            what = f"{command.label} did not run to its end: {self.prefix[0]} gave exit status {done.status}"
            raise Unusable(what, why=done.tail(), hint=HINT, log=transcript.log)
        return job_script.completed(command, status, transcript)

    def describe(self, command: Command) -> str:
        stdin = "" if self._passes_script_path(command) else f" <{shlex.quote(str(job_script.script_path(command)))}"
        return f"{shlex.join(self._argv(command))}{stdin}\n{job_script.script_for(command)}"

    def _argv(self, command: Command) -> list[str]:
        argv = [*self.prefix, "/bin/sh"]
        if self._passes_script_path(command):
            argv.append(str(job_script.script_path(command)))
        return argv

    def _passes_script_path(self, command: Command) -> bool:
        """Return whether the script's path can be an argument. If not, the script goes to standard input.

        ssh has a shell split its arguments again and other launchers do not, so no quoting works for all.
        """
        path = str(job_script.script_path(command))
        return shlex.quote(path) == path
