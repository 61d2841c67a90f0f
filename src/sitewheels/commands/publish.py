"""`sitewheels publish`."""

import argparse
from pathlib import Path

from sitewheels.commands.options import add_wheelhouse, reason
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render import publish as report
from sitewheels.config.context import Context
from sitewheels.pipeline.publish import publish_wheels
from sitewheels.util.errors import BadInput, Refused
from sitewheels.wheelhouse.layout import open_wheelhouse

DEFAULT_DIRECTORY = Path("dist")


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
    if not args.wheels and not DEFAULT_DIRECTORY.is_dir():
        hint = "Run `sitewheels build` first, or name the wheels."
        raise BadInput(f"there are no wheels in {DEFAULT_DIRECTORY}", hint=hint)
    root = args.wheelhouse or context.site.wheelhouse
    paths = args.wheels or [DEFAULT_DIRECTORY]
    published = publish_wheels(context, root, paths, override=args.override or "", dry_run=args.dry_run)
    wheelhouse = open_wheelhouse(root)
    failed = any(each.is_failure for each in published.wheels) or any(each.problems for each in published.bundles)
    text = report.render(wheelhouse, published, args.dry_run, args.site)
    return Outcome(text, report.document(wheelhouse, published, args.dry_run), Refused.status if failed else 0)
