"""Errors that end one job and let the others go on."""

from sitewheels.explain.matcher import explained
from sitewheels.util import ui
from sitewheels.util.errors import SitewheelsError, as_error


def reported(raised: SitewheelsError | OSError) -> SitewheelsError:
    """Add the known cause to an error, show it at once, and return it for the summary."""
    error = explained(as_error(raised))
    ui.report(error)
    return error
