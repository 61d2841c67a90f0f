"""Run a wheel's checks on this target. Every check's process imports this file, so it imports the rest on demand."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..protocol import SmokeReply, SmokeRequest


def main(request: SmokeRequest) -> SmokeReply:
    from .. import facts
    from .runner import run_checks

    found, acceptable = facts.main({}), request["acceptable"]
    right_machine = not acceptable["machine"] or found["machine"] in acceptable["machine"]
    if right_machine and found["python"] in acceptable["python"] and found["cpu"] in acceptable["cpu"]:
        return {"facts": found, "outcomes": run_checks(request)}
    return {"facts": found, "outcomes": None}
