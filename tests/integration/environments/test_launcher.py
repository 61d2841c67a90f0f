"""The `launcher` runner, with plain prefixes and over a real sshd on loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import modules, user
from cluster.user import PYTHON, output, target, wait_for
from support import sitewheels
from support.smoke import toy_wheel

from sitewheels.util.errors import Unusable

pytestmark = [pytest.mark.network, pytest.mark.sshd, pytest.mark.environment_modules]
SSHD = "/usr/sbin/sshd"
# As root, sshd wants a directory that only its service creates.
WITH_OWN_RUN = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs tmpfs /run; mkdir /run/sshd; exec "$@"', "sh"]


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    """The launcher for a server of our own, which shares no key or setting with the machine's."""
    directory = tmp_path_factory.mktemp("sshd")
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (directory / "known").write_text(f"[127.0.0.1]:{port} {(directory / 'host.pub').read_text()}")
    server = [
        f"ListenAddress=127.0.0.1:{port}", f"HostKey={directory}/host", f"AuthorizedKeysFile={directory}/user.pub",
        "AuthenticationMethods=publickey", "StrictModes=no", "PidFile=none", "PermitUserRC=no",
        f"SetEnv=HOME={directory}",
    ]  # fmt: skip
    client = [
        f"Port={port}", f"IdentityFile={directory}/user", f"UserKnownHostsFile={directory}/known",
        "IdentitiesOnly=yes", "IdentityAgent=none", "BatchMode=yes",
    ]  # fmt: skip
    argv = [*([] if os.getuid() else WITH_OWN_RUN), SSHD, "-De", "-f/dev/null", *(f"-o{each}" for each in server)]
    with (directory / "log").open("w") as log, subprocess.Popen(argv, stderr=log) as daemon:
        try:
            wait_for(lambda: daemon.poll() is not None or "listening" in (directory / "log").read_text())
            assert daemon.poll() is None, (directory / "log").read_text()
            yield ["ssh", "-F/dev/null", *(f"-o{each}" for each in client), "127.0.0.1"]
        finally:
            daemon.terminate()


def over(ssh):
    return {"launcher": ssh, "modules": PYTHON, "module_paths": [modules.module_environment("tcl")["MODULEPATH"]]}


def test_a_wheel_is_tested_over_ssh_with_the_modules_there(ssh):
    user.write_site(targets={"it": over(ssh)})
    wheel = toy_wheel("import os; assert os.environ['SSH_CONNECTION'].startswith('127.0.0.1 ')")
    (result,) = sitewheels("smoke", wheel, "--python=3.8", "--json").json["wheels"][0]["results"]
    assert (result["status"], result["python"]) == ("passed", "3.8")


def test_a_broken_wheel_fails_over_ssh(ssh):
    user.write_site(targets={"it": over(ssh)})
    assert "it is broken" in sitewheels("smoke", toy_wheel("raise ImportError('it is broken')"), expect=1).out


@pytest.mark.parametrize("cache", ["plain", 'it\'s "$(echo run)"\nb'])
@pytest.mark.parametrize("splits_again", [True, False])
def test_paths_and_arguments_stay_text(ssh, splits_again, cache, monkeypatch, tmp_path):
    monkeypatch.setenv("SITEWHEELS_CACHE", str(tmp_path / cache))
    environment = target(launcher=ssh if splits_again else ["env", "A=two words"])
    assert user.echoed(environment, user.AWKWARD) == user.AWKWARD


def test_a_launcher_may_be_one_string():
    assert output(target(launcher="env 'A=two words'"), 'echo "$A"') == "two words"


def test_a_refused_login_ends_in_exit_3_with_the_cause(ssh):
    user.write_site(targets={"it": {"launcher": [word.replace("/user", "/host") for word in ssh]}})
    run = sitewheels("smoke", toy_wheel(), expect=3)
    assert "ssh gave exit status 255" in run.out
    assert "Permission denied" in run.out


def test_a_launcher_that_is_not_installed_is_named():
    with pytest.raises(Unusable, match="cannot run no-such-scheduler"):
        target(launcher=["no-such-scheduler"]).run("true")


def test_the_commands_own_status_and_time_limit_come_back(ssh):
    assert target(launcher=ssh).run("sh", "-c", "exit 255").status == 255
    assert target(launcher=ssh).run("sleep", "600", timeout=1).timed_out


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_interrupt_ends_the_command_on_the_other_host(ssh, tmp_path, how, status):
    user.write_site(targets={"it": over(ssh)})
    pid = tmp_path / "pid"
    wheel = toy_wheel(f"import os, time; open({str(pid)!r}, 'w').write(str(os.getpid())); time.sleep(600)")
    with subprocess.Popen([sys.executable, "-m", "sitewheels", "smoke", wheel, "--timeout=600"]) as command:
        try:
            remote = Path("/proc", wait_for(lambda: pid.exists() and pid.read_text()), "cwd")
        finally:
            command.send_signal(how)
    assert command.returncode == status
    wait_for(lambda: not remote.exists())
