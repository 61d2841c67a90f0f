"""The runner for this machine."""

import shlex

from sitewheels.environments.command import Command
from sitewheels.environments.runners.base import Runner
from sitewheels.util import process
from sitewheels.util.process import Completed, Transcript
from sitewheels.util.ui import Step


class Local(Runner):
    remote = False

    def run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        return process.run(command.argv, cwd=command.directory, timeout=command.timeout, transcript=transcript)

    def describe(self, command: Command) -> str:
        return shlex.join(command.argv)
