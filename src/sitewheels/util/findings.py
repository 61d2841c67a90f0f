"""The outcome of one check, whichever command made it."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["failed", "warning", "skipped", "passed"]
WRAP_WIDTH = 110


@dataclass(frozen=True)
class Finding:
    """What one check found. `check`, `smoke`, `doctor`, `verify` and `explain` all report in this form."""

    name: str  # of the check, the kind of incompatibility, or the rule
    status: Status
    detail: str = ""
    hint: str = ""  # how to fix it
    evidence: str = ""  # lines of a tool's output or of a log
    file: str = ""  # the member of the wheel that it concerns, if it concerns only one
    symbols: tuple[str, ...] = ()
    repairable: bool = False  # by `repair`, with no further argument
    seconds: float = 0.0


def any_failed(findings: Iterable[Finding]) -> bool:
    return any(finding.status == "failed" for finding in findings)


def describe_findings(findings: Iterable[Finding], prefix: str = "") -> list[str]:
    """Put findings about a wheel into lines for a message. Files with the same finding share one entry."""
    files_by_finding: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for finding in findings:
        files_by_finding.setdefault((finding.detail, finding.symbols), []).append(finding.file)
    lines = []
    for (detail, symbols), files in files_by_finding.items():
        subject = files[0] if len(files) == 1 else f"each of {len(files)} files"
        lines.append(prefix + f"{subject} {detail}".lstrip())
        lines += _wrapped(symbols, "    ")
        if len(files) > 1:
            lines += _wrapped(files, "    in ")
    return [printable(line) for line in lines]


def hints_for(findings: Iterable[Finding]) -> list[str]:
    """Return the lines of the findings' hints, each once."""
    return list(dict.fromkeys(printable(line) for finding in findings for line in finding.hint.splitlines()))


def printable(line: str) -> str:
    """Escape control characters, so that a name from a wheel cannot send commands to the terminal."""
    return line if line.isprintable() else ascii(line)[1:-1]


def _wrapped(words: Iterable[str], start: str) -> list[str]:
    return textwrap.wrap(
        " ".join(words),
        WRAP_WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )
