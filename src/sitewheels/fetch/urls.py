"""Fetching what a URL names. An archive is pinned to its hash, and a git ref to its commit."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.config.locations import Location
from sitewheels.fetch.git import FULL_COMMIT, Revision, find_git
from sitewheels.fetch.index import wrong_hash
from sitewheels.util import ui
from sitewheels.util.archives import reset_times
from sitewheels.util.cache_kinds import DOWNLOADS, PINS, SOURCES
from sitewheels.util.errors import BadInput, BuildFailed
from sitewheels.util.files import key_of, sha256_of, sha256_of_text, write_json, write_text

HISTORY = "history"  # the git directory, beside `tree` in a source's cache entry


@dataclass(frozen=True)
class Checkout:
    entry: Path  # holds tree/ and history/
    commit: str
    sha256: str  # of the commit and its tags


def download(context: Context, location: Location, check_opens: Callable[[Path], object], listed: str = "") -> Path:
    """Return the file at a URL. It must have the hashes in the URL and the `listed` sha256, or else the first seen.

    `check_opens` raises BadInput for a damaged file, which is then neither kept nor pinned.
    """
    expected = [(algorithm, digest, "its URL") for algorithm, digest in location.hashes]
    if listed:
        expected.append(("sha256", listed, "the recipe"))
    if location.path:
        _check_hashes(location.path, expected)
        return location.path
    pin = context.cache.directory(PINS) / f"url-{key_of(location.anonymous_url)}.sha256"
    name = f"url-{key_of(location.anonymous_url, expected)}"
    if not expected and pin.exists():
        expected.append(("sha256", pin.read_text().strip(), str(pin)))

    def fetch(directory: Path) -> None:
        from sitewheels.fetch import network  # slow to import

        if context.offline:
            raise context.cache.missing(str(location))
        network.download(location.url, directory / location.filename)
        _check_hashes(directory / location.filename, expected)
        try:
            check_opens(directory / location.filename)
        except BadInput as error:
            hint = "Check that the URL is the file's own, and not that of a page about it or of a login."
            raise BuildFailed(f"the download {location} does not open", why=error.why, hint=hint) from error

    file = context.cache.entry(DOWNLOADS, name, fetch) / location.filename
    _check_hashes(file, expected)
    if not expected:
        write_text(pin, f"{sha256_of(file)}\n")
        ui.note(f"{location} has no hash: its sha256 is kept, and checked from now on")
    return file


def check_out(context: Context, location: Location, locked: Path | None = None) -> Checkout:
    """Return a git repository at the commit that its ref is pinned to: in the file `locked`, or when first seen."""
    pin = locked or context.cache.directory(PINS) / f"git-{key_of(location.anonymous_url, location.ref)}.commit"
    revision = _pinned_revision(context, location, pin)

    def clone(entry: Path) -> None:
        if context.offline:
            raise context.cache.missing(str(location))
        git = find_git(context)
        with ui.step(f"clone {location}"), context.cache.scratch("clone") as scratch:
            work = scratch / "work"
            git.check_out(location, revision, work)
            git.save_history(work, entry / HISTORY)
            write_json(entry / "about.json", {"commit": git.head(work), "sha256": sha256_of_text(git.describe(work))})
            shutil.copytree(work, entry / "tree", symlinks=True, ignore=shutil.ignore_patterns(".git"))
        reset_times(entry / "tree")

    # An abbreviated commit is the ref itself, so its entry has one name before and after it is pinned.
    named_commit = "" if revision.kind == "commit" else revision.commit
    entry = context.cache.entry(SOURCES, f"git-{key_of(location.anonymous_url, location.ref, named_commit)}", clone)
    checkout = Checkout(entry, **json.loads((entry / "about.json").read_bytes()))
    if not pin.exists() and checkout.commit != location.ref:
        write_text(pin, f"{checkout.commit}\n")
        ui.note(f"{location} is the commit {checkout.commit}: that is kept, and checked from now on")
    return checkout


def _pinned_revision(context: Context, location: Location, pin: Path) -> Revision:
    if FULL_COMMIT.fullmatch(location.ref):
        return Revision(location.ref, "commit")
    pinned = pin.read_text().strip() if pin.exists() else ""
    if pinned and not FULL_COMMIT.fullmatch(pinned):
        raise BadInput(f"{pin} does not hold a commit", hint="Write all its hexadecimal digits there, or delete it.")
    if pinned and location.ref and pinned.startswith(location.ref.lower()) and len(location.ref) >= 4:
        return Revision(pinned, "commit")
    if context.offline:
        if not pinned:
            raise context.cache.missing(str(location))
        return Revision(pinned, "branch")
    now = find_git(context).look_up(location)
    if pinned and os.access(pin, os.W_OK):
        os.utime(pin)  # a pin that is in use must not look old to a purge
    if pinned in ("", now.commit):
        return now
    if now.kind == "tag":
        raise BuildFailed(
            f"the tag of {location} has been moved",
            why=f"it was {pinned}\nit is  {now.commit}",
            hint=f"Do not build it until you know why. Then name one of those commits, or delete {pin}.",
        )
    ui.warn(f"{location} stays pinned to {pinned}, and is now at {now.commit}: name that commit, or delete {pin}")
    return Revision(pinned, "branch")


def _check_hashes(file: Path, expected: list[tuple[str, str, str]]) -> None:
    """Check a file against each algorithm and digest, which comes with where it is from."""
    for algorithm, digest, origin in expected:
        with file.open("rb") as stream:
            found = hashlib.file_digest(stream, algorithm).hexdigest()
        if found != digest:
            raise wrong_hash(file.name, algorithm, origin, digest, found)
