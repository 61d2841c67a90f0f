"""One line of `doctor`'s report."""

from dataclasses import dataclass
from typing import Literal

from sitewheels.diagnose.explain import explain_text, explained
from sitewheels.errors import SitewheelsError, as_error, redact

Status = Literal["failed", "warning", "skipped", "passed"]
LINES_QUOTED = 6


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    cure: str = ""
    evidence: str = ""  # a tool's own words


def from_error(name: str, raised: SitewheelsError | OSError) -> Check:
    error = explained(as_error(raised))
    return Check(name, "failed", error.what, error.cure + (f"\nFull log: {error.log}" if error.log else ""), error.why)


def from_output(name: str, detail: str, output: str, otherwise: str) -> Check:
    """A failure, explained from what the tool printed; `otherwise` is the cure if no rule knows it."""
    if findings := explain_text(output, own=True):
        return Check(name, "failed", detail, f"{findings[0].cause}\n{findings[0].cure}", findings[0].evidence)
    lines = [line[:300] for line in redact(output).splitlines() if line.strip()]
    return Check(name, "failed", detail, otherwise, "\n".join(lines[-LINES_QUOTED:]))
