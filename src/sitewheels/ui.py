"""Progress on standard error: live on a terminal, plain lines in a job's log. Text is never read as markup."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from sitewheels.errors import SitewheelsError, redact

LOG_INTERVAL_SECONDS = 15

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_live = Progress(
    SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn(),
    console=_console, transient=True, redirect_stdout=False, disable=not _console.is_interactive,
)  # fmt: skip
_live_lock = threading.Lock()


def note(message: str, style: str = "") -> None:
    _console.print(Text(redact(message), style=style))


def warn(message: str) -> None:
    note(f"warning: {message}", "yellow")


def report(error: SitewheelsError) -> None:
    note(f"error: {error.what}", "bold red")
    for line in error.why.splitlines():
        note(f"  | {line}")
    for line in error.cure.splitlines():
        note(f"  {line}", "bold")
    if error.log:
        note(f"  Full log: {error.log}")


class Step:
    def __init__(self, label: str) -> None:
        self.label = label
        self.task = _live.add_task(label, total=None)
        self._logged = ("", time.monotonic())

    def update(self, detail: str, *, news: bool = False) -> None:
        """Show how far the step is. A log gets it now and then, or at once if it is `news`."""
        line = redact(f"{self.label}: {detail}")
        _live.update(self.task, description=line)
        last, when = self._logged
        if not _console.is_interactive and line != last and (news or time.monotonic() - when > LOG_INTERVAL_SECONDS):
            self._logged = (line, time.monotonic())
            note(f"  {line}")


@contextmanager
def step(label: str) -> Iterator[Step]:
    """A timed piece of work. Steps may nest, and run in several threads at once."""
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
    return f"{count} {noun}{'s' * (count != 1)}"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Aligned columns as plain text; no cell is ever cut or wrapped."""
    lines = [
        parts
        for row in ([header, *rows] if any(header) else rows)
        for parts in zip_longest(*(cell.split("\n") for cell in row), fillvalue="")
    ]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    return "\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)
