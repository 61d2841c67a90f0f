"""`sitewheels publish`."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from sitewheels.commands.options import add_wheelhouse, reason
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render import publish as report
from sitewheels.config.context import Context
from sitewheels.pipeline.publish import publish_wheels
from sitewheels.util.errors import BadInput, Refused
from sitewheels.wheelhouse.layout import open_wheelhouse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "wheels", nargs="*", type=Path, metavar="WHEEL", help="wheels, or directories to search (default: dist)"
    )
    add_wheelhouse(parser)
    parser.add_argument(
        "--override", type=reason, metavar="REASON", help="publish wheels that the gate refuses, and record why"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would happen, and change nothing")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    wheels = [wheel for path in args.wheels for wheel in _wheels_at(path)] or _wheels_in(Path("dist/"))
    root = args.wheelhouse or context.site.wheelhouse
    decisions = publish_wheels(context, root, wheels, override=args.override or "", dry_run=args.dry_run)
    wheelhouse = open_wheelhouse(root)
    status = Refused.status if any(each.is_failure for each in decisions) else 0
    return Outcome(
        report.render(wheelhouse, decisions, args.dry_run, args.site),
        report.document(wheelhouse, decisions, args.dry_run),
        status,
    )


def _wheels_at(path: Path) -> list[Path]:
    return _wheels_in(path) if path.is_dir() else [path]


def _wheels_in(path: Path) -> list[Path]:
    """Return the wheels under a directory, oldest first, so that the latest build gets the highest build tag."""
    if wheels := sorted(_beneath(path), key=lambda wheel: (wheel.stat().st_mtime, wheel)):
        return wheels
    raise BadInput(f"there are no wheels in {path}", hint="Run `sitewheels build` first, or name the wheels.")


def _beneath(top: Path) -> Iterator[Path]:
    """Yield the wheels under a directory, skipping hidden directories and wheelhouses so that `publish .` works."""
    for directory, directories, files in os.walk(top):
        directories[:] = [
            name
            for name in directories
            if not (name.startswith(".") or Path(directory, name, "wheelhouse.json").exists())
        ]
        yield from (Path(directory, name) for name in files if name.endswith(".whl") and not name.startswith("."))
