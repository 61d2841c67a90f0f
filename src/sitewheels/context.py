"""What every command is given, and what it gives back."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sitewheels.cache import Cache
from sitewheels.config.site import Site, load_site


@dataclass(frozen=True)
class Context:
    site: Site
    cache: Cache
    offline: bool = False


@dataclass(frozen=True)
class Outcome:
    """A command's answer: `text` for people, or `document` under `--json`."""

    text: str
    document: dict[str, Any] = field(default_factory=dict)
    status: int = 0


def open_context(site_file: Path | None = None, *, offline: bool = False) -> Context:
    site = load_site(site_file)
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sitewheels"
    root = Path(os.environ.get("SITEWHEELS_CACHE") or site.settings.cache or default)
    return Context(site, Cache(root.expanduser().resolve()), offline)
