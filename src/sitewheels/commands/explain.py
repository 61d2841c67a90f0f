"""`sitewheels explain`."""

import argparse
import sys
import textwrap
from dataclasses import asdict, replace
from pathlib import Path

from sitewheels import ui
from sitewheels.context import Context, Outcome
from sitewheels.diagnose.explain import Finding, explain_stream
from sitewheels.diagnose.rulebook import rulebook
from sitewheels.diagnose.site_modules import site_advice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log", nargs="?", default="-", metavar="LOG", help="a pip, cargo, import or job log (default: standard input)"
    )


def run(args: argparse.Namespace, context: Context) -> Outcome:
    if args.log == "-":
        if sys.stdin.isatty():
            ui.note("Paste the log, then press Ctrl-D on a line of its own.")
        explanation = explain_stream(sys.stdin.buffer)
    else:
        with Path(args.log).expanduser().open("rb") as stream:
            explanation = explain_stream(stream)
    findings = [_with_site_module(context, finding) for finding in explanation.findings]
    first = explanation.first_error
    document = {
        "findings": [asdict(finding) for finding in findings],
        "first_error": {"line": first.line, "evidence": first.shown} if first else None,
    }
    if findings:
        return Outcome(
            "\n\n".join(_render(each, "Also" if at else "Cause") for at, each in enumerate(findings)), document
        )
    text = "No known cause matches this log."
    if first:
        quoted = textwrap.indent(textwrap.dedent(f"{first.shown}\n{first.after}").strip(), "  | ")
        text += f" Its first error is on line {first.line}:\n{quoted}"
    return Outcome(text, document, status=1)


def _with_site_module(context: Context, finding: Finding) -> Finding:
    name = next(rule.module for rule in rulebook().rule if rule.id == finding.rule)
    advice = site_advice(context, name, finding.values) if name else []
    return replace(finding, cure="\n".join([finding.cure, *advice]))


def _render(finding: Finding, heading: str) -> str:
    cause = textwrap.fill(f"{heading}: {finding.cause}", 100, break_long_words=False, break_on_hyphens=False)
    evidence = textwrap.indent(finding.evidence, "  | ")
    return f"{cause}\nLine {finding.line}:\n{evidence}\nCure:\n{textwrap.indent(finding.cure, '  ')}"
