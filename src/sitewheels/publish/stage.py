"""The publish stage: wheels whose evidence passes the gate go into the wheelhouse."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sitewheels.config.site import Site
from sitewheels.config.values import CPU_LEVELS
from sitewheels.errors import BadInput, nearest
from sitewheels.files import sha256_of
from sitewheels.publish import gate, store
from sitewheels.publish.editing import Editor, editing
from sitewheels.publish.entries import Entry, event, listed_entries
from sitewheels.publish.layout import House, open_house
from sitewheels.publish.ranking import hides_behind, more_exact, outranks, published_name
from sitewheels.record import Record, load_record, record_path, to_document


@dataclass(frozen=True)
class Candidate:
    wheel: Path
    record: Record
    entry: Entry
    metadata: bytes
    objections: list[str]


@dataclass(frozen=True)
class Decision:
    wheel: Path
    action: Literal["published", "unchanged", "refused"]
    entry: Entry
    reasons: Sequence[str] = ()  # why the gate refused it, or would have
    warnings: Sequence[str] = ()
    supersedes: Sequence[str] = ()  # earlier builds in its folder, which installers will now pass over


def publish(
    site: Site, root: Path, wheels: Sequence[Path], *, override: str = "", dry_run: bool = False
) -> list[Decision]:
    """All wheels are read first, so bad input changes nothing. Each then goes in or is refused by itself."""
    house = open_house(root)
    candidates = [_read(site, house, wheel, override) for wheel in wheels]
    if dry_run or all(each.objections and not override for each in candidates):
        known = {each.entry.name: listed_entries(house, each.entry.name) for each in candidates}
        decisions = []
        for candidate in candidates:
            decisions.append(decision := _decide(site, candidate, known[candidate.entry.name]))
            known[candidate.entry.name].extend([decision.entry] if decision.action == "published" else [])
        return decisions
    with editing(root) as editor:
        return [_publish_one(site, editor, candidate) for candidate in candidates]


def _read(site: Site, house: House, wheel: Path, override: str) -> Candidate:
    if not wheel.is_file():
        raise BadInput(f"there is no wheel {wheel}")
    record = load_record(wheel)
    if record.cpu not in CPU_LEVELS:
        what = f"{record_path(wheel)} names an unknown CPU level {record.cpu!r}"
        raise BadInput(what, cure=nearest(record.cpu, CPU_LEVELS))
    entry, metadata = store.describe(wheel, house.folder_for(site.settings.layer, record.cpu), record.sha256)
    store.check_identity(entry, metadata)
    objections = gate.objections(record, site.required_targets)
    reason = override if objections else ""
    entry = replace(
        entry, glibc=record.glibc or entry.glibc, tested=gate.passed_on(record), override=reason,
        history=(event("published", reason),),
    )  # fmt: skip
    return Candidate(wheel, record, entry, metadata, objections)


def _decide(site: Site, candidate: Candidate, entries: Sequence[Entry]) -> Decision:
    entry = candidate.entry
    for each in entries:
        if (each.sha256, each.folder) == (entry.sha256, entry.folder):
            warnings = [f"it is yanked ({each.yanked}); `sitewheels yank --undo` brings it back"] if each.yanked else []
            return Decision(candidate.wheel, "unchanged", each, warnings=warnings)
    if candidate.objections and not entry.override:
        return Decision(candidate.wheel, "refused", entry, candidate.objections)
    entry = replace(entry, filename=published_name(entry.filename, entry.folder, entries))
    rivals = [each for each in entries if each.release == entry.release and not each.yanked]
    warnings = gate.cautions(candidate.record, site.required_targets) + [
        f"some pips will prefer {worse.path} to {better.path}, which lacks a linux_* tag; yank one of them"
        for rival in rivals
        for better, worse in ((entry, rival), (rival, entry))
        if hides_behind(better, worse)
    ]
    beside = [each for each in rivals if each.folder == entry.folder]
    earlier = [each.path for each in beside if outranks(entry, each)]
    warnings += [
        f"{each.path} has a more exact Python tag and still wins where it fits; yank it if this wheel replaces it"
        for each in beside
        if more_exact(each, entry)
    ]
    return Decision(candidate.wheel, "published", entry, candidate.objections, warnings, earlier)


def _publish_one(site: Site, editor: Editor, candidate: Candidate) -> Decision:
    project = candidate.entry.name
    entries = listed_entries(editor.house, project)
    decision = _decide(site, candidate, entries)
    if decision.action != "published":
        return decision
    editor.need_folder(candidate.entry.folder)
    house, change, entries = editor.house, editor.change, listed_entries(editor.house, project)
    editor.begin(project)
    decision = _decide(site, candidate, entries)
    # The site's older tools may have put a wheel under that name. It is never replaced.
    while decision.action == "published" and os.path.lexists(house.root / decision.entry.path):
        entries.append(store.adopt(change, house, decision.entry.folder, decision.entry.filename))
        decision = _decide(site, candidate, entries)
    entry = decision.entry
    if decision.action == "published":
        if sha256_of(change.copy(candidate.wheel, house.root / entry.stored())) != entry.sha256:
            raise BadInput(f"{candidate.wheel} changed while it was being published", cure="Test it again.")
        store.enter(change, house, entry, candidate.metadata, to_document(candidate.record))
        entries.append(entry)
    settled = editor.finish(project, entries, [entry.release])
    return replace(decision, entry=next(each for each in settled if each.path == entry.path))
