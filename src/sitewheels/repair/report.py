"""Findings as text."""

import textwrap
from collections.abc import Iterable, Sequence

from sitewheels.repair.judge import Finding, Verdict

WIDTH = 110


def describe_findings(findings: Iterable[Finding], label: str = "") -> list[str]:
    """Files of which the same is true are named together."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for finding in findings:
        groups.setdefault((finding.what, finding.symbols), []).append(finding.file)
    lines = []
    for (what, symbols), files in groups.items():
        subject = files[0] if len(files) == 1 else f"each of {len(files)} files"
        lines += [label + f"{subject} {what}".lstrip(), *_wrapped(symbols, "    ")]
        lines += _wrapped(files if len(files) > 1 else (), "    in ")
    return [printable(line) for line in lines]


def _wrapped(words: Iterable[str], start: str) -> list[str]:
    return textwrap.wrap(
        " ".join(words), WIDTH, initial_indent=start, subsequent_indent=" " * len(start),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def advice_for(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(printable(line) for finding in findings for line in finding.advice.splitlines()))


def describe_verdict(verdict: Verdict, repair_command: str) -> list[str]:
    obstacles: Sequence[Finding] = sorted(verdict.obstacles, key=lambda finding: not finding.curable)
    if not obstacles:
        return [f"{verdict.system}: yes"]
    if all(finding.curable for finding in obstacles):
        ending = [f"`repair` can cure this: {repair_command}"]
    else:
        ending = ["`repair` alone cannot cure this.", *advice_for(obstacles)]
    return [f"{verdict.system}: no", *(f"  {line}" for line in [*describe_findings(obstacles), *ending])]


def printable(line: str) -> str:
    """Names come from the wheel, and must not steer the terminal."""
    return line if line.isprintable() else ascii(line)[1:-1]
