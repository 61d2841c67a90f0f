"""A project's published files: from the index, or offline from those in the cache."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from sitewheels.cache import COMPLETE
from sitewheels.context import Context
from sitewheels.errors import BuildFailed
from sitewheels.files import key_of, sha256_of, write_json

ABOUT = "about.json"


@dataclass(frozen=True)
class IndexFile:
    filename: str
    project: str
    version: Version
    tags: frozenset[Tag]  # none for an sdist
    sha256: str = ""
    requires_python: str = ""
    yanked: bool = False
    uploaded: str = ""  # a date
    download: Callable[[Path], None] | None = field(default=None, compare=False)  # None when it is in the cache
    cached: Path | None = field(default=None, compare=False)

    def suits_python(self, python: str) -> bool:
        try:
            return SpecifierSet(self.requires_python).contains(f"{python.removesuffix('t')}.99")
        except InvalidSpecifier:
            return True


def list_files(context: Context, project: str) -> list[IndexFile]:
    return cached_files(context, project) if context.offline else _published_files(project)


def cached_files(context: Context, project: str) -> list[IndexFile]:
    files = []
    for marker in sorted((context.cache.root / "downloads").glob(f"{project}@*/{COMPLETE}")):
        about = json.loads(marker.with_name(ABOUT).read_bytes())
        files.append(IndexFile(**about, **_parse(about["filename"]), cached=marker.with_name(about["filename"])))
    return files


def obtain(context: Context, file: IndexFile, expected: str = "", whose: str = "the index") -> Path:
    """The file in the cache. Bytes that differ from `expected`, or else from the index's hash, are never kept."""
    expected = expected or file.sha256

    def check(found: str) -> None:
        if expected and found != expected:
            raise BuildFailed(
                f"{file.filename} does not have the sha256 that {whose} gives",
                why=f"expected {expected}\nreceived {found}",
                cure="Do not build it until you know why: the download, the mirror or the hash is wrong.",
            )

    def fetch(folder: Path) -> None:
        assert file.download
        file.download(folder / file.filename)
        check(found := sha256_of(folder / file.filename))
        about = {name: getattr(file, name) for name in ("filename", "requires_python", "yanked", "uploaded")}
        write_json(folder / ABOUT, {**about, "sha256": found})

    name = file.cached.parent.name if file.cached else f"{file.project}@{key_of(file.filename, expected)}"
    folder = context.cache.entry("downloads", name, fetch)
    check(json.loads((folder / ABOUT).read_bytes())["sha256"])
    return folder / file.filename


def _published_files(project: str) -> list[IndexFile]:
    from sitewheels.fetch import network  # slow to import, and an unchanged build does without

    files = []
    for link in network.links_for(project):
        try:
            parsed = _parse(link.filename)
        except ValueError:
            continue
        if parsed["project"] == project and Path(link.filename).name == link.filename:
            files.append(
                IndexFile(
                    link.filename,
                    **parsed,
                    sha256=(link.hash_option or {}).get("sha256", [""])[0],
                    requires_python=link.requires_python or "",
                    yanked=link.is_yanked,
                    uploaded=link.upload_time.date().isoformat() if link.upload_time else "",
                    download=partial(network.download, link),
                )
            )
    return files


def _parse(filename: str) -> dict[str, Any]:
    if filename.endswith(".whl"):
        project, version, _, tags = parse_wheel_filename(filename)
        return {"project": project, "version": version, "tags": tags}
    project, version = parse_sdist_filename(filename)
    return {"project": project, "version": version, "tags": frozenset()}
