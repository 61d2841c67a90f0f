"""Smoke-testing a wheel, and keeping the results in its record."""

import os
from collections.abc import Sequence

from sitewheels.config.context import Context
from sitewheels.platform.python import PythonVersion
from sitewheels.smoke.run import SmokeOptions
from sitewheels.smoke.stage import smoke_wheel
from sitewheels.util import ui
from sitewheels.wheel.record import Result, add_results
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse.lookup import published_record


def smoke_and_record(
    context: Context,
    wheel: Wheel,
    targets: Sequence[str],
    pythons: Sequence[PythonVersion] = (),
    options: SmokeOptions | None = None,
    *,
    reuse: bool = False,
) -> list[Result]:
    """Test a wheel as `smoke_wheel` does, and add the results to its record."""
    published = published_record(wheel)
    if published:
        wheel.record = published
    results = smoke_wheel(context, wheel, targets, pythons=pythons, reuse=reuse, options=options)
    if published:
        ui.note(f"{wheel} is in a wheelhouse, so these results are not recorded")
    elif any(result not in wheel.record.results for result in results):
        _record(context, wheel, results)
    return results


def _record(context: Context, wheel: Wheel, results: Sequence[Result]) -> None:
    directory = wheel.path.parent
    if not os.access(directory, os.W_OK):
        ui.warn(f"{directory} is read-only, so these results are not recorded; to publish, smoke a copy")
        return
    single_python = {result.target for result in results if not context.site.targets[result.target].chooses_python}
    wheel.record = add_results(wheel.path, wheel.sha256, results, single_python=single_python)
