"""`sitewheels audit`."""

import argparse
from pathlib import Path

from sitewheels.commands import options
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render import audit as report
from sitewheels.config.context import Context
from sitewheels.util.errors import Refused
from sitewheels.wheelhouse.advisories import read_database
from sitewheels.wheelhouse.audit import audit
from sitewheels.wheelhouse.layout import existing_wheelhouse
from sitewheels.wheelhouse.selection import parse_selector


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="names, globs or requirements (default: all)")
    parser.add_argument("--db", type=Path, required=True, metavar="DIR", help="a directory of OSV advisories in JSON")
    options.add_wheelhouse(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    wheelhouse = existing_wheelhouse(args.wheelhouse or context.site.wheelhouse)
    database = read_database(args.db)
    found = audit(wheelhouse, list(map(parse_selector, args.patterns)), database, context.site.audit.accepted)
    status = Refused.status if found.failed else 0
    if args.json:  # a large wheelhouse is rendered only in the form that is printed
        return Outcome("", report.document(wheelhouse, found, database.advisories), status)
    return Outcome(report.render(found, database.advisories), {}, status)
