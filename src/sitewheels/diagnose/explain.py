"""From a log to its root cause and the cure."""

from sitewheels.errors import SitewheelsError


def explained(error: SitewheelsError) -> SitewheelsError:
    if "not found (required by" in error.why and not error.cure:
        error.cure = "It was linked against a newer glibc than it runs on. Build with `--stack portable`."
    return error
