"""`sitewheels lock`."""

import argparse

from sitewheels.commands.documents import LockDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.config.context import Context
from sitewheels.config.requirements import parse_request
from sitewheels.pipeline.lock import pin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("requests", nargs="+", metavar="REQ", help="a requirement, an sdist or a source directory")
    meaning = "resolve for this stack's Rust (default: the oldest that the recipe allows, or the site's stack)"
    parser.add_argument("--stack", metavar="NAME", help=meaning)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    document: LockDocument = {"written": []}
    lines = []
    for request in map(parse_request, args.requests):
        pinned = pin(context, request, args.stack)
        if pinned.own_lock_is_current:
            lines.append(f"{pinned.source}: its own Cargo.lock is current")
        lines += [f"{pinned.source}: wrote {path}" for path in pinned.written]
        document["written"] += pinned.written
    return Outcome("\n".join(lines), document)
