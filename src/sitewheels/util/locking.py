"""Mutual exclusion between runs on any node, without `flock`, which Lustre may keep to one node or not offer.

A lock is a directory that holds one claim, which is a subdirectory named after its holder. The lock is taken by
renaming a prepared directory onto it, which the file server allows only while it is absent or empty. It is broken by
removing the claim by name, so two runs that both find the holder dead cannot remove each other's claims. No step leaves
a state that others cannot read or undo.
"""

import errno
import hashlib
import os
import pwd
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sitewheels.util.process import pause

LEASE_SECONDS = 60.0
HEARTBEATS_PER_LEASE = 12
QUIET_SECONDS = 0.5
CLOCK_SKEW_SECONDS = 600
HOST_PREFIX = ".host-"


@contextmanager
def locked(path: Path, on_wait: Callable[[str], None] | None = None) -> Iterator[Path]:
    """Hold the lock at `path`. A holder that died loses it.

    If another run holds it, `on_wait` is called once, with that run's user, host and process.

    Yields the claim directory, which disappears with the lock, so a holder whose lock expired can no longer rename
    files out of it.
    """
    holder = f"{_machine()}-{os.getpid()}-{_started(os.getpid())}-{os.urandom(8).hex()}"
    claim, prepared = path / holder, path.with_name(f".claim-{holder}")
    path.parent.mkdir(parents=True, exist_ok=True)
    released = threading.Event()
    try:
        for directory in (prepared, prepared / holder):
            directory.mkdir()
            _open_like(directory, path.parent)
        # In a name, which needs no disk block and can be read whatever the holder's umask.
        with suppress(OSError):
            (prepared / holder / f"{HOST_PREFIX}{os.uname().nodename}").touch()
        _take(path, prepared, claim, on_wait)
        threading.Thread(target=_send_heartbeats, args=(claim, released), daemon=True).start()
        for left in path.parent.glob(".claim-*"):
            if _alive(left.name.removeprefix(".claim-")) is False:
                shutil.rmtree(left, ignore_errors=True)
        yield claim
    finally:
        released.set()
        for directory in (prepared, claim):
            shutil.rmtree(directory, ignore_errors=True)
        with suppress(OSError):  # the next holder may be in it already
            path.rmdir()


def live_claims(path: Path) -> list[Path]:
    """Return the claims on a lock whose holders may be running, without waiting. Those of dead holders are removed."""
    claims = []
    with suppress(FileNotFoundError):
        for claim in path.iterdir():
            alive = _alive(claim.name)
            if alive is None:
                alive = time.time() - claim.stat().st_mtime < LEASE_SECONDS + CLOCK_SKEW_SECONDS
            if alive:
                claims.append(claim)
            else:
                shutil.rmtree(claim, ignore_errors=True)
                with suppress(OSError):
                    path.rmdir()
    return claims


def _describe_holder(path: Path) -> str | None:
    try:
        claim = next(path.iterdir())
        uid = claim.stat().st_uid
        hosts = [file.name.removeprefix(HOST_PREFIX) for file in claim.glob(f"{HOST_PREFIX}*")]
    except (OSError, StopIteration):  # it has just been released
        return None
    try:
        user = pwd.getpwuid(uid).pw_name
    except KeyError:
        user = f"user {uid}"
    pid = claim.name.partition("-")[2].partition("-")[0]
    return f"{user} on {hosts[0] if hosts else 'an unknown host'}, process {pid or 'unknown'}"


def _take(path: Path, prepared: Path, claim: Path, on_wait: Callable[[str], None] | None) -> None:
    began = time.monotonic()
    first_seen: dict[tuple[str, int], float] = {}
    while True:
        try:
            prepared.rename(path)
            return
        except OSError as error:
            if claim.exists():  # NFS repeats a request whose answer was lost, and the repeat fails
                return
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
        with suppress(FileNotFoundError):
            for other in path.iterdir():
                if _abandoned(other, first_seen):
                    _remove(other)
        waited = time.monotonic() - began
        if on_wait and waited > QUIET_SECONDS and (holder := _describe_holder(path)):
            on_wait(holder)
            on_wait = None
        pause(min(0.005 + waited / 10, 0.25))


def _abandoned(claim: Path, first_seen: dict[tuple[str, int], float]) -> bool:
    """Return whether a claim's process has died or, on another machine, has sent no heartbeat for a whole lease."""
    if (alive := _alive(claim.name)) is not None:
        return not alive
    # Timed by our own clock, as nodes' clocks differ. Opening makes NFS ask the server; a bare stat may not.
    descriptor = os.open(claim, os.O_RDONLY)
    try:
        beat = os.fstat(descriptor).st_mtime_ns
    finally:
        os.close(descriptor)
    return time.monotonic() - first_seen.setdefault((claim.name, beat), time.monotonic()) > LEASE_SECONDS


def _remove(claim: Path) -> None:
    try:
        shutil.rmtree(claim)
    except OSError as error:
        # Another waiter is removing it too, or its holder is still writing to it. The next attempt will tell.
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.ESTALE, errno.EBUSY):
            raise OSError(error.errno, error.strerror, str(claim)) from error


def _send_heartbeats(claim: Path, released: threading.Event) -> None:
    while not released.wait(LEASE_SECONDS / HEARTBEATS_PER_LEASE):
        with suppress(OSError):
            os.utime(claim)


def _open_like(directory: Path, parent: Path) -> None:
    """Give a directory its parent's group and mode, so that whoever can write to the parent can break the lock."""
    like = parent.stat()
    with suppress(OSError):
        os.chown(directory, -1, like.st_gid)
    with suppress(OSError):
        directory.chmod(like.st_mode & 0o2777 | 0o700)


def _machine() -> str:
    """Return an id that is equal only where process ids mean the same: one boot of one kernel, in one PID namespace."""
    try:
        identity = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return os.urandom(8).hex()
    return hashlib.sha256(f"{os.uname().nodename}{identity}".encode()).hexdigest()[:16]


def _started(pid: int) -> str:
    """Return a process's start time, which tells it from a later process with its id. Empty if /proc hides it."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        return "ended" if fields[0] in "ZX" else fields[19]
    except (OSError, IndexError):
        return ""


def _alive(holder: str) -> bool | None:
    """Return whether a claim's process is running, or None if this machine cannot tell."""
    parts = holder.split("-")
    if len(parts) != 4 or parts[0] != _machine():
        return None
    try:
        os.kill(int(parts[1]), 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    started = _started(int(parts[1]))
    return started == parts[2] if started and parts[2] else None
