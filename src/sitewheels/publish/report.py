"""What `publish` tells its user."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from packaging.utils import canonicalize_name

from sitewheels.publish.entries import Entry, list_file, requires
from sitewheels.publish.layout import GENERIC, House, View, layer_of, level_of
from sitewheels.publish.ranking import manylinux_only
from sitewheels.publish.settings import MODULE, install_commands
from sitewheels.publish.stage import Decision


def document(house: House, decisions: Sequence[Decision], dry_run: bool) -> dict[str, Any]:
    wheels = [
        {
            "wheel": each.wheel, "action": each.action, "sha256": each.entry.sha256,
            "path": None if each.action == "refused" else each.entry.path, "aliases": each.entry.aliases,
            "override": each.entry.override, "reasons": each.reasons, "warnings": each.warnings,
            "supersedes": each.supersedes,
        }
        for each in decisions
    ]  # fmt: skip
    install = {} if dry_run else {view.name: lines for view, lines in _commands(house, decisions).items()}
    return {"wheelhouse": house.root, "dry_run": dry_run, "wheels": wheels, "install": install}


def render(house: House, decisions: Sequence[Decision], dry_run: bool) -> str:
    went_in = "would publish" if dry_run else "published"
    lines = [line for each in decisions for line in _lines(each, went_in)]
    actions = [each.action for each in decisions]
    counts = [("to publish" if dry_run else "published", "published"), ("already there", "unchanged"), ("refused",) * 2]
    lines += [
        "",
        f"{house.root}: " + ", ".join(f"{actions.count(key)} {word}" for word, key in counts if key in actions),
    ]
    if refused := [str(each.wheel) for each in decisions if each.action == "refused"]:
        lines.append(f"To test again: {shlex.join(['sitewheels', 'smoke', *refused])}")
        lines.append("To publish regardless, add --override REASON; the reason is recorded.")
    commands = {} if dry_run else _commands(house, decisions)
    if commands:
        lines.append(f"Catalogue: {(house.root / 'index.html').as_uri()}")
    for view, (by_links, by_index) in commands.items():
        nodes = "" if view.name == GENERIC else f" on {view.name} nodes"
        module = f"module use {shlex.quote(str(house.root / 'modulefiles'))} && module load {MODULE}/{view.name}"
        lines += ["", f"Users{nodes} can set pip and uv up with", f"  {module}"]
        lines += ["or install with either of (`uv pip install` takes the same flags)", f"  {by_links}", f"  {by_index}"]
    if commands and (absent := _absent_dependencies(house, decisions)):
        lines += ["", f"The wheelhouse has no {', '.join(absent)}, so those commands need --no-deps for now."]
        lines.append("`sitewheels build --with-deps` adds dependencies.")
    return "\n".join(lines)


def _lines(decision: Decision, went_in: str) -> list[str]:
    entry = decision.entry
    if decision.action == "refused":
        return [f"refused {decision.wheel}", *(f"  {reason}" for reason in decision.reasons)]
    if decision.action == "unchanged":
        return [f"already there {entry.path}", *(f"  warning: {each}" for each in decision.warnings)]
    notes = [f"passed on {', '.join(entry.tested)}"] if entry.tested else []
    notes += [f"overridden ({entry.override}): {reason}" for reason in decision.reasons]
    notes += [f"a rebuild, which installers will prefer to {path}" for path in decision.supersedes[-1:]]
    notes += [f"also named {alias}, so that installers prefer it" for alias in entry.aliases]
    notes += [f"warning: {each}" for each in decision.warnings]
    if manylinux_only(entry) and entry.release.local:
        notes.append("note: it has no linux_* tag, so a pip that refuses manylinux wheels will not see it")
    return [f"{went_in} {entry.path}", *(f"  {note}" for note in notes)]


def _absent_dependencies(house: House, decisions: Sequence[Decision]) -> list[str]:
    """By name alone, and only those that every user needs: `verify` follows versions and markers."""
    wanted = (text for each in decisions if each.action != "refused" for text in requires(house, each.entry))
    names = {canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in wanted if ";" not in text}
    return sorted(name for name in names if name and not list_file(house, name).exists())


def _commands(house: House, decisions: Sequence[Decision]) -> dict[View, list[str]]:
    entries = [each.entry for each in decisions if each.action != "refused" and not each.entry.yanked]
    # Users ask for what the site built; its dependencies follow.
    wanted = [each for each in entries if each.release.local] or entries
    views: dict[View, dict[str, Entry]] = {}
    for entry in sorted(wanted, key=lambda each: (each.folder, each.release)):
        views.setdefault(View(layer_of(entry.folder), level_of(entry.folder)), {})[entry.name] = entry
    return {
        view: install_commands(house, view, [f"{name}=={each.release.public}" for name, each in newest.items()])
        for view, newest in views.items()
    }
