"""`sitewheels status`."""

import argparse

from sitewheels.commands import options
from sitewheels.commands.documents import StatusDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.status import item_document, render_status
from sitewheels.config.context import Context
from sitewheels.pipeline.status import NEEDS_WORK, status
from sitewheels.util import ui
from sitewheels.util.errors import Refused
from sitewheels.wheelhouse.layout import existing_wheelhouse, open_wheelhouse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_bundles(parser)
    options.add_targets(parser)
    options.add_wheelhouse(parser)
    parser.add_argument("--offline", action="store_true", help="look for no newer release, and submit no job")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    context = options.with_wheelhouse(args, context)
    # Before the first `sync` there is none, and all that is declared is missing.
    wheelhouse = (open_wheelhouse if context.site.bundles else existing_wheelhouse)(context.site.wheelhouse)
    with ui.only_problems():
        items = status(context, wheelhouse, args.bundles, context.site.target_names(args.target))
    # A large wheelhouse is rendered only in the form that is printed.
    document: StatusDocument = {
        "wheelhouse": wheelhouse.root,
        "items": list(map(item_document, items if args.json else ())),
    }
    needs_work = any(item.state in NEEDS_WORK for item in items)
    return Outcome("" if args.json else render_status(items), document, Refused.status if needs_work else 0)
