"""The `cluster` fixture. It starts in two seconds, so each test file has its own, and may drain its nodes."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from cluster import modules, slurm, user


@dataclass
class Cluster:
    directory: Path
    env: dict  # add these variables to a command's to put it on the login node

    def slurm(self, *argv):
        return slurm.client(self.directory, *argv)


@pytest.fixture(scope="module")
def cluster():
    directory = Path(tempfile.mkdtemp(prefix="sitewheels-cluster-"))
    directory.chmod(0o755)
    env = {**modules.module_environment(), **slurm.variables(directory)}
    # Stops the cluster when its input closes, even if this process is killed.
    script = 'read _; exec "$0" "$1" stop --folder "$2"'
    argv = ["sh", "-c", script, sys.executable, Path(__file__).parent, directory]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd="/", start_new_session=True):
        slurm.start(directory)
        yield Cluster(directory, env)


@pytest.fixture
def login(cluster, monkeypatch):
    """The cluster, with this test on its login node. The next test finds it idle again."""
    user.log_in(monkeypatch, cluster.env)
    yield cluster
    slurm.cancel_all(cluster.directory)
    cluster.slurm("scontrol", "update", f"nodename={','.join(slurm.NODES)}", "state=resume")
    slurm.wait_until_idle(cluster.directory)
