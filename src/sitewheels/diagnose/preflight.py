"""The cheap part of `doctor`, which `build` runs first."""

import os

from sitewheels.context import Context
from sitewheels.errors import Unusable


def preflight(context: Context) -> None:
    root = context.cache.root
    root.mkdir(parents=True, exist_ok=True)
    if os.statvfs(root).f_flag & os.ST_NOEXEC:
        raise Unusable(f"programs cannot run in {root} (noexec)", cure="Set SITEWHEELS_CACHE to another folder.")
