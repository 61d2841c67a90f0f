"""`sitewheels lock`."""

import argparse
import re

from sitewheels.commands.documents import LockDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.config.context import Context
from sitewheels.config.requirements import parse_request
from sitewheels.pipeline.lock import pin
from sitewheels.platform.semver import SemVer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("requests", nargs="+", metavar="REQ", help="a requirement, an sdist or a source directory")
    meaning = "resolve for this stack's Rust (default: the oldest that the recipe allows, or the site's stack)"
    parser.add_argument("--stack", metavar="NAME", help=meaning)
    meaning = "raise this crate in the lock, to VERSION or else to the newest that fits; repeat it for more"
    parser.add_argument(
        "--raise", dest="raised", type=_crate, action="append", default=[], metavar="CRATE[@VERSION]", help=meaning
    )


def run(args: argparse.Namespace, context: Context) -> Outcome:
    document: LockDocument = {"written": []}
    lines = []
    for request in map(parse_request, args.requests):
        pinned = pin(context, request, args.stack, dict(args.raised))
        if pinned.own_lock_is_current:
            lines.append(f"{pinned.source}: its own Cargo.lock is current")
        lines += [f"{pinned.source}: {name} is at {', '.join(each)}" for name, each in pinned.crates.items()]
        lines += [f"{pinned.source}: wrote {path}" for path in pinned.written]
        document["written"] += pinned.written
    return Outcome("\n".join(lines), document)


def _crate(text: str) -> tuple[str, SemVer | None]:
    if not (found := re.fullmatch(r"(\w[\w-]*)(?:(?:@|==?)(\d+\.\d+\.\d+(?:[-+][0-9A-Za-z.-]+){0,2}))?", text)):
        raise argparse.ArgumentTypeError(f"write it like regex or regex@1.5.5, not {text!r}")
    return found[1], SemVer.parse(found[2]) if found[2] else None
