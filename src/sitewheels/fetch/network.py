"""Listing and downloading from the indexes that pip is configured for."""

import os
from pathlib import Path

import httpx2
from unearth import Link, collector
from unearth.utils import is_archive_file

from sitewheels.config.locations import shown_url
from sitewheels.fetch import http
from sitewheels.fetch.pip_settings import checked_url, pip_settings
from sitewheels.util import ui
from sitewheels.util.errors import BuildFailed
from sitewheels.util.process import pause

ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.1, text/html; q=0.01"


def links_for(project: str) -> list[Link]:
    """Return the links of pip's `find-links`, and those that its indexes have for a project."""
    links: list[Link] = []
    for location in pip_settings().words("find-links"):
        if "://" in location or os.path.exists(location := os.path.expanduser(location)):
            links += _find_links(_as_link(checked_url(location, "pip's find-links")))
    indexes = http.index_urls()
    forbidden = []
    for index in indexes:
        page = _as_link(f"{index.rstrip('/')}/{project}/")
        try:
            links += _page_links(Link.from_path(page.file_path / "index.html") if page.is_file else page)
        except http.StatusError as error:
            if error.code != 403:
                raise
            forbidden.append(error)
    # An index on object storage answers 403 for each project that it lacks, and pip then uses the others.
    for refusal in forbidden:
        if not links or len(forbidden) == len(indexes):
            raise refusal
        ui.note(f"{refusal.what} ({refusal.why}), so the other indexes are used")
    return links


def download(url: str, path: Path) -> None:
    def save(response: httpx2.Response) -> None:
        total = int(response.headers.get("Content-Length", 0))
        with path.open("wb") as file:
            for chunk in response.iter_bytes(1 << 16):
                file.write(chunk)
                step.update(f"{ui.size(file.tell())} of {ui.size(total)}")
                pause(0)

    with ui.step(f"download {path.name}") as step:
        http.get(url, save, f"could not download {path.name}")


def _find_links(location: Link) -> list[Link]:
    """Return the files at a location, which is a directory, a page or one file."""
    if location.is_file and location.file_path.is_dir():
        files = [Link.from_path(path) for path in sorted(location.file_path.iterdir())]
        pages = [file for file in files if file.filename.endswith((".html", ".htm"))]
        return [*files, *(link for page in pages for link in _page_links(page))]
    return [location] if location.is_wheel or is_archive_file(location.filename) else _page_links(location)


def _page_links(page: Link) -> list[Link]:
    """Return the links on a page. Unlike unearth's loop this raises, so that an outage is not taken for no release."""
    failure = f"could not read {shown_url(page.url)}"

    def parse(response: httpx2.Response) -> list[Link]:
        kind = response.headers.get("Content-Type", "").lower()
        if not kind.startswith(collector.SUPPORTED_CONTENT_TYPES):
            why = f"its type is {kind or 'not given'}, so it is not a page of an index"
            raise BuildFailed(failure, why=why, hint="Check the URL: an index's usually ends in /simple.")
        response.read()
        text = response.text  # bytes that do not fit the page's encoding are replaced; file names are ASCII
        content = collector.IndexPage(Link(str(response.url)), text.encode(), "utf-8", kind)
        if "json" not in kind and text.rfind("<") > text.rfind(">"):
            raise http.DamagedResponse("the page ends in the middle of a tag")
        try:
            return list(
                collector.parse_json_response(content) if "json" in kind else collector.parse_html_page(content)
            )
        except (ValueError, TypeError, AttributeError, AssertionError) as error:
            raise http.DamagedResponse("the page is cut short or malformed") from error

    try:
        return http.get(page.normalized, parse, failure, {"Accept": ACCEPT})
    except http.StatusError as error:
        if error.code in (404, 410):
            return []
        raise


def _as_link(location: str) -> Link:
    return Link(location) if "://" in location else Link.from_path(os.path.abspath(os.path.expanduser(location)))
