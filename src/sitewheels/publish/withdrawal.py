"""Yanking: a wheel leaves its flat folder and is marked in the index. Its bytes and record stay."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sitewheels.errors import BadInput, nearest
from sitewheels.files import sha256_of
from sitewheels.publish import selection, store
from sitewheels.publish.editing import editing
from sitewheels.publish.entries import Entry, event, listed_entries, parsed_name
from sitewheels.publish.layout import FOLDER_LEVELS, House, existing_house
from sitewheels.publish.selection import Wanted


def yank(
    root: Path, named: Sequence[str], archs: Sequence[str], reason: str, *, undo: bool, dry_run: bool
) -> list[tuple[Entry, bool]]:
    """Each wheel that was named, and whether it changed."""
    house = existing_house(root)
    chosen = _choose(house, named, archs)  # a mistake is refused before the lock is taken
    if dry_run:
        return [(entry, bool(entry.yanked) == undo) for entry in chosen]
    with editing(root) as editor:
        chosen = _choose(editor.house, named, archs)
        changed = {
            entry.path: replace(
                entry,
                yanked="" if undo else reason or "withdrawn by the site",
                history=(*entry.history, event("restored" if undo else "yanked", reason)),
            )
            for entry in chosen
            if bool(entry.yanked) == undo
        }
        for project in sorted({entry.name for entry in changed.values()}):
            own = [entry for entry in changed.values() if entry.name == project]
            editor.begin(project)
            for entry in own:
                store.amend(editor.change, editor.house, entry)
            entries = [changed.get(entry.path, entry) for entry in listed_entries(editor.house, project)]
            editor.finish(project, entries, {entry.release for entry in own})
    return [(changed.get(entry.path, entry), entry.path in changed) for entry in chosen]


def _choose(house: House, named: Sequence[str], archs: Sequence[str]) -> list[Entry]:
    chosen: dict[str, Entry] = {}
    for text in named:
        if text.endswith(".whl"):
            project, entries = str(parsed_name(Path(text).name).name), _by_file(house, Path(text))
        else:
            wanted = selection.parse_wanted(text)
            if not wanted.versions:
                cure = f"Name a version ('{text}==1.0'), every version ('{text}>=0'), or a wheel's file name."
                raise BadInput(f"{text} does not say which wheels are meant", cure=cure)
            project, entries = wanted.pattern, selection.find(house, wanted)
        if not (entries := selection.for_archs(entries, archs)):
            known = house.projects()
            hint = "" if project in known or len(known) < 2 else nearest(project, known)
            cure = hint if hint.startswith("Did") else f"`sitewheels avail {project} --all --yanked --raw` lists them."
            raise BadInput(f"no wheel in {house.root} matches {text}", cure=cure)
        chosen |= {entry.path: entry for entry in entries}
    return list(chosen.values())


def _by_file(house: House, file: Path) -> list[Entry]:
    entries = selection.find(house, Wanted(parsed_name(file.name).name))
    if file.parent.name in FOLDER_LEVELS:
        inside = [each for each in entries if file.name in each.names and file.parent.match(each.folder)]
        return sorted(inside, key=lambda each: len(each.folder))[-1:]
    if file.is_file() and house.description:
        # A wheel in dist/ may be a rebuild, published under another name than its own.
        digest = sha256_of(file)
        return [each for each in entries if each.sha256 == digest]
    return [each for each in entries if file.name in each.names]
