"""The static index (PEP 503, 592, 658 and 714) and the catalogue's data. Every link is relative."""

import json
from collections.abc import Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sitewheels.publish.change import Change
from sitewheels.publish.entries import Entry, list_file
from sitewheels.publish.layout import House, View, listing

HEAD = (
    '<!DOCTYPE html>\n<meta charset="utf-8">\n<meta name="pypi:repository-version" content="1.0">\n<title>{}</title>\n'
)
INDEX_HEAD = HEAD.format("Simple index")
NAMES_HEAD = "// One line for each project.\n"
NAMES = "catalogue/names.js"
ASSETS = ("index.html", "catalogue/catalogue.css", "catalogue/catalogue.js")


def write_project(change: Change, house: House, project: str, entries: Sequence[Entry]) -> None:
    live = {(each.folder, each.release) for each in entries if not each.yanked}
    for view in house.views:
        folders = {folder for folder in {each.folder for each in entries} if view.sees(folder)}
        served = {release for folder, release in live if folder in folders}
        up = "../" * (view.index.count("/") + 2)
        # Given `==`, uv takes a yanked rebuild over the good build of that version, so such a one is left out.
        shown = [each for each in entries if each.folder in folders and not (each.yanked and each.release in served)]
        # No page rather than an empty one: uv looks no further than the first index that has the name.
        page = house.root / view.index / project / "index.html"
        if links := "".join(_link(each, name, up) for each in shown for name in each.names):
            change.write(page, HEAD.format(project) + links)
        else:
            change.remove(page)
    data = _script("project", project, [vars(each) for each in entries])
    change.write(house.root / "catalogue" / "projects" / f"{project}.js", data)


def remove_project(change: Change, house: House, project: str) -> None:
    for view in house.views:
        change.remove(house.root / view.index / project / "index.html")
    change.remove(house.root / "catalogue" / "projects" / f"{project}.js")
    change.remove(list_file(house, project))


def write_evidence(change: Change, house: House, entry: Entry, record: dict[str, Any]) -> None:
    if not entry.adopted:
        evidence = {key: value for key, value in record.items() if key != "publication"}
        change.write(house.root / f"{entry.stored()}.js", _script("evidence", entry.path, evidence))


def add_to_lists(change: Change, house: House, project: str, entries: Sequence[Entry]) -> None:
    folders = {each.folder for each in entries}
    for view in house.views:
        if any(map(view.sees, folders)):
            change.append_once(_root_page(house, view), INDEX_HEAD, _project_link(project))
    change.append_once(house.root / NAMES, NAMES_HEAD, _script("listed", project))


def write_lists(change: Change, house: House) -> None:
    """The lists of all projects, from the pages that exist. One that lacks nothing keeps its order."""

    def write(path: Path, head: str, lines: list[str]) -> None:
        text = head + "".join(lines)
        if sorted((change.read(path) or b"").splitlines()) != sorted(text.encode().splitlines()):
            change.write(path, text)

    for view in house.views:
        folder = house.root / view.index
        projects = [name for name in listing(folder) if (folder / name / "index.html").exists()]
        write(_root_page(house, view), INDEX_HEAD, [_project_link(name) for name in projects])
    write(house.root / NAMES, NAMES_HEAD, [_script("listed", name) for name in house.projects()])


def write_catalogue(change: Change, house: House, location: Path) -> None:
    for path in ASSETS:
        change.write(house.root / path, _asset(path))
    views = [{"name": view.name, "index": view.index, "find_links": house.find_links(view)} for view in house.views]
    change.write(house.root / "catalogue" / "views.js", _script("views", views, str(location)))


@cache
def _asset(path: str) -> bytes:
    return (Path(__file__).parent / "catalogue" / Path(path).name).read_bytes()


def _root_page(house: House, view: View) -> Path:
    return house.root / view.index / "index.html"


def _project_link(project: str) -> str:
    return f'<a href="{quote(project)}/">{escape(project)}</a><br>\n'


def _link(entry: Entry, name: str, up: str) -> str:
    metadata = f"sha256={entry.metadata_sha256}"
    attributes = f'data-core-metadata="{metadata}" data-dist-info-metadata="{metadata}"'
    if entry.requires_python:
        attributes += f' data-requires-python="{escape(entry.requires_python)}"'
    if entry.yanked:
        attributes += f' data-yanked="{escape(entry.yanked)}"'
    return f'<a href="{up}{quote(entry.stored(name))}#sha256={entry.sha256}" {attributes}>{escape(name)}</a><br>\n'


def _script(function: str, *arguments: object) -> str:
    """Data as a script, since a page opened from file:// may not fetch."""
    return f"catalogue.{function}({json.dumps(arguments, separators=(',', ':'))[1:-1]});\n"
