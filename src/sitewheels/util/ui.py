"""Progress on standard error: live on a terminal, plain lines in a job's log. Text is never read as markup."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from sitewheels.util.errors import SitewheelsError
from sitewheels.util.redaction import redact_credentials

LOG_INTERVAL_SECONDS = 15


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on without showing progress. Rich would exit with status 1, which means that a wheel was refused."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


_console = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_live = Progress(
    SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn(),
    console=_console, transient=True, redirect_stdout=False, disable=not _console.is_interactive,
)  # fmt: skip
_live_lock = threading.Lock()
_progress_hidden = threading.Event()


@contextmanager
def only_problems() -> Iterator[None]:
    """Show warnings and errors, and no progress. This is for runs whose output is mailed, as cron's is."""
    _progress_hidden.set()
    try:
        yield
    finally:
        _progress_hidden.clear()


def note(message: str, style: str = "") -> None:
    if not _progress_hidden.is_set():
        _print(message, style)


def _print(message: str, style: str = "") -> None:
    _console.print(Text(redact_credentials(message), style=style))


def warn(message: str) -> None:
    _print(f"warning: {message}", "yellow")


def report(error: SitewheelsError) -> None:
    _print(f"error: {error.what}", "bold red")
    for line in error.why.splitlines():
        _print(f"  | {line}")
    for line in error.hint.splitlines():
        _print(f"  {line}", "bold")
    if error.log:
        _print(f"  Full log: {error.log}")


class Step:
    def __init__(self, label: str) -> None:
        self.label = label
        self.task = _live.add_task(label, total=None)
        self._logged = ("", time.monotonic())

    def update(self, detail: str, *, at_once: bool = False) -> None:
        """Show a step's progress. A log file gets a line only now and then, unless `at_once` is set."""
        line = redact_credentials(f"{self.label}: {detail}")
        _live.update(self.task, description=line)
        last, when = self._logged
        if not _console.is_interactive and line != last and (at_once or time.monotonic() - when > LOG_INTERVAL_SECONDS):
            self._logged = (line, time.monotonic())
            note(f"  {line}")


@contextmanager
def step(label: str) -> Iterator[Step]:
    """Show and time a piece of work. Steps may nest, and may run in several threads at once."""
    started = time.monotonic()
    with _live_lock:
        current = Step(label)
        _live.start()
    if not _console.is_interactive:
        note(f"> {label}")
    try:
        yield current
    finally:
        with _live_lock:
            _live.remove_task(current.task)
            if not _live.tasks and _console.is_interactive:
                _live.stop()
    note(f"done: {label} ({duration(time.monotonic() - started)})", "dim")


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds // 60)} min {int(seconds % 60)} s"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
