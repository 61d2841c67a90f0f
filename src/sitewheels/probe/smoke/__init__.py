"""Run wheels' checks on this target. Every check's process imports this file, so it imports the rest on demand."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..protocol import Acceptable, Facts, SmokeReply, SmokeRequest, WheelReply


def main(request: SmokeRequest) -> SmokeReply:
    from .. import facts, libraries
    from .runner import run_checks

    found = facts.main({})
    fitting = {number: wheel for number, wheel in enumerate(request["wheels"]) if _fits(wheel["acceptable"], found)}
    replies: dict[int, WheelReply] = {
        number: {"outcomes": outcomes, "traces": libraries.main({"queries": fitting[number]["libraries"]})["traces"]}
        for number, outcomes in zip(fitting, run_checks(list(fitting.values())))
    }
    return {"facts": found, "wheels": [replies.get(number) for number in range(len(request["wheels"]))]}


def _fits(acceptable: Acceptable, found: Facts) -> bool:
    right_machine = not acceptable["machine"] or found["machine"] in acceptable["machine"]
    return right_machine and found["python"] in acceptable["python"] and found["cpu"] in acceptable["cpu"]
