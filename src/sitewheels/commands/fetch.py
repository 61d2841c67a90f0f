import argparse

from sitewheels.commands.build import add_arguments, read_order
from sitewheels.context import Context, Outcome
from sitewheels.pipeline.gather import Gatherer
from sitewheels.pipeline.summary import describe_plan, summarise_fetch
from sitewheels.repair import stage as repair
from sitewheels.smoke import stage as smoke

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace, context: Context) -> Outcome:
    order = read_order(args, context)
    items = Gatherer(context, order).gather()
    if args.dry_run:
        return describe_plan(context, order, items)
    fetched = [item for item in items if not item.error]
    smoke.prepare(context, order.targets, list(dict.fromkeys(item.python for item in fetched)))
    if fetched:
        repair.prepare(context)
    return summarise_fetch(context, items)
