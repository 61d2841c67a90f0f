"""Turning errors and tools' output into findings, with the cause that `explain` knows for them."""

from dataclasses import replace

from sitewheels.explain.matcher import explain_text, explained
from sitewheels.util.errors import SitewheelsError, as_error, redact
from sitewheels.util.findings import Finding

LINES_QUOTED = 6


def from_error(name: str, raised: SitewheelsError | OSError) -> Finding:
    error = explained(as_error(raised))
    hint = f"{error.hint}\nFull log: {error.log}" if error.log else error.hint
    return Finding(name, "failed", error.what, hint, error.why)


def diagnosed(finding: Finding) -> Finding:
    """Take a finding whose evidence is a tool's whole output, and cut that down to the lines that matter.

    If a rule of `explain` matches the output, its cause and hint replace the finding's own hint.
    """
    if not finding.evidence:
        return finding
    if known := explain_text(finding.evidence, own=True):
        return replace(finding, hint=f"{known[0].detail}\n{known[0].hint}", evidence=known[0].evidence)
    lines = [line[:300] for line in redact(finding.evidence).splitlines() if line.strip()]
    return replace(finding, evidence="\n".join(lines[-LINES_QUOTED:]))
