"""Leaving the network, so that a build backend cannot download what was not fetched."""

from __future__ import annotations

import ctypes
import os

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000


def leave_network() -> bool:
    """Move into an empty network namespace, and return whether the kernel allowed it."""
    unshare, user, group = ctypes.CDLL(None).unshare, os.getuid(), os.getgid()
    if unshare(CLONE_NEWNET) == 0:
        return True
    # Tried in a child first: some systems allow the namespace and then refuse the mapping, with no way back.
    child = os.fork()
    if child == 0:
        os._exit(0 if unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 and _map_ids(user, group) else 1)
    return os.waitpid(child, 0)[1] == 0 and unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 and _map_ids(user, group)


def _map_ids(user: int, group: int) -> bool:
    try:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    except OSError:
        return False
    return True
