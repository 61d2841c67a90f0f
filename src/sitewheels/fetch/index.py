"""Listing and downloading a project's published files. Offline, the cache stands in for the index."""

import json
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.tags import Tag
from packaging.utils import parse_sdist_filename
from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.platform.cpu import CpuLevel
from sitewheels.util.cache_kinds import DOWNLOADS
from sitewheels.util.errors import BadInput, BuildFailed
from sitewheels.util.files import key_of, sha256_of, write_json
from sitewheels.wheel.name import parse_name

if TYPE_CHECKING:
    from sitewheels.fetch.network import Listed

OTHER_SYSTEM = re.compile(r"-(?![^-]*manylinux)(win|macosx|musllinux|android|ios|pyodide)[^-]*\.whl$")
SMALL_BYTES = 10_000_000
ABOUT = "about.json"
BAD_DOWNLOAD_HINT = "The download may have been cut short, or a proxy may have sent its login page. Try again."


@dataclass(frozen=True)
class IndexFile:
    """A wheel or sdist that the resolver can choose: from an index, from the cache, or already on disk."""

    filename: str
    project: str
    version: Version
    tags: frozenset[Tag]  # none for an sdist
    sha256: str = ""
    requires_python: str = ""
    yanked: bool = False
    uploaded: str = ""  # a date
    cpu: CpuLevel = CpuLevel.GENERIC
    url: str = field(default="", compare=False)  # of a direct reference, without credentials
    # Exactly one of these says where it is.
    listed: "Listed | None" = field(default=None, compare=False, repr=False)
    cache_entry: str | None = field(default=None, compare=False)
    path: Path | None = None

    @classmethod
    def named(cls, filename: str, **more: Any) -> "IndexFile":
        """Take the project, version and tags from a file name. Raise BadInput unless it is a wheel's or sdist's."""
        if filename.endswith(".whl"):
            parts = filename.split("-")
            if len(parts) != 5:
                name = parse_name(filename)
                return cls(filename, name.project, name.version, name.tags, **more)
            # A page lists each version with many tags and each tag for many versions, so they are parsed apart.
            try:
                release = parse_name(f"{parts[0]}-{parts[1]}-py3-none-any.whl")
                tags = parse_name("-".join(("any", "0", *parts[2:]))).tags
            except BadInput:
                release = parse_name(filename)  # for an error that names the file
                tags = release.tags
            return cls(filename, release.project, release.version, tags, **more)
        try:
            return cls(filename, *parse_sdist_filename(filename), frozenset(), **more)
        except ValueError as error:
            raise BadInput(f"{filename} is not named like an sdist", why=str(error)) from error

    @property
    def is_wheel(self) -> bool:
        return bool(self.tags)


def list_files(context: Context, project: str) -> list[IndexFile]:
    """Return a project's files on the index, or those in the cache when offline."""
    return cached_files(context, project) if context.offline else _published_files(project)


def cached_files(context: Context, project: str) -> list[IndexFile]:
    files = []
    for name in context.cache.names(DOWNLOADS, f"{project}@*"):
        about = json.loads((context.cache.path(DOWNLOADS, name) / ABOUT).read_bytes())
        files.append(IndexFile.named(**about, cache_entry=name))
    return files


def obtain(context: Context, file: IndexFile, expected: str = "", hash_source: str = "the index") -> Path:
    """Return a file's path, downloading it into the cache if need be.

    A download is discarded unless it has the sha256 `expected`, which comes from `hash_source`, or else the index's.
    """
    if file.path:
        return file.path
    expected = expected or file.sha256

    def check(found: str) -> None:
        if expected and found != expected:
            raise wrong_hash(file.filename, "sha256", hash_source, expected, found)

    def fetch(directory: Path) -> None:
        from sitewheels.fetch import network

        assert file.listed
        is_small = file.listed.size is not None and file.listed.size < SMALL_BYTES
        network.download(file.listed.url, directory / file.filename, quiet=is_small)
        check(found := sha256_of(directory / file.filename))
        if file.is_wheel and not expected and not zipfile.is_zipfile(directory / file.filename):
            raise BuildFailed(f"the download {file.filename} does not open", hint=BAD_DOWNLOAD_HINT)
        about = {name: getattr(file, name) for name in ("filename", "requires_python", "yanked", "uploaded")}
        write_json(directory / ABOUT, {**about, "sha256": found})

    directory = context.cache.entry(DOWNLOADS, _entry_name(file, expected), fetch)
    check(json.loads((directory / ABOUT).read_bytes())["sha256"])
    return directory / file.filename


def needs_download(context: Context, file: IndexFile) -> bool:
    return file.listed is not None and not context.cache.find(DOWNLOADS, _entry_name(file, file.sha256))


def _entry_name(file: IndexFile, sha256: str) -> str:
    return file.cache_entry or f"{file.project}@{key_of(file.filename, sha256)}"


def wrong_hash(filename: str, algorithm: str, hash_source: str, expected: str, found: str) -> BuildFailed:
    return BuildFailed(
        f"{filename} does not have the {algorithm} that {hash_source} gives",
        why=f"expected {expected}\nreceived {found}",
        hint="Do not build it until you know why: the download, the mirror or the hash is wrong.",
    )


def _published_files(project: str) -> list[IndexFile]:
    from sitewheels.fetch import network  # slow to import, and an unchanged build does without

    files, foreign_releases = [], set()
    for link in network.links_for(project):
        # Most of a page is for other systems. One such wheel shows that the release exists and has compiled code.
        if OTHER_SYSTEM.search(link.filename):
            if (release := link.filename.split("-")[1]) in foreign_releases:
                continue
            foreign_releases.add(release)
        try:
            file = IndexFile.named(
                link.filename,
                sha256=link.sha256,
                requires_python=link.requires_python,
                yanked=link.yanked,
                uploaded=link.uploaded,
                listed=link,
            )
        except BadInput:  # an egg, an installer or the like
            continue
        if file.project == project and "/" not in link.filename:
            files.append(file)
    return files
