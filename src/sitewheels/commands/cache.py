"""`sitewheels cache`."""

import argparse

from sitewheels.commands.documents import CacheDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.table import table
from sitewheels.config.context import Context
from sitewheels.util import ui
from sitewheels.util.cache_pruning import existing_kinds, prune, sizes
from sitewheels.util.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="only these rows of the table")
    parser.add_argument("--prune", action="store_true", help="delete what can be made again with no network")
    parser.add_argument("--all", action="store_true", help="with --prune: what was fetched too")
    parser.add_argument("--older-than", type=float, metavar="DAYS", help="with --prune: only what was not used since")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    if (args.all or args.older_than is not None) and not args.prune:
        raise BadInput("--all and --older-than say what to prune", hint="Add --prune.")
    cache = context.cache
    kinds = existing_kinds(cache, args.kinds)
    lines, pruned = [], 0
    if args.prune:
        chosen = [kind for kind in kinds if args.all or args.kinds or not kind.needs_network]
        outcome = prune(cache, chosen, args.older_than or 0)
        pruned = outcome.deleted
        lines.append(f"Pruned {pruned} entries.")
        if outcome.in_use:
            lines.append(f"Kept {outcome.in_use} that running commands are using.")
    used = sizes(cache, kinds)
    rows = [[kind.name, ui.size(size), kind.description] for kind, size in used.items()]
    lines += [str(cache.root), table(["kind", "size", "holds"], [*rows, ["total", ui.size(sum(used.values())), ""]])]
    by_name = {kind.name: size for kind, size in used.items()}
    document: CacheDocument = {"cache": cache.root, "bytes": by_name, "pruned": pruned}
    return Outcome("\n".join(lines), document)
