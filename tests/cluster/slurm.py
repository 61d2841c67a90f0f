"""Slurm with four nodes on loopback, one of them on the real glibc 2.17. Needs root, to give that node its own root."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from support import TEST_FILES

from sitewheels.config.context import open_context
from sitewheels.elf.patchelf import patchelf
from sitewheels.environments.conda import centos7
from sitewheels.environments.conda.prefixes import (
    conda_prefix,
    sysroot_spec,
)
from sitewheels.environments.conda.rootfs import make_root
from sitewheels.platform.glibc import BASELINE_GLIBC

PACKAGES = "slurmctld slurmd slurm-client munge"
DAEMON_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
NODES = {"node1": "el9", "node2": "el9", "node3": "el9,bigmem", "old1": "el7"}
# What the old node has of its own. Every other directory at the top is the shared file system.
OWN_DIRECTORIES = ("bin", "etc", "lib", "lib32", "lib64", "libx32", "sbin", "usr", "boot", "lost+found")
OWN_MOUNTS = ("unshare", "--mount", "--propagation=private")
MODULES_DIRECTORIES = (Path("/usr/share/modules"), Path("/etc/environment-modules"))

CONFIG = """\
ClusterName=demo
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmctldPidFile={directory}/state/slurmctld.pid
SlurmdSpoolDir={directory}/spool/%n
SlurmdPidFile={directory}/state/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=3000
PropagateResourceLimits=NONE
ReturnToService=2
KillWait=5
MinJobAge=3600
{nodes}
PartitionName=compute Nodes=node[1-3] Default=YES MaxTime=4:00:00
PartitionName=legacy Nodes=old1 MaxTime=4:00:00
"""


def lacking():
    """What this machine lacks to run it, if anything."""
    if os.getuid():
        return "root, for the demonstration cluster's glibc 2.17 node"
    if not all(shutil.which(name, path=DAEMON_PATH) for name in ("slurmctld", "slurmd", "sbatch", "munged")):
        return f"the Debian packages {PACKAGES}"
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        return "a host name that resolves to loopback, since Slurm listens on that address"
    return None


def variables(directory):
    return {"SLURM_CONF": str(directory / "slurm.conf"), "TMPDIR": str(directory / "login-tmp")}


def client(directory, *argv):
    env = {**os.environ, **variables(directory)}
    return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=60).stdout


def start(directory):
    for name in ("state", "spool", "login-tmp", "old-root", "logs", "pids"):
        (directory / name).mkdir(parents=True)
    (directory / "login-tmp").chmod(0o1777)
    port, *ports = _free_ports(1 + len(NODES))
    nodes = [
        f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} CPUs=2 RealMemory=8000 Features={has}"
        for (node, has), port in zip(NODES.items(), ports, strict=True)
    ]
    (directory / "slurm.conf").write_text(CONFIG.format(directory=directory, port=port, nodes="\n".join(nodes)))
    (directory / "munge.key").touch(0o600)
    (directory / "munge.key").write_bytes(os.urandom(128))
    try:
        files = [
            f"--{name}={directory}/munge.{name.split('-')[0]}"
            for name in ("socket", "key-file", "pid-file", "seed-file")
        ]
        _spawn(directory, "munged", ["munged", "--foreground", "--force", *files])
        _wait(directory, (directory / "munge.socket").exists)
        _spawn(directory, "slurmctld", ["slurmctld", "-D"])
        for node in NODES:
            _spawn(directory, node, [*OWN_MOUNTS, "sh", "-ec", _boot_script(directory, node)])
        wait_until_idle(directory)
    except BaseException:
        stop(directory)
        raise


def wait_until_idle(directory):
    _wait(directory, lambda: client(directory, "sinfo", "-hN", "-o%t").split() == ["idle"] * len(NODES))


def cancel_all(directory):
    for partition in ("compute", "legacy"):
        client(directory, "scancel", f"--partition={partition}")


def running(directory):
    """Our daemons by name. A process id may have been reused, so each must still have our configuration."""
    found, mark = {}, os.fsencode(f"SLURM_CONF={directory}/slurm.conf")
    for file in directory.glob("pids/*"):
        with suppress(OSError):
            if mark in Path("/proc", file.read_text(), "environ").read_bytes().split(b"\0"):
                found[file.name] = int(file.read_text())
    return found


def stop(directory):
    if "slurmctld" in running(directory):
        with suppress(RuntimeError, subprocess.TimeoutExpired):
            cancel_all(directory)
            _wait(directory, lambda: not client(directory, "squeue", "-h"), seconds=15)
    for how in (signal.SIGTERM, signal.SIGKILL):
        for pid in running(directory).values():
            with suppress(ProcessLookupError):
                os.kill(pid, how)
        with suppress(RuntimeError):
            _wait(directory, lambda: not running(directory), seconds=5)
    if (directory / "munge.key").exists():  # it is a cluster's directory
        _remove(directory)


def _remove(directory):
    """Delete the cluster's directory, but nothing through the mounts that the old node has under `old-root`."""
    # Those mounts are private to the node, which leaves an empty directory here. If one does show, this fails.
    with suppress(FileNotFoundError):
        (directory / "old-root").rmdir()
    shutil.rmtree(directory)


