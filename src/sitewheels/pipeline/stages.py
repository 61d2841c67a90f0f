"""Running one stage of one job."""

import time
from collections.abc import Callable
from dataclasses import replace

from sitewheels.pipeline.errors import reported
from sitewheels.pipeline.jobs import JobResult
from sitewheels.util.errors import SitewheelsError


def run_stage(name: str, stage: Callable[[JobResult], JobResult], result: JobResult) -> JobResult:
    """Run and time a stage, unless an earlier one failed. An error goes into the result and is not raised."""
    if result.error:
        return result
    started = time.monotonic()
    try:
        result = stage(result)
    except (SitewheelsError, OSError) as raised:
        result = replace(result, error=reported(raised))
    seconds = result.seconds.get(name, 0) + time.monotonic() - started
    return replace(result, seconds={**result.seconds, name: seconds})
