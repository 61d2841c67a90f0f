"""Finding and ending the processes that a check started, even if they left its session."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.01


def prctl(option: int, value: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), *[ctypes.c_ulong(0)] * 3)


def stat_fields(path: str) -> list[str]:
    """Return the fields after the name in a `stat` file of /proc (state, parent, group, ...), or [] if it is gone."""
    try:
        with open(path, errors="replace") as file:
            return file.read().rpartition(")")[2].split()
    except OSError:
        return []


def seconds_waiting_for_cpu(pid: int) -> float:
    with suppress(OSError, IndexError), open(f"/proc/{pid}/schedstat") as file:
        return int(file.read().split()[1]) / 1e9
    return 0.0


def descendants(group: int = -1) -> list[int]:
    """Return our living descendants, parents first, and the members of a process group.

    The group matters under emulators, where orphans are not reparented to us.
    """
    table = {int(name): stat_fields(f"/proc/{name}/stat") for name in os.listdir("/proc") if name.isdigit()}
    table = {pid: fields for pid, fields in table.items() if fields}
    found = [os.getpid()]
    for parent in found:
        found += [pid for pid, fields in table.items() if int(fields[1]) == parent]
    found += [pid for pid, fields in table.items() if int(fields[2]) == group and pid not in found]
    return [pid for pid in found[1:] if table[pid][0] != "Z"]


def all_ended(seconds: float) -> bool:
    """Reap our children and adopted orphans. Return False if one is still alive after `seconds`."""
    deadline = time.monotonic() + seconds
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(POLL_SECONDS)
    except ChildProcessError:
        return True


def send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def end_descendants(group: int = -1) -> None:
    # Bounded, as a process stuck on a dead file server cannot be killed.
    for _ in range(50):
        for pid in descendants(group):
            send(pid, signal.SIGKILL)
        if all_ended(0.1):
            return


def command_line(pid: int) -> str:
    with suppress(OSError), open(f"/proc/{pid}/cmdline", errors="replace") as file:
        return file.read(200).replace("\0", " ").strip()
    return ""


def ending(code: int) -> str:
    """Describe a return code of subprocess or multiprocessing: the exit status, or the signal."""
    names: dict[int, str] = {each.value: each.name for each in signal.Signals}
    return f"was killed by {names.get(-code, -code)}" if code < 0 else f"exited with status {code}"
