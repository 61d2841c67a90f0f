"""The checks of `verify` that need only the tree. They take no lock and write nothing."""

import os
import shlex
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sitewheels.files import sha256_of
from sitewheels.publish import pages, store
from sitewheels.publish.change import Change
from sitewheels.publish.editing import PENDING
from sitewheels.publish.entries import Entry, record_files, recorded_entry
from sitewheels.publish.layout import Damaged, House
from sitewheels.publish.rebuild import restore

REBUILD = "`sitewheels verify --rebuild`"
Status = Literal["passed", "warning", "skipped", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    cure: str = ""


def audit_project(house: House, project: str, paths: Sequence[str]) -> tuple[list[Entry], list[Finding]]:
    """Its entries as the records have them, and what is wrong. `paths` are its wheels in the flat folders."""
    entries, findings = [], []
    for file in record_files(house, project):
        try:
            entries.append(recorded_entry(file))
        except Damaged as error:
            findings.append(Finding("index", "failed", error.what, error.cure))
    for entry in entries:
        findings += _hashes(house, entry)
    known = {entry.offered(name) for entry in entries for name in entry.names}
    cure = f"Publish it properly, or let {REBUILD} adopt it untested."
    findings += [Finding("index", "failed", f"{path} has no record", cure) for path in paths if path not in known]
    trial = Change(house.root, None)
    if entries := [entry for entry in entries if restore(trial, house, entry, [])]:
        store.settle(trial, house, project, entries, {entry.release for entry in entries})
    else:
        pages.remove_project(trial, house, project)
    return entries, [*findings, *_stale(house, trial)]


def audit_shared(house: House, others: Sequence[str]) -> Iterator[Finding]:
    trial = Change(house.root, None)
    pages.write_lists(trial, house)
    store.write_shared(trial, house, house.location)
    yield from _stale(house, trial)
    if (house.root / PENDING).exists():
        cure = f"If no publisher is at work, the next one finishes it; so does {REBUILD}."
        yield Finding("index", "failed", "a change is under way or was interrupted", cure)
    if house.moved:
        detail = f"settings/pip-*.conf still name {house.location}; the index, modulefiles and uv's settings have moved"
        yield Finding("index", "warning", detail, f"{REBUILD} or the next publish writes them again.")
    for path in others:
        yield Finding("index", "warning", f"{path} is not a wheel", "Flat folders should hold wheels alone.")
    for stray in house.root.glob("*.whl"):
        yield Finding("index", "warning", f"{stray.name} is in no CPU level's folder", "Move it into generic/.")


def audit_permissions(house: House) -> Iterator[Finding]:
    cure = f"chmod -R a+rX,g+w {shlex.quote(str(house.root))}"
    for folder, folders, files in os.walk(house.root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (folder, *(os.path.join(folder, name) for name in files)):
            try:
                mode = os.lstat(path).st_mode
            except FileNotFoundError:
                continue
            needed = 0o005 if stat.S_ISDIR(mode) else 0o004
            if mode & needed != needed:
                yield Finding("permissions", "failed", f"users cannot read {path}", cure)
            elif stat.S_ISDIR(mode) and not mode & stat.S_IWGRP:
                yield Finding("permissions", "warning", f"the group cannot write to {path}", cure)


def _hashes(house: House, entry: Entry) -> Iterator[Finding]:
    paths = [entry.stored(name) for name in entry.names] + [entry.offered(name) for name in entry.names]
    digests: dict[tuple[int, int], str] = {}
    for path in paths:
        file = house.root / path
        try:
            identity = _identity(file)
            digests[identity] = digests.get(identity) or sha256_of(file)
        except FileNotFoundError:
            continue
        except OSError as error:
            yield Finding("hashes", "failed", f"cannot read {path}: {error.strerror}")
            continue
        if digests[identity] != entry.sha256:
            cure = "Restore it from a backup, or yank it and publish a rebuild."
            yield Finding("hashes", "warning" if entry.yanked else "failed", f"{path} has changed", cure)
    if not digests:
        cure = f"Restore it from a backup, or delete its record under files/ and run {REBUILD}."
        yield Finding("hashes", "failed", f"{entry.path} is gone", cure)


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino


def _stale(house: House, trial: Change) -> Iterator[Finding]:
    for path in dict.fromkeys(trial.touched):
        name = str(path.relative_to(house.root))
        if name in pages.ASSETS and path.exists():
            yield Finding("index", "warning", f"{name} is not this release's", f"{REBUILD} writes it again.")
        else:
            state = "does not agree with the records" if path.exists() else "is missing"
            yield Finding("index", "failed", f"{name} {state}", f"Run {REBUILD}.")
