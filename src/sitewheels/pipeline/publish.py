"""`publish`: judge wheels by the site's gate, and put those that pass into a wheelhouse."""

from collections.abc import Sequence
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.pipeline.gate import open_gate
from sitewheels.wheelhouse.layout import open_wheelhouse
from sitewheels.wheelhouse.publish import Decision, publish, read_candidate


def publish_wheels(
    context: Context, root: Path, wheels: Sequence[Path], *, override: str = "", dry_run: bool = False
) -> list[Decision]:
    """Publish each wheel that passes the gate. All are read first, so that bad input changes nothing."""
    wheelhouse = open_wheelhouse(root)
    gate = open_gate(context, wheelhouse)
    candidates = [read_candidate(gate, wheelhouse, wheel, override) for wheel in dict.fromkeys(wheels)]
    return publish(gate, wheelhouse, candidates, dry_run=dry_run)
