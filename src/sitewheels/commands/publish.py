"""`sitewheels publish`."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from sitewheels.context import Context, Outcome
from sitewheels.errors import BadInput, Refused
from sitewheels.publish import report
from sitewheels.publish.layout import open_house
from sitewheels.publish.options import add_wheelhouse, reason
from sitewheels.publish.stage import publish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "wheels", nargs="*", type=Path, metavar="WHEEL", help="wheels, or folders to search (default: dist)"
    )
    add_wheelhouse(parser)
    parser.add_argument(
        "--override", type=reason, metavar="REASON", help="publish wheels that the gate refuses, and record why"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would happen, and change nothing")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    wheels = [wheel for path in args.wheels for wheel in _wheels_in(path)] or _wheels_in(Path("dist/"), folder=True)
    root = args.wheelhouse or context.site.wheelhouse
    decisions = publish(context.site, root, wheels, override=args.override or "", dry_run=args.dry_run)
    house = open_house(root)
    status = Refused.status if any(each.action == "refused" for each in decisions) else 0
    return Outcome(
        report.render(house, decisions, args.dry_run), report.document(house, decisions, args.dry_run), status
    )


def _wheels_in(path: Path, *, folder: bool = False) -> list[Path]:
    """Oldest first, so that the latest of several builds gets the highest build tag."""
    if not (folder or path.is_dir()):
        return [path]
    if wheels := sorted(_beneath(path), key=lambda wheel: (wheel.stat().st_mtime, wheel)):
        return wheels
    raise BadInput(f"there are no wheels in {path}", cure="Run `sitewheels build` first, or name the wheels.")


def _beneath(top: Path) -> Iterator[Path]:
    """Not what hidden folders and wheelhouses hold, which `publish .` would otherwise meet."""
    for folder, folders, files in os.walk(top):
        folders[:] = [
            name for name in folders if not (name.startswith(".") or Path(folder, name, "wheelhouse.json").exists())
        ]
        yield from (Path(folder, name) for name in files if name.endswith(".whl") and not name.startswith("."))
