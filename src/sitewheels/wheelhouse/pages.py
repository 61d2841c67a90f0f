"""The static index (PEP 503, 592, 658 and 714) and the catalogue's data. Every link is relative."""

import json
from collections.abc import Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sitewheels.wheelhouse.change import Change
from sitewheels.wheelhouse.entries import Entry, list_file
from sitewheels.wheelhouse.layout import View, Wheelhouse, listing

HEAD = (
    '<!DOCTYPE html>\n<meta charset="utf-8">\n<meta name="pypi:repository-version" content="1.0">\n<title>{}</title>\n'
)
INDEX_HEAD = HEAD.format("Simple index")
NAMES_HEAD = "// One line for each project.\n"
NAMES = "catalogue/names.js"
STATUS = "catalogue/status.js"
ASSETS = ("index.html", "catalogue/catalogue.css", "catalogue/catalogue.js")


def write_project(change: Change, wheelhouse: Wheelhouse, project: str, entries: Sequence[Entry]) -> None:
    """Write a project's page in each view's index, and its data for the catalogue."""
    live = {(each.directory, each.release) for each in entries if not each.yanked}
    for view in wheelhouse.views:
        directories = {directory for directory in {each.directory for each in entries} if view.includes(directory)}
        served = {release for directory, release in live if directory in directories}
        up = "../" * (view.index.count("/") + 2)
        # Given `==`, uv takes a yanked rebuild over the good build of that version, so the yanked one is left out.
        shown = [
            each for each in entries if each.directory in directories and not (each.yanked and each.release in served)
        ]
        # No page rather than an empty one: uv looks no further than the first index that has the name.
        page = wheelhouse.root / view.index / project / "index.html"
        if links := "".join(_link(each, name, up) for each in shown for name in each.names):
            change.write(page, HEAD.format(project) + links)
        else:
            change.remove(page)
    data = _script("project", project, [each.to_document() for each in entries])
    change.write(wheelhouse.root / "catalogue" / "projects" / f"{project}.js", data)


def remove_project(change: Change, wheelhouse: Wheelhouse, project: str) -> None:
    for view in wheelhouse.views:
        change.remove(wheelhouse.root / view.index / project / "index.html")
    change.remove(wheelhouse.root / "catalogue" / "projects" / f"{project}.js")
    change.remove(list_file(wheelhouse, project))


def write_evidence(change: Change, wheelhouse: Wheelhouse, entry: Entry, record: dict[str, Any]) -> None:
    if not entry.adopted or record.get("results"):
        evidence = {key: value for key, value in record.items() if key != "publication"}
        change.write(wheelhouse.root / f"{entry.stored()}.js", _script("evidence", entry.path, evidence))


def add_to_lists(change: Change, wheelhouse: Wheelhouse, project: str, entries: Sequence[Entry]) -> None:
    directories = {each.directory for each in entries}
    for view in wheelhouse.views:
        if any(map(view.includes, directories)):
            change.append_once(_root_page(wheelhouse, view), INDEX_HEAD, _project_link(project))
    change.append_once(wheelhouse.root / NAMES, NAMES_HEAD, _script("listed", project))


def write_lists(change: Change, wheelhouse: Wheelhouse) -> None:
    """Write the lists of all projects from the pages that exist. A list that is already complete keeps its order."""

    def write(path: Path, head: str, lines: list[str]) -> None:
        text = head + "".join(lines)
        if sorted((change.read(path) or b"").splitlines()) != sorted(text.encode().splitlines()):
            change.write(path, text)

    for view in wheelhouse.views:
        directory = wheelhouse.root / view.index
        projects = [name for name in listing(directory) if (directory / name / "index.html").exists()]
        write(_root_page(wheelhouse, view), INDEX_HEAD, [_project_link(name) for name in projects])
    write(wheelhouse.root / NAMES, NAMES_HEAD, [_script("listed", name) for name in wheelhouse.projects()])


def write_catalogue(change: Change, wheelhouse: Wheelhouse, location: Path, bundles: Sequence[str]) -> None:
    for path in ASSETS:
        change.write(wheelhouse.root / path, _asset(path))
    views = [
        {"name": view.name, "index": view.index, "find_links": wheelhouse.find_links(view)} for view in wheelhouse.views
    ]
    script = _script("views", views, str(location)) + (_script("bundles", bundles) if bundles else "")
    if change.exists(wheelhouse.root / STATUS):
        script += _script("hasStatus")
    change.write(wheelhouse.root / "catalogue" / "views.js", script)


def status_script(rows: Sequence[Sequence[str]]) -> str:
    """Return the catalogue's data for what `sync` left undone or found outdated."""
    return _script("status", rows)


@cache
def _asset(path: str) -> bytes:
    return (Path(__file__).parent / "catalogue" / Path(path).name).read_bytes()


def _root_page(wheelhouse: Wheelhouse, view: View) -> Path:
    return wheelhouse.root / view.index / "index.html"


def _project_link(project: str) -> str:
    return f'<a href="{quote(project)}/">{escape(project)}</a><br>\n'


def _link(entry: Entry, name: str, up: str) -> str:
    # Not also under its older name, data-dist-info-metadata: given that, pip 22.3 to 23.1 compare the project's name
    # without normalising it, and refuse huggingface_hub and PyYAML.
    attributes = f'data-core-metadata="sha256={entry.metadata_sha256}"'
    if entry.requires_python:
        attributes += f' data-requires-python="{escape(entry.requires_python)}"'
    if entry.yanked:
        attributes += f' data-yanked="{escape(entry.yanked)}"'
    return f'<a href="{up}{quote(entry.stored(name))}#sha256={entry.sha256}" {attributes}>{escape(name)}</a><br>\n'


def _script(function: str, *arguments: object) -> str:
    """Wrap data in a JavaScript call, because a page that was opened from file:// may not fetch JSON."""
    return f"catalogue.{function}({json.dumps(arguments, separators=(',', ':'))[1:-1]});\n"
