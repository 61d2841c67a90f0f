"""`sitewheels fetch`."""

import argparse

from sitewheels.commands import options
from sitewheels.commands.build import add_arguments, read_request, show_plan
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.build import render_fetch
from sitewheels.commands.render.plan import render_plan
from sitewheels.config.context import Context
from sitewheels.pipeline.dry_run import dry_run
from sitewheels.pipeline.fetch import fetch_for_offline_build

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace, context: Context) -> Outcome:
    request, context = read_request(args, context), options.with_max_download(args, context)
    if args.dry_run:
        return render_plan(*dry_run(context, request))
    return render_fetch(fetch_for_offline_build(context, request, show_plan), context.cache.root)
