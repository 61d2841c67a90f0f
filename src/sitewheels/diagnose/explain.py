"""From a log to its root cause and the cure."""

import io
import shlex
import string
import textwrap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

from sitewheels.diagnose.patterns import Phrase
from sitewheels.diagnose.rulebook import Rule, rulebook
from sitewheels.diagnose.scan import Hit, scan
from sitewheels.errors import BadInput, SitewheelsError

Hits = Mapping[Phrase, list[Hit]]
RANKS = ("cause", "vague", "aside")


@dataclass(frozen=True)
class Finding:
    rule: str
    cause: str
    cure: str
    line: int
    evidence: str
    values: dict[str, str]


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding]  # the root cause first
    first_error: Hit | None


def explain_stream(stream: BinaryIO, *, own: bool = False) -> Explanation:
    """`own` says that the log is of one of our stages, so that "run sitewheels build" is no cure."""
    book = rulebook()
    hits = scan(stream, *book.phrases)
    settled = 0 if _lines(book.failures, hits) else max(_lines(book.successes, hits), default=0)
    found = [pair for rule in book.rule if (pair := _match(rule, hits, 0 if rule.rank == "aside" else settled))]
    hidden = {name for rule, _ in found for name in rule.hides}
    certain = any(rule.rank == "cause" for rule, _ in found)
    found = [(rule, hit) for rule, hit in found if rule.id not in hidden and not (certain and rule.rank == "vague")]
    found.sort(key=lambda pair: (RANKS.index(pair[0].rank), pair[1].line, pair[1].offset))
    errors = [hit for text in book.errors for hit in hits.get(Phrase(text), [])]
    return Explanation(
        [_finding(rule, hit, hits, own) for rule, hit in found], min(errors, key=lambda hit: hit.line, default=None)
    )


def explain_text(text: str, *, own: bool = False) -> list[Finding]:
    return explain_stream(io.BytesIO(text.encode(errors="replace")), own=own).findings


def explained(error: SitewheelsError) -> SitewheelsError:
    """With the lines of its log that matter, their cause and the cure. An error that knows its cure stays as it is."""
    if error.cure or (isinstance(error, BadInput) and not error.log):
        return error
    whole = Explanation([], None)
    if error.log:
        with suppress(OSError), error.log.open("rb") as stream:
            whole = explain_stream(stream, own=True)
    why, cure = error.why, ""
    if findings := whole.findings or explain_text(f"{error.what}\n{error.why}", own=True):
        cure = f"{findings[0].cause}\n{findings[0].cure}"
        if whole.findings:
            why = findings[0].evidence
    elif (first := whole.first_error) and first.shown.strip() not in why:
        why = textwrap.dedent(f"{first.shown}\n{first.after}").strip()
    return type(error)(error.what, why=why, cure=cure, log=error.log)


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdecimal())


def _lines(phrases: Iterable[str], hits: Hits) -> list[int]:
    return [hit.line for text in phrases for hit in hits.get(Phrase(text), [])]


def _match(rule: Rule, hits: Hits, settled: int) -> tuple[Rule, Hit] | None:
    """The hit after line `settled` that needs the highest version: a lower one would only lead to the next failure."""
    candidates = [
        (sign.weak, replace(hit, values={**hit.values, "needs": sign.needs}) if sign.needs else hit)
        for sign in rule.all_signs
        if not sign.also or _lines(sign.also, hits)
        for hit in hits.get(Phrase(sign.text), [])
        if hit.line >= settled
    ]
    if not candidates:
        return None
    weak, hit = max(candidates, key=lambda pair: (not pair[0], version_key(pair[1].values.get("needs", ""))))
    return replace(rule, rank="vague", hides=()) if weak else rule, hit


def _finding(rule: Rule, hit: Hit, hits: Hits, own: bool) -> Finding:
    values = dict(hit.values)
    for text in rulebook().context:
        # The nearest; and of two readings of a wrapped line, the one that is not cut short.
        near = sorted(hits.get(Phrase(text), []), key=lambda each: (abs(each.line - hit.line), -len(str(each.values))))
        for other in near:
            if all(_same(values.get(name, value), value) for name, value in other.values.items()):
                values = {**other.values, **values}
    request = values.get("package", "PACKAGE") + (f"=={values['release']}" if "release" in values else "")
    request = shlex.quote(values.get("requirement", request))
    python = f" --python 3.{values['minor']}" if int(values.get("minor", 0)) >= 8 else ""
    known = {**values, "request": request, "build": f"sitewheels build {request}{python}"}
    cure = rule.own_cure if own and rule.own_cure else rule.cure
    evidence = textwrap.dedent(hit.shown).strip()
    return Finding(rule.id, _filled(rule.cause, known, " "), _filled(cure, known, "\n"), hit.line, evidence, values)


def _same(one: str, other: str) -> bool:
    return one.lower().replace("_", "-") == other.lower().replace("_", "-")


def _filled(template: str, values: Mapping[str, str], joint: str) -> str:
    lines = [
        line.format_map(values)
        for line in template.splitlines()
        if all(name in values for _, name, _, _ in string.Formatter().parse(line) if name)
    ]
    return joint.join(lines)
