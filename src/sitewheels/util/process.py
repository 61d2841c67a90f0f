"""Child processes on this machine. Each has its own process group, and none outlives the run, however it ends."""

import os
import selectors
import shlex
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sitewheels.util.errors import Unusable
from sitewheels.util.redaction import redact

T = TypeVar("T")
R = TypeVar("R")

KEPT_LINES = 5000
GRACE_SECONDS = 3
# TERM first, so that a container runtime or a smoke test's runner can end what it started in other groups.
_END_GROUP = 'kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"'

_interrupted = threading.Event()


@dataclass(frozen=True)
class Completed:
    status: int
    output: str  # as it was printed, to be parsed: redact it before it is shown or stored
    timed_out: bool = False

    def tail(self, lines: int = 12) -> str:
        return redact("\n".join(self.output.strip().splitlines()[-lines:]))


class Transcript:
    """Collects a command's output. Each line is passed to `on_line`, and the last are kept. The log is redacted."""

    def __init__(self, log: Path | None = None, on_line: Callable[[str], None] | None = None) -> None:
        self.log = log
        self._on_line = on_line
        self._lines: deque[str] = deque(maxlen=KEPT_LINES)
        self._unfinished = bytearray()

    def begin(self, argv: Sequence[str]) -> None:
        self._lines.clear()
        self._append_to_log([f"$ {shlex.join(argv)}"])

    def feed(self, data: bytes) -> None:
        ended, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._unfinished += rest
            return
        text = (self._unfinished + ended).decode(errors="replace")
        self._unfinished = bytearray(rest)
        lines = [line.rstrip("\r") for line in text.split("\n")]
        self._lines.extend(lines)
        self._append_to_log(lines)
        if self._on_line:
            for line in lines:
                self._on_line(line)

    def end(self) -> str:
        if self._unfinished:
            self.feed(b"\n")
        return "\n".join(self._lines)

    def _append_to_log(self, lines: list[str]) -> None:
        if self.log and lines:
            with self.log.open("a", encoding="utf-8", errors="replace") as file:
                file.write(redact("\n".join(lines)) + "\n")


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: Path | None = None,
    timeout: float | None = None,
    transcript: Transcript | None = None,
) -> Completed:
    """Run a program to its end, with standard output and error together."""
    words = [str(word) for word in argv]
    transcript = transcript or Transcript()
    transcript.begin(words)
    with open(stdin or os.devnull, "rb") as source:
        try:
            child = subprocess.Popen(
                words, env=env, cwd=cwd, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                start_new_session=True,
            )  # fmt: skip
        except (FileNotFoundError, PermissionError) as error:
            raise Unusable(f"cannot run {words[0]}", why=str(error)) from error
    with child, ExitStack() as guard:
        try:
            guard.enter_context(if_killed(["/bin/sh", "-c", _END_GROUP, "sh", str(child.pid)]))
            finished = _follow(child, transcript, timeout)
        finally:
            _end_group(child)
    return Completed(child.returncode, transcript.end(), timed_out=not finished)


@contextmanager
def if_killed(argv: Sequence[str], env: Mapping[str, str] | None = None) -> Iterator[None]:
    """Have a command run if this process dies within the block, even by SIGKILL.

    A shell in a session of its own waits on a pipe, which the kernel closes when we die.
    """
    waiting = ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh", *argv]
    with subprocess.Popen(
        waiting, env=env, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:  # fmt: skip
        try:
            yield
        finally:
            watcher.kill()


def pause(seconds: float) -> None:
    """Sleep; in any thread, raise KeyboardInterrupt once the run has been interrupted."""
    if _interrupted.wait(seconds):
        raise KeyboardInterrupt


def in_parallel(work: Callable[[T], R], items: Iterable[T], *, max_workers: int = 32) -> list[R]:
    """Map a function over items in threads. On an interrupt, stop each thread at its next `pause`, and wait for it."""
    with ThreadPoolExecutor(max_workers) as pool:
        try:
            return list(pool.map(work, items))
        except KeyboardInterrupt:
            _interrupted.set()
            raise


@contextmanager
def interruptible() -> Iterator[None]:
    """Treat a scheduler's SIGTERM and a lost terminal like Ctrl-C, unless `nohup` asked to ignore them."""
    signals = []
    if threading.current_thread() is threading.main_thread():  # no other thread may set handlers
        signals = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for each in signals:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        _interrupted.clear()
        for each in signals:
            signal.signal(each, signal.SIG_DFL)


def _follow(child: subprocess.Popen[bytes], transcript: Transcript, timeout: float | None) -> bool:
    assert child.stdout
    started = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        while timeout is None or time.monotonic() - started < timeout:
            pause(0)
            ended = child.poll() is not None
            if selector.select(0 if ended else 0.1):
                if data := os.read(child.stdout.fileno(), 1 << 16):
                    transcript.feed(data)
                    continue
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)
            # Do not wait for the pipe to close: a leftover grandchild may keep it open.
            if ended:
                return True
    return False


def _end_group(child: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGTERM)
            child.wait(GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
