import argparse

from sitewheels.commands.build import add_arguments, read_order
from sitewheels.context import Context, Outcome
from sitewheels.pipeline.gather import Gatherer
from sitewheels.pipeline.plan import describe_plan
from sitewheels.pipeline.summary import summarise_fetch
from sitewheels.repair import stage as repair

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace, context: Context) -> Outcome:
    order = read_order(args, context)
    if args.dry_run:
        return describe_plan(context, order)
    items = Gatherer(context, order, "fetch").gather()
    if any(not item.error for item in items):
        repair.prepare(context)
    return summarise_fetch(context, items)
