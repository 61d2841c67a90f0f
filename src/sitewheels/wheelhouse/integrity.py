"""The checks of `verify` that need only the tree. They take no lock and write nothing."""

import os
import shlex
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from sitewheels.util.files import sha256_of
from sitewheels.util.findings import Finding
from sitewheels.wheelhouse import bundle_files, pages, store
from sitewheels.wheelhouse.change import Change
from sitewheels.wheelhouse.editing import PENDING
from sitewheels.wheelhouse.entries import Entry, record_files, recorded_entry
from sitewheels.wheelhouse.kept_files import damaged_inputs
from sitewheels.wheelhouse.layout import Damaged, Wheelhouse
from sitewheels.wheelhouse.recovery import restore

REBUILD = "`sitewheels verify --rebuild`"


def check_project(wheelhouse: Wheelhouse, project: str, paths: Sequence[str]) -> tuple[list[Entry], list[Finding]]:
    """Check a project's hashes and pages, and return its recorded entries with the findings.

    `paths` are the project's wheels in the flat directories.
    """
    entries, findings = [], []
    for file in record_files(wheelhouse, project):
        try:
            entries.append(recorded_entry(file))
        except Damaged as error:
            findings.append(Finding("index", "failed", error.what, error.hint))
    for entry in entries:
        findings += _hashes(wheelhouse, entry)
    for path in damaged_inputs(wheelhouse, project, entries):
        hint = "`rebuild` needs it. Restore it from a backup."
        findings.append(Finding("hashes", "warning", f"{path} is gone or has changed", hint))
    known = {entry.offered(name) for entry in entries for name in entry.names}
    hint = f"Publish it properly, or let {REBUILD} adopt it untested."
    findings += [Finding("index", "failed", f"{path} has no record", hint) for path in paths if path not in known]
    dry_run = Change(wheelhouse.root, None)
    if entries := [entry for entry in entries if restore(dry_run, wheelhouse, entry, [])]:
        store.reindex(dry_run, wheelhouse, project, entries, {entry.release for entry in entries})
    else:
        pages.remove_project(dry_run, wheelhouse, project)
    return entries, [*findings, *_stale(wheelhouse, dry_run)]


def check_shared(wheelhouse: Wheelhouse, others: Sequence[str]) -> Iterator[Finding]:
    """Check the files that belong to no project. `others` are the files in flat directories that are not wheels."""
    dry_run = Change(wheelhouse.root, None)
    pages.write_lists(dry_run, wheelhouse)
    bundle_files.write_all_files(dry_run, wheelhouse, wheelhouse.location)
    store.write_shared(dry_run, wheelhouse, wheelhouse.location)
    yield from _stale(wheelhouse, dry_run)
    if (wheelhouse.root / PENDING).exists():
        hint = f"If no publisher is at work, the next one finishes it; so does {REBUILD}."
        yield Finding("index", "failed", "a change is under way or was interrupted", hint)
    if wheelhouse.moved:
        detail = (
            f"settings/pip-*.conf still name {wheelhouse.location}; the index, modulefiles and uv's settings have moved"
        )
        yield Finding("index", "warning", detail, f"{REBUILD} or the next publish writes them again.")
    for path in others:
        yield Finding("index", "warning", f"{path} is not a wheel", "Flat directories should hold wheels alone.")
    for stray in wheelhouse.root.glob("*.whl"):
        yield Finding("index", "warning", f"{stray.name} is in no CPU level's directory", "Move it into generic/.")


def check_permissions(wheelhouse: Wheelhouse) -> Iterator[Finding]:
    hint = f"chmod -R a+rX,g+w {shlex.quote(str(wheelhouse.root))}"
    # Nobody publishes to a read-only copy.
    is_writable = wheelhouse.root.stat().st_mode & 0o222 and not os.statvfs(wheelhouse.root).f_flag & os.ST_RDONLY
    for directory, directories, files in os.walk(wheelhouse.root):
        directories[:] = [name for name in directories if not name.startswith(".")]
        for path in (directory, *(os.path.join(directory, name) for name in files if not name.startswith(".cvmfs"))):
            try:
                mode = os.lstat(path).st_mode
            except FileNotFoundError:
                continue
            needed = 0o005 if stat.S_ISDIR(mode) else 0o004
            if mode & needed != needed:
                yield Finding("permissions", "failed", f"users cannot read {path}", hint)
            elif is_writable and stat.S_ISDIR(mode) and not mode & stat.S_IWGRP:
                yield Finding("permissions", "warning", f"the group cannot write to {path}", hint)


def _hashes(wheelhouse: Wheelhouse, entry: Entry) -> Iterator[Finding]:
    paths = [entry.stored(name) for name in entry.names] + [entry.offered(name) for name in entry.names]
    digests: dict[tuple[int, int], str] = {}
    for path in paths:
        file = wheelhouse.root / path
        try:
            identity = _identity(file)
            digests[identity] = digests.get(identity) or sha256_of(file)
        except FileNotFoundError:
            continue
        except OSError as error:
            yield Finding("hashes", "failed", f"cannot read {path}: {error.strerror}")
            continue
        if digests[identity] != entry.sha256:
            hint = "Restore it from a backup, or yank it and publish a rebuild."
            yield Finding("hashes", "warning" if entry.yanked else "failed", f"{path} has changed", hint)
    if not digests:
        hint = f"Restore it from a backup, or delete its record under files/ and run {REBUILD}."
        yield Finding("hashes", "failed", f"{entry.path} is gone", hint)


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino


def _stale(wheelhouse: Wheelhouse, dry_run: Change) -> Iterator[Finding]:
    for path in dict.fromkeys(dry_run.touched):
        name = str(path.relative_to(wheelhouse.root))
        if path.exists() and (name in pages.ASSETS or (wheelhouse.has_older_pages and _is_generated(name))):
            yield Finding("index", "warning", f"{name} is not this release's", f"{REBUILD} writes it again.")
        else:
            state = "does not agree with the records" if path.exists() else "is missing"
            yield Finding("index", "failed", f"{name} {state}", f"Run {REBUILD}.")


def _is_generated(name: str) -> bool:
    return name == "wheelhouse.json" or name.startswith(("simple/", "indexes/", "settings/", "modulefiles/"))
