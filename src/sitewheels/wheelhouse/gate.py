"""The gate: whether a wheel's test results allow it to be published."""

from collections.abc import Sequence

from sitewheels.wheel.record import Record, Result


def refusal_reasons(record: Record, required: Sequence[str]) -> list[str]:
    """Return why a wheel may not be published, given the targets on which it must pass. Empty if it may."""
    if not record.results:
        return ["these exact bytes have not been tested (there is no result, or the wheel has changed since)"]
    found = []
    for target in required:
        results = [result for result in record.results if result.target == target]
        if not results:
            found.append(f"it has not been tested on {target}")
        found += [_describe(result) for result in results if result.status in ("failed", "not-run")]
    if not found and not passed_on(record):
        found = ["it has passed on no target", *map(_describe, record.results)]
    return found


def warnings_for(record: Record, required: Sequence[str]) -> list[str]:
    """Describe the results that do not stop a wheel, but that its publisher should know of."""
    return [
        _describe(result) + ("" if result.target in required else "; that target is not required")
        for result in record.results
        if result.status == ("unfit" if result.target in required else "failed")
    ]


def passed_on(record: Record) -> tuple[str, ...]:
    """Return the targets on which a wheel passed and did not also fail."""
    failed = {result.target for result in record.results if result.status == "failed"}
    passed = (result.target for result in record.results if result.status == "passed")
    return tuple(dict.fromkeys(target for target in passed if target not in failed))


def _describe(result: Result) -> str:
    verb = {"failed": "it failed", "not-run": "its test could not run", "unfit": "it cannot be installed"}
    failed = next((f"{check.name}: {check.detail}" for check in result.checks if check.status == "failed"), "")
    detail = (result.detail or failed).strip().partition("\n")[0]
    where = f"{verb.get(result.status, 'it passed')} on {result.target} with Python {result.python}"
    return f"{where}: {detail}" if detail else where
