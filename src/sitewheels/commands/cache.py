import argparse
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from sitewheels import ui
from sitewheels.cache import COMPLETE
from sitewheels.context import Context, Outcome
from sitewheels.errors import BadInput, nearest

DAY = 24 * 3600
# What can be made again with no network comes first: a plain --prune takes those.
REMAKEABLE = {
    "builds": "compiled crates, kept for the next Python",
    "compiled": "wheels as the backend made them",
    "repaired": "finished wheels",
    "compat": "the compatibility library for old glibcs",
    "logs": "full logs",
    "work": "scratch folders of runs that were killed",
    "counts": "what PGO workloads measured",
    "checked": "toolchains that passed the check before a build",
    "facts": "what targets said of themselves",
}
FETCHED = {
    "downloads": "sdists and wheels from the index",
    "sources": "unpacked sources",
    "prepared": "edited sources with their crates",
    "backends": "maturin, setuptools and the like",
    "cargo": "cargo's downloads",
    "prefixes": "toolchains and Pythons",
    "conda": "conda-forge's packages, which prefixes share",
    "images": "container images",
}
# Never pruned: locks, which belong to running commands, and pins, the only memory of what an unlisted release was.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="only these rows of the table")
    parser.add_argument("--prune", action="store_true", help="delete what can be made again with no network")
    parser.add_argument("--all", action="store_true", help="with --prune: what was fetched too")
    parser.add_argument("--older-than", type=float, metavar="DAYS", help="with --prune: only what was not used since")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    root, meanings = context.cache.root, {**REMAKEABLE, **FETCHED}
    if (args.all or args.older_than is not None) and not args.prune:
        raise BadInput("--all and --older-than say what to prune", cure="Add --prune.")
    for kind in args.kinds:
        if kind not in meanings:
            raise BadInput(f"the cache has no {kind!r}", cure=nearest(kind, meanings))
    kinds = [kind for kind in meanings if (root / kind).is_dir() and kind in (args.kinds or meanings)]
    pruned = 0
    for kind in kinds if args.prune else ():
        if kind in REMAKEABLE or args.all or args.kinds:
            pruned += _prune(context, kind, (args.older_than or 0) * DAY)
    counted: set[int] = set()
    sizes = {kind: _size(root / kind, counted) for kind in kinds}
    rows = [[kind, ui.size(size), meanings[kind]] for kind, size in sizes.items()]
    text = f"{root}\n{ui.table(['kind', 'size', 'holds'], [*rows, ['total', ui.size(sum(sizes.values())), '']])}"
    return Outcome(f"Pruned {pruned} entries.\n" * args.prune + text, {"cache": root, "bytes": sizes, "pruned": pruned})


def _prune(context: Context, kind: str, unused_for: float) -> int:
    folder = context.cache.root / kind
    # Packages and their solutions stand or fall together. Nothing says whether a scratch folder is in use.
    entries = [folder] if kind in ("conda", "cargo") else list(folder.iterdir())
    unused_for = max(unused_for, DAY if kind == "work" else 0)
    stale = [entry for entry in entries if time.time() - _last_used(entry) >= unused_for]
    for entry in stale:
        with context.cache.lock(kind, entry.name):
            if entry.is_dir():
                (entry / COMPLETE).unlink(missing_ok=True)  # first, so that half an entry is never trusted
                shutil.rmtree(entry)
            else:
                entry.unlink(missing_ok=True)
    return len(stale)


def _last_used(entry: Path) -> float:
    return max(path.lstat().st_mtime for path in [entry, *(entry.iterdir() if entry.is_dir() else ())])


def _size(folder: Path, counted: set[int]) -> int:
    """Hard links count once."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                stat = os.lstat(os.path.join(parent, name))
                total += stat.st_blocks * 512 * (stat.st_ino not in counted)
                counted.add(stat.st_ino)
    return total
