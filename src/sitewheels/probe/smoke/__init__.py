"""Run a wheel's checks here. Every check's process imports this file, so it loads the runner only on demand."""

from __future__ import annotations

from typing import Any


def main(request: dict[str, Any]) -> dict[str, Any]:
    from .. import facts
    from .runner import run_checks

    found = facts.main({})
    fits = all(found[fact] in allowed for fact, allowed in request["accepts"].items())
    return {"facts": found, "outcomes": run_checks(request) if fits else []}
