"""The schedulers that sitewheels knows, and the choice of a runner for a stack or target."""

from sitewheels.config.site import EnvironmentConfig
from sitewheels.environments.runners.base import Runner, Scheduler
from sitewheels.environments.runners.launcher import Launcher
from sitewheels.environments.runners.local import Local
from sitewheels.environments.runners.slurm import Slurm

SCHEDULERS: tuple[type[Scheduler], ...] = (Slurm,)


def runner_for(config: EnvironmentConfig) -> Runner:
    for scheduler in SCHEDULERS:
        if runner := scheduler.from_config(config):
            return runner
    return Launcher(config.launcher) if config.launcher else Local()
