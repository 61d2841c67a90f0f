"""Mutual exclusion between runs on any node, without `flock`, which Lustre may keep to one node or not offer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLease, Timeout

from sitewheels.environments.process import pause

LEASE_SECONDS = 60


@contextmanager
def locked(path: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Hold the lock file `path`. A holder that died loses it; `on_wait` is called once if another run has it."""
    lease = SoftFileLease(path, lease_duration=LEASE_SECONDS)
    while True:
        try:
            lease.acquire(timeout=0.5)
            break
        except Timeout:
            if on_wait:
                on_wait()
                on_wait = None
            pause(0)
    try:
        yield
    finally:
        lease.release()
