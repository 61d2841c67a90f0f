import argparse
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels.commands import options
from sitewheels.compile.profiles import PROFILES
from sitewheels.config.requirements import parse_request, read_requirements
from sitewheels.config.values import CPU_LEVELS
from sitewheels.context import Context, Outcome
from sitewheels.diagnose.preflight import preflight
from sitewheels.errors import BadInput
from sitewheels.pipeline.build import build
from sitewheels.pipeline.gather import Gatherer
from sitewheels.pipeline.model import Order
from sitewheels.pipeline.plan import describe_plan
from sitewheels.pipeline.summary import summarise

DEFAULT_REQUEST = "tokenizers"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = f"a requirement, an sdist or a source folder (default: {DEFAULT_REQUEST})"
    parser.add_argument("requests", nargs="*", metavar="REQ", help=meaning)
    parser.add_argument(
        "-r", "--requirement", type=Path, action="append", default=[], metavar="FILE", help="a pip requirements file"
    )
    options.add_list(parser, "--stack", "NAME", "what compiles (default: the site's stack)")
    options.add_list(
        parser, "--python", "X.Y", "the Python to build for, such as 3.11 or 3.14t (default: the targets')"
    )
    options.add_targets(parser)
    parser.add_argument("--cpu", choices=CPU_LEVELS, default="generic", help="the oldest processors to run on")
    parser.add_argument("--profile", choices=PROFILES, help="how far to optimise (default: the recipe's choice)")
    parser.add_argument("--with-deps", action="store_true", help="add all that an offline `pip install` needs")
    options.add_offline(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the commands and job scripts, and run none")
    options.add_out(parser)


def read_order(args: argparse.Namespace, context: Context) -> Order:
    listed = [entry for file in args.requirement for entry in read_requirements(file)]
    if args.requirement and not listed and not args.requests:
        raise BadInput(f"{args.requirement[0]} lists no requirement")
    return Order(
        requests=[parse_request(text) for text in args.requests] or ([] if listed else [Requirement(DEFAULT_REQUEST)]),
        listed=listed,
        stacks=context.site.stack_names(args.stack),
        targets=context.site.target_names(args.target),
        pythons=options.pythons(args.python),
        profile=args.profile or "",
        cpu=args.cpu,
        with_deps=args.with_deps,
        named_targets=bool(args.target),
    )


def run(args: argparse.Namespace, context: Context) -> Outcome:
    order = read_order(args, context)
    if args.dry_run:
        return describe_plan(context, order)
    preflight(context, order.stacks)
    gatherer = Gatherer(context, order, "build")
    items = gatherer.gather()
    build(context, order, items, gatherer.target_facts, args.out)
    return summarise(order, items, args.out)