def _boot_script(directory, node):
    """As on a real cluster, no node sees the login node's temporary directory."""
    steps = [["mount", "-t", "tmpfs", "tmpfs", directory / "login-tmp"]]
    slurmd = ["slurmd", "-D", "-N", node]
    if node == "old1":
        shared = [top for top in Path("/").iterdir() if top.is_dir() and top.name not in OWN_DIRECTORIES]
        # Unbindable, or the node would find its own root again inside the cluster's directory.
        root = directory / "old-root"
        steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "--make-unbindable", "tmpfs", root]]
        steps += [["cp", "-a", f"{_old_root()}/.", root]]
        for path in [*shared, _host_libraries(), *filter(Path.exists, MODULES_DIRECTORIES)]:
            steps += [["mkdir", "-p", f"{root}{path}"], ["mount", "--rbind", path, f"{root}{path}"]]
        steps += [["cp", "/etc/passwd", "/etc/group", "/etc/hosts", root / "etc"]]
        slurmd = ["chroot", root, "/usr/sbin/slurmd", *slurmd[1:]]
    return "\n".join(shlex.join(map(str, step)) for step in [*steps, ["exec", *slurmd]])


def _host_libraries():
    return Path("/lib64/ld-linux-x86-64.so.2").resolve().parent


def _old_root():
    """CentOS 7's glibc and C++ runtime and a shell, with copies of Slurm's daemons that name the host's loader."""
    context = open_context()
    specs = [sysroot_spec(BASELINE_GLIBC), "libstdcxx", "libzlib", "bash", "coreutils", "grep", "sed", "tk 8.6.*"]
    prefix = conda_prefix(context, "node-el7", specs)

    def make(directory):
        make_root(prefix, root := directory / "root")
        centos7.replace_gcc_libraries(context, root / "usr" / "lib")
        (root / "usr" / "sbin").mkdir(exist_ok=True)
        for name in ("slurmd", "slurmstepd"):
            daemon = shutil.copy(f"/usr/sbin/{name}", root / "usr" / "sbin")
            patchelf("--set-interpreter", _host_libraries() / "ld-linux-x86-64.so.2", daemon)

    name = f"{prefix.name}-gcc4.8.5-{Path('/usr/sbin/slurmd').stat().st_mtime_ns}"
    return context.cache.entry(TEST_FILES, name, make) / "root"


def _spawn(directory, name, argv):
    env = {"PATH": DAEMON_PATH, "SLURM_CONF": str(directory / "slurm.conf")}
    with (directory / "logs" / f"{name}.log").open("w") as log:
        daemon = subprocess.Popen(
            argv, env=env, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    (directory / "pids" / name).write_text(str(daemon.pid))


def _wait(directory, condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            logs = [f"{log.name}:\n{log.read_text()[-1000:]}" for log in sorted(directory.glob("logs/*"))]
            raise RuntimeError("\n".join(["the cluster is not responding", *logs]))
        time.sleep(0.1)


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
