"""Keeping a wheel as it was before it was lowered, for the smoke test to compare with."""

from sitewheels.config.context import Context
from sitewheels.repair.stage import Repaired
from sitewheels.smoke.comparison import keep_unrepaired
from sitewheels.smoke.suite import find_suite
from sitewheels.wheel.wheel import Wheel


def has_work(context: Context, wheel: Wheel) -> bool:
    suite = find_suite(context.site, wheel.name.project)
    return any(script.has_work for scripts in suite.parsed.values() for script in scripts)


def lowered_from(context: Context, original: Wheel, repaired: Repaired) -> str:
    """Return the original's sha256 if it was lowered, and keep a copy if there will be results to compare."""
    if not repaired.lowered:
        return ""
    if has_work(context, original):
        keep_unrepaired(context, original)
    return original.sha256
