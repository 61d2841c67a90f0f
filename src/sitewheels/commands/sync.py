"""`sitewheels sync`."""

import argparse

from sitewheels.commands import options
from sitewheels.commands.build import show_plan
from sitewheels.commands.documents import SyncDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.status import item_document, render_sync
from sitewheels.config.context import Context
from sitewheels.pipeline.sync import sync
from sitewheels.util.errors import Refused
from sitewheels.wheelhouse.layout import existing_wheelhouse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_bundles(parser)
    options.add_targets(parser)
    options.add_wheelhouse(parser)
    options.add_max_download(parser)
    options.add_offline(parser)
    parser.add_argument("--dry-run", action="store_true", help="say what would be built and tested, and change nothing")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    context = options.with_max_download(args, options.with_wheelhouse(args, context))
    root = context.site.wheelhouse
    if not context.site.bundles:
        existing_wheelhouse(root)
    synced = sync(context, args.bundles, args.target, show_plan, dry_run=args.dry_run)
    document: SyncDocument = {
        "wheelhouse": root,
        "dry_run": args.dry_run,
        "tasks": [
            {
                "bundle": task.bundle,
                "path": task.entry.path if task.entry else None,
                "items": list(map(item_document, task.items)),
                "published": task.published,
                "problems": task.problems,
            }
            for task in synced.tasks
        ],
        "remaining": list(map(item_document, synced.remaining)),
    }
    failed = synced.remaining or any(task.problems for task in synced.tasks)
    return Outcome(render_sync(root, synced, args.dry_run), document, Refused.status if failed else 0)
