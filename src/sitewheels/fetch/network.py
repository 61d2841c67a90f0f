"""Listing and downloading from the indexes that pip is configured for."""

import io
import json
import os
import re
import zipfile
import zlib
from contextlib import nullcontext
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin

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


class Listed(NamedTuple):
    """A file on an index's page."""

    filename: str
    page: str
    href: str  # joined to the page only when needed, as a page can list thousands of files
    sha256: str = ""
    requires_python: str = ""
    yanked: bool = False
    uploaded: str = ""  # a date
    size: int | None = None

    @classmethod
    def of_link(cls, link: Link) -> "Listed":
        sha256 = (link.hash_option or {}).get("sha256", [""])[0]
        uploaded = link.upload_time.date().isoformat() if link.upload_time else ""
        return cls(link.filename, "", link.normalized, sha256, link.requires_python or "", link.is_yanked, uploaded)

    @property
    def url(self) -> str:
        return urljoin(self.page, self.href).partition("#")[0]


def links_for(project: str) -> list[Listed]:
    """Return the links of pip's `find-links`, and those that its indexes have for a project."""
    links: list[Listed] = []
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


def download(url: str, path: Path, *, quiet: bool = False) -> None:
    def save(response: httpx2.Response) -> None:
        total = int(response.headers.get("Content-Length", 0))
        with path.open("wb") as file:
            for chunk in response.iter_bytes(1 << 16):
                file.write(chunk)
                if step:
                    step.update(f"{ui.size(file.tell())} of {ui.size(total)}")
                pause(0)

    with nullcontext() if quiet else ui.step(f"download {path.name}") as step:
        http.get(url, save, f"could not download {path.name}")


def size_of(url: str) -> int:
    """Ask for a file's size, and read none of it. It is 0 if the server does not say."""
    failure = f"could not reach {shown_url(url)}"
    return http.get(url, lambda response: int(response.headers.get("Content-Length", 0)), failure)


def metadata_file(url: str) -> bytes | None:
    """Return the METADATA that an index serves beside a wheel (PEP 658), or None if it serves none."""
    try:
        if url.startswith("http") and "?" not in url:
            return http.get(f"{url}.metadata", httpx2.Response.read, f"could not read {shown_url(url)}.metadata")
    except http.StatusError:
        pass
    return None


def metadata_by_ranges(url: str, size: int) -> bytes | None:
    """Read METADATA from a wheel without downloading the rest, or return None if the server cannot send parts."""
    try:
        with zipfile.ZipFile(io.BufferedReader(_RemoteFile(url, size), 1 << 18)) as archive:
            (name,) = (each for each in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", each))
            return archive.read(name)
    except (http.StatusError, zipfile.BadZipFile, zlib.error, OSError, ValueError):
        return None


class _RemoteFile(io.RawIOBase):
    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        def read(response: httpx2.Response) -> bytes:
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                raise OSError("the server sends only whole files")
            return response.read()

        if (end := min(self._position + len(buffer), self._size)) <= self._position:
            return 0
        headers = {"Range": f"bytes={self._position}-{end - 1}"}
        content = http.get(self._url, read, f"could not read {shown_url(self._url)}", headers)
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


def _json_files(page: str, files: list[dict[str, Any]]) -> list[Listed]:
    """Read the JSON form of a page (PEP 691, 700). unearth's parser leaves out the sizes."""
    return [
        Listed(
            each["filename"],
            page,
            each["url"],
            each.get("hashes", {}).get("sha256", ""),
            each.get("requires-python") or "",
            bool(each.get("yanked")),
            (each.get("upload-time") or "")[:10],
            each.get("size"),
        )
        for each in files
    ]


def _find_links(location: Link) -> list[Listed]:
    """Return the files at a location, which is a directory, a page or one file."""
    if location.is_file and location.file_path.is_dir():
        files = [Link.from_path(path) for path in sorted(location.file_path.iterdir())]
        pages = [file for file in files if file.filename.endswith((".html", ".htm"))]
        return [*map(Listed.of_link, files), *(link for page in pages for link in _page_links(page))]
    return (
        [Listed.of_link(location)] if location.is_wheel or is_archive_file(location.filename) else _page_links(location)
    )


def _page_links(page: Link) -> list[Listed]:
    """Return the links on a page. Unlike unearth's loop this raises, so that an outage is not taken for no release."""
    failure = f"could not read {shown_url(page.url)}"

    def parse(response: httpx2.Response) -> list[Listed]:
        kind = response.headers.get("Content-Type", "").lower()
        if not kind.startswith(collector.SUPPORTED_CONTENT_TYPES):
            why = f"its type is {kind or 'not given'}, so it is not a page of an index"
            raise BuildFailed(failure, why=why, hint="Check the URL: an index's usually ends in /simple.")
        response.read()
        text = response.text  # bytes that do not fit the page's encoding are replaced; file names are ASCII

        if "json" not in kind and text.rfind("<") > text.rfind(">"):
            raise http.DamagedResponse("the page ends in the middle of a tag")
        try:
            if "json" in kind:
                return _json_files(str(response.url), json.loads(text)["files"])
            content = collector.IndexPage(Link(str(response.url)), text.encode(), "utf-8", kind)
            return list(map(Listed.of_link, collector.parse_html_page(content)))
        except (ValueError, KeyError, TypeError, AttributeError, AssertionError) as error:
            raise http.DamagedResponse("the page is cut short or malformed") from error

    try:
        return http.get(page.normalized, parse, failure, {"Accept": ACCEPT})
    except http.StatusError as error:
        if error.code in (404, 410):
            return []
        raise


def _as_link(location: str) -> Link:
    return Link(location) if "://" in location else Link.from_path(os.path.abspath(os.path.expanduser(location)))
