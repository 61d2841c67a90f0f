"""Listing and downloading from the indexes that pip is configured for."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from unearth import Link, PackageFinder, collector
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

from sitewheels.fetch.pip_settings import PipSettings, pip_settings
from sitewheels.util import ui
from sitewheels.util.errors import BuildFailed
from sitewheels.util.process import pause

T = TypeVar("T")
ATTEMPTS = 3
NO_NETWORK = (
    "Check pip's index and proxy (`pip config list`). On a machine with no network, run `sitewheels fetch`\n"
    "elsewhere, copy the cache here and add --offline."
)


def links_for(project: str) -> Iterator[Link]:
    for location in pip_settings().words("find-links"):
        if "://" in location or os.path.exists(location := os.path.expanduser(location)):
            yield from _links(_as_link(location))
    for index in _indexes():
        yield from _links(_as_link(f"{index.rstrip('/')}/{project}/"), is_index=True)


def download(link: Link, path: Path) -> None:
    def once() -> None:
        with _client(pip_settings()).get_stream(link.normalized) as response, path.open("wb") as file:
            response.raise_for_status()
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_bytes(1 << 16):
                file.write(chunk)
                step.update(f"{ui.size(file.tell())} of {ui.size(total)}")
                pause(0)

    with ui.step(f"download {path.name}") as step:
        _retried(once, f"could not download {path.name}")


def _links(location: Link, *, is_index: bool = False) -> list[Link]:
    if location.is_file:
        present = location.file_path.exists()
        return (
            list(collector.collect_links_from_location(_client(pip_settings()), location, expand=not is_index))
            if present
            else []
        )

    # unearth's own loop only logs a failure, and an index that is down must not look like a missing release.
    def once() -> list[Link]:
        try:
            page = collector.fetch_page(_client(pip_settings()), location)
        except collector.LinkCollectError as error:
            if "(404)" in str(error):
                return []
            raise
        return list((collector.parse_json_response if "json" in page.content_type else collector.parse_html_page)(page))

    return _retried(once, f"could not read {location.redacted}")


def _retried(action: Callable[[], T], failure: str, attempts: int = ATTEMPTS) -> T:
    try:
        return action()
    except (httpx2.HTTPError, collector.LinkCollectError) as error:
        if attempts == 1 or isinstance(error, httpx2.TimeoutException):
            raise BuildFailed(failure, why=f"{type(error).__name__}: {error}", hint=NO_NETWORK) from error
    pause(0.5)
    return _retried(action, failure, attempts - 1)


def _as_link(location: str) -> Link:
    return Link(location) if "://" in location else Link.from_path(location)


def _indexes() -> list[str]:
    settings = pip_settings()
    if settings.no_index:
        return []
    return [*(settings.words("index-url") or [PackageFinder().sources[0]["url"]]), *settings.words("extra-index-url")]


@cache
def _client(pip: PipSettings) -> Any:  # a PyPIClient, which does not type-check as unearth's own Fetcher
    settings = pip.values
    return PyPIClient(
        trusted_hosts=pip.words("trusted-host"),
        verify=pip.tls(),
        proxy=settings.get("proxy") or None,
        timeout=float(settings.get("timeout") or settings.get("default-timeout") or 15),
        auth=MultiDomainBasicAuth(prompting=False, index_urls=_indexes()),
        follow_redirects=True,
        headers={"Accept-Encoding": "identity"},  # some servers would unpack a .tar.gz on the way
    )
