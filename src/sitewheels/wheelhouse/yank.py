"""Yanking: a wheel leaves its flat directory and is marked in the index. Its bytes and record stay."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sitewheels.util.errors import BadInput, closest
from sitewheels.util.files import sha256_of
from sitewheels.wheel.name import parse_name
from sitewheels.wheelhouse import selection, store
from sitewheels.wheelhouse.editing import editing
from sitewheels.wheelhouse.entries import Entry, event, listed_entries
from sitewheels.wheelhouse.layout import DIRECTORY_LEVELS, Wheelhouse, existing_wheelhouse
from sitewheels.wheelhouse.selection import Selector


def yank(
    root: Path, named: Sequence[str], archs: Sequence[str], reason: str, *, undo: bool, dry_run: bool
) -> list[tuple[Entry, bool]]:
    """Yank wheels, or restore them with `undo`. Return each matching wheel, and whether it changed."""
    wheelhouse = existing_wheelhouse(root)
    chosen = choose_wheels(wheelhouse, named, archs)  # a mistake is refused before the lock is taken
    if dry_run:
        return [(entry, bool(entry.yanked) == undo) for entry in chosen]
    with editing(root) as editor:
        chosen = choose_wheels(editor.wheelhouse, named, archs)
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
                store.amend(editor.change, editor.wheelhouse, entry)
            entries = [changed.get(entry.path, entry) for entry in listed_entries(editor.wheelhouse, project)]
            editor.finish(project, entries, {entry.release for entry in own})
    return [(changed.get(entry.path, entry), entry.path in changed) for entry in chosen]


def choose_wheels(wheelhouse: Wheelhouse, named: Sequence[str], archs: Sequence[str]) -> list[Entry]:
    """Return the wheels that file names, or requirements with versions, stand for. Each must match one at least."""
    chosen: dict[str, Entry] = {}
    for text in named:
        if text.endswith(".whl"):
            project, entries = str(parse_name(Path(text).name).project), _by_file(wheelhouse, Path(text))
        else:
            selector = selection.parse_selector(text)
            if not selector.versions:
                hint = f"Name a version ('{text}==1.0'), every version ('{text}>=0'), or a wheel's file name."
                raise BadInput(f"{text} does not say which wheels are meant", hint=hint)
            project, entries = selector.pattern, selection.find(wheelhouse, selector)
        if not (entries := selection.for_archs(entries, archs)):
            known = wheelhouse.projects()
            hint = f"`sitewheels avail {project} --all --yanked --raw` lists them."
            if project not in known and len(known) > 1 and (close := closest(project, known)):
                hint = f"Did you mean {close!r}?"
            raise BadInput(f"no wheel in {wheelhouse.root} matches {text}", hint=hint)
        chosen |= {entry.path: entry for entry in entries}
    return list(chosen.values())


def _by_file(wheelhouse: Wheelhouse, file: Path) -> list[Entry]:
    entries = selection.find(wheelhouse, Selector(parse_name(file.name).project))
    if file.parent.name in DIRECTORY_LEVELS:
        inside = [each for each in entries if file.name in each.names and file.parent.match(each.directory)]
        return sorted(inside, key=lambda each: len(each.directory))[-1:]
    if file.is_file() and wheelhouse.description:
        # A wheel in dist/ may be a rebuild, published under another name than its own.
        digest = sha256_of(file)
        return [each for each in entries if each.sha256 == digest]
    return [each for each in entries if file.name in each.names]
