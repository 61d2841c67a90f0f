"""Matching a log against the rules, to find its root cause and how to fix it."""

import io
import shlex
import string
import textwrap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from sitewheels.explain.patterns import Phrase
from sitewheels.explain.rulebook import Rule, rulebook
from sitewheels.explain.scan import Hit, scan
from sitewheels.platform.versions import version_order
from sitewheels.util.errors import BadInput, BuildFailed, SitewheelsError, Unusable
from sitewheels.util.findings import Finding

Hits = Mapping[Phrase, list[Hit]]
RANKS = ("cause", "vague", "aside")


@dataclass(frozen=True)
class Diagnosis(Finding):
    """A finding in a log: `name` is the rule that matched, and `detail` the cause."""

    line: int = 0
    values: dict[str, str] = field(default_factory=dict)  # what the rule's phrases captured


@dataclass(frozen=True)
class Explanation:
    findings: list[Diagnosis]  # the root cause first
    first_error: Hit | None


def explain_stream(stream: BinaryIO, *, own: bool = False) -> Explanation:
    """Explain a log. `own` says that it is from sitewheels itself, so that no hint says to run sitewheels."""
    book = rulebook()
    hits = scan(stream, *book.phrases)
    last_success = 0 if _lines(book.failures, hits) else max(_lines(book.successes, hits), default=0)
    found = [pair for rule in book.rule if (pair := _match(rule, hits, 0 if rule.rank == "aside" else last_success))]
    hidden = {name for rule, _ in found for name in rule.hides}
    certain = any(rule.rank == "cause" for rule, _ in found)
    found = [(rule, hit) for rule, hit in found if rule.id not in hidden and not (certain and rule.rank == "vague")]
    found.sort(key=lambda pair: (RANKS.index(pair[0].rank), pair[1].line, pair[1].offset))
    errors = [hit for text in book.errors for hit in hits.get(Phrase(text), [])]
    return Explanation(
        [_diagnosis(rule, hit, hits, own) for rule, hit in found], min(errors, key=lambda hit: hit.line, default=None)
    )


def explain_text(text: str, *, own: bool = False) -> list[Diagnosis]:
    return explain_stream(io.BytesIO(text.encode(errors="replace")), own=own).findings


def explained(error: SitewheelsError) -> SitewheelsError:
    """Return an error with the cause and hint that its log shows. One that has a hint already is returned unchanged."""
    if error.hint or (isinstance(error, BadInput) and not error.log):
        return error
    whole = Explanation([], None)
    if error.log:
        with suppress(OSError), error.log.open("rb") as stream:
            whole = explain_stream(stream, own=True)
    why, hint = error.why, ""
    if findings := whole.findings or explain_text(f"{error.what}\n{error.why}", own=True):
        hint = f"{findings[0].detail}\n{findings[0].hint}"
        if whole.findings:
            why = findings[0].evidence
    elif (first := whole.first_error) and first.shown.strip() not in why:
        why = textwrap.dedent(f"{first.shown}\n{first.after}").strip()
    kind = Unusable if isinstance(error, BuildFailed) and _file_system_failed(error, findings) else type(error)
    return kind(error.what, why=why, hint=hint, log=error.log)


def _file_system_failed(error: SitewheelsError, findings: Iterable[Finding]) -> bool:
    is_full = any(finding.name == "disk-full" for finding in findings)
    return is_full or any(text in error.why for text in ("Input/output error", "Stale file handle"))


def _lines(phrases: Iterable[str], hits: Hits) -> list[int]:
    return [hit.line for text in phrases for hit in hits.get(Phrase(text), [])]


def _match(rule: Rule, hits: Hits, last_success: int) -> tuple[Rule, Hit] | None:
    """Return a rule's best hit from line `last_success` on, if it has one.

    The best is the one that needs the highest version, since a lower one would only lead to the next failure.
    """
    candidates = [
        (signature.weak, replace(hit, values={**hit.values, "needs": signature.needs}) if signature.needs else hit)
        for signature in rule.all_signatures
        if not signature.also or _lines(signature.also, hits)
        for hit in hits.get(Phrase(signature.text), [])
        if hit.line >= last_success
    ]
    if not candidates:
        return None
    weak, hit = max(candidates, key=lambda pair: (not pair[0], version_order(pair[1].values.get("needs", ""))))
    return replace(rule, rank="vague", hides=()) if weak else rule, hit


def _diagnosis(rule: Rule, hit: Hit, hits: Hits, own: bool) -> Diagnosis:
    values = dict(hit.values)
    for text in rulebook().context:
        # Prefer the nearest hit, and of two hits on one wrapped line the one with the longer values.
        near = sorted(hits.get(Phrase(text), []), key=lambda each: (abs(each.line - hit.line), -len(str(each.values))))
        for other in near:
            if all(_same(values.get(name, value), value) for name, value in other.values.items()):
                values = {**other.values, **values}
    request = values.get("package", "PACKAGE") + (f"=={values['release']}" if "release" in values else "")
    request = shlex.quote(values.get("requirement", request))
    python = f" --python 3.{values['minor']}" if int(values.get("minor", 0)) >= 8 else ""
    known = {**values, "request": request, "build": f"sitewheels build {request}{python}"}
    hint = rule.own_hint if own and rule.own_hint else rule.hint
    evidence = textwrap.dedent(hit.shown).strip()
    cause = _filled(rule.cause, known, " ")
    return Diagnosis(rule.id, "failed", cause, _filled(hint, known, "\n"), evidence, line=hit.line, values=values)


def _same(one: str, other: str) -> bool:
    return one.lower().replace("_", "-") == other.lower().replace("_", "-")


def _filled(template: str, values: Mapping[str, str], separator: str) -> str:
    """Fill in a template line by line, leaving out each line for which a value is missing."""
    lines = [
        line.format_map(values)
        for line in template.splitlines()
        if all(name in values for _, name, _, _ in string.Formatter().parse(line) if name)
    ]
    return separator.join(lines)
