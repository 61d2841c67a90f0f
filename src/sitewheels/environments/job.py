"""A command as a script on the shared file system, which is all that another node and this one have in common."""

import math
import os
import shlex
import time
from contextlib import suppress
from pathlib import Path

from sitewheels.environments.environment import Command
from sitewheels.environments.process import Completed, Transcript, pause

TIMED_OUT = 124
# NFS may show this node a folder as it was up to a minute ago.
STALE_SECONDS = 60

SCRIPT = """\
#!/bin/sh
cd {folder} || exit
timeout -k 5 {seconds} {argv} </dev/null &
command=$!
trap 'kill $command; exit 143' HUP INT TERM
# sitewheels removes this script when it gives up, which ends the command even where no signal arrives.
while kill -0 $command; do [ -e job.sh ] || kill $command; sleep 1; done >/dev/null 2>&1 &
wait $command
status=$?
echo $status >job.status
exit $status
"""


def script_for(command: Command) -> str:
    seconds = math.ceil(command.timeout or 0)  # 0 is no limit
    return SCRIPT.format(folder=shlex.quote(str(command.folder)), seconds=seconds, argv=shlex.join(command.argv))


def script_path(command: Command) -> Path:
    return command.folder / "job.sh"


def write_script(command: Command) -> None:
    script_path(command).write_bytes(os.fsencode(script_for(command)))


def read_fresh(file: Path, start: int = 0) -> bytes:
    """What another node wrote. Listing the folder makes NFS forget that the file was missing; opening, its old size."""
    with suppress(OSError):
        if file.name in os.listdir(file.parent):
            with file.open("rb") as opened:
                opened.seek(start)
                return opened.read()
    return b""


def exit_status(command: Command, patience: float = 0) -> int | None:
    """The command's own, once the script has got to its end."""
    deadline = time.monotonic() + patience
    while not (text := read_fresh(command.folder / "job.status")).endswith(b"\n"):
        if time.monotonic() >= deadline:
            return None
        pause(0.5)
    return int(text)


def completed(command: Command, status: int, transcript: Transcript) -> Completed:
    return Completed(status, transcript.end(), timed_out=status == TIMED_OUT and bool(command.timeout))
