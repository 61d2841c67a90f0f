"""The publish stage: wheels whose evidence passes the gate go into the wheelhouse."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sitewheels.config.site import Site
from sitewheels.util.errors import BadInput
from sitewheels.util.files import sha256_of
from sitewheels.wheel.record import to_document
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse import gate, store
from sitewheels.wheelhouse.editing import Editor, editing
from sitewheels.wheelhouse.entries import Entry, event, listed_entries
from sitewheels.wheelhouse.layout import Wheelhouse, open_wheelhouse
from sitewheels.wheelhouse.ranking import more_exact, outranks, published_name, shadowed_by


@dataclass(frozen=True)
class Candidate:
    """A wheel that was asked to be published, with the gate's verdict."""

    wheel: Wheel
    entry: Entry
    refusal_reasons: list[str]


@dataclass(frozen=True)
class Decision:
    """What `publish` did, or would do, with one wheel."""

    wheel: Path
    action: Literal["published", "unchanged", "refused"]
    entry: Entry
    reasons: Sequence[str] = ()  # why the gate refused it, or would have
    warnings: Sequence[str] = ()
    supersedes: Sequence[str] = ()  # earlier builds in its directory, which installers will now pass over


def publish(
    site: Site, root: Path, wheels: Sequence[Path], *, override: str = "", dry_run: bool = False
) -> list[Decision]:
    """Publish each wheel that passes the gate. All are read first, so that bad input changes nothing."""
    wheelhouse = open_wheelhouse(root)
    candidates = [_read(site, wheelhouse, wheel, override) for wheel in wheels]
    if dry_run or all(each.refusal_reasons and not override for each in candidates):
        known = {each.entry.name: listed_entries(wheelhouse, each.entry.name) for each in candidates}
        decisions = []
        for candidate in candidates:
            decision = _decide(site, candidate, known[candidate.entry.name])
            decisions.append(decision)
            if decision.action == "published":
                known[candidate.entry.name].append(decision.entry)
        return decisions
    with editing(root) as editor:
        return [_publish_one(site, editor, candidate) for candidate in candidates]


def _read(site: Site, wheelhouse: Wheelhouse, path: Path, override: str) -> Candidate:
    if not path.is_file():
        raise BadInput(f"there is no wheel {path}")
    wheel = Wheel.open(path)
    if not wheel.metadata.agrees_with(wheel.name):
        why = f"its METADATA says {wheel.metadata.name} {wheel.metadata.version}, so pip and uv would reject it"
        raise BadInput(f"{wheel} is misnamed", why=why, hint="Give it its own name back, or build it again.")
    record = wheel.record
    entry = store.describe(wheel, wheelhouse.directory_for(site.settings.layer, wheel.cpu))
    reasons = gate.refusal_reasons(record, site.required_targets)
    override = override if reasons else ""
    entry = replace(
        entry,
        glibc=str(record.glibc or entry.glibc),
        tested=gate.passed_on(record),
        override=override,
        history=(event("published", override),),
    )
    return Candidate(wheel, entry, reasons)


def _decide(site: Site, candidate: Candidate, entries: Sequence[Entry]) -> Decision:
    entry = candidate.entry
    for each in entries:
        if (each.sha256, each.directory) == (entry.sha256, entry.directory):
            warnings = [f"it is yanked ({each.yanked}); `sitewheels yank --undo` brings it back"] if each.yanked else []
            return Decision(candidate.wheel.path, "unchanged", each, warnings=warnings)
    if candidate.refusal_reasons and not entry.override:
        return Decision(candidate.wheel.path, "refused", entry, candidate.refusal_reasons)
    entry = replace(entry, filename=published_name(entry.filename, entry.directory, entries))
    rivals = [each for each in entries if each.release == entry.release and not each.yanked]
    warnings = gate.warnings_for(candidate.wheel.record, site.required_targets) + [
        f"some pips will prefer {worse.path} to {better.path}, which lacks a linux_* tag; yank one of them"
        for rival in rivals
        for better, worse in ((entry, rival), (rival, entry))
        if shadowed_by(better, worse)
    ]
    same_directory = [each for each in rivals if each.directory == entry.directory]
    earlier = [each.path for each in same_directory if outranks(entry, each)]
    warnings += [
        f"{each.path} has a more exact Python tag and still wins where it fits; yank it if this wheel replaces it"
        for each in same_directory
        if more_exact(each, entry)
    ]
    return Decision(candidate.wheel.path, "published", entry, candidate.refusal_reasons, warnings, earlier)


def _publish_one(site: Site, editor: Editor, candidate: Candidate) -> Decision:
    project = candidate.entry.name
    entries = listed_entries(editor.wheelhouse, project)
    decision = _decide(site, candidate, entries)
    if decision.action != "published":
        return decision
    editor.ensure_directory(candidate.entry.directory)
    wheelhouse, change, entries = editor.wheelhouse, editor.change, listed_entries(editor.wheelhouse, project)
    editor.begin(project)
    decision = _decide(site, candidate, entries)
    # The site's older tools may have put a wheel under that name. It is never replaced.
    while decision.action == "published" and os.path.lexists(wheelhouse.root / decision.entry.path):
        entries.append(store.adopt(change, wheelhouse, decision.entry.directory, decision.entry.filename))
        decision = _decide(site, candidate, entries)
    entry = decision.entry
    if decision.action == "published":
        if sha256_of(change.copy(candidate.wheel.path, wheelhouse.root / entry.stored())) != entry.sha256:
            raise BadInput(f"{candidate.wheel.path} changed while it was being published", hint="Test it again.")
        store.write_record(
            change, wheelhouse, entry, candidate.wheel.metadata.content, to_document(candidate.wheel.record)
        )
        entries.append(entry)
    indexed = editor.finish(project, entries, [entry.release])
    return replace(decision, entry=next(each for each in indexed if each.path == entry.path))
