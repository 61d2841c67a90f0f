"""`sitewheels build`."""

import argparse
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels.commands import options
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.build import render_build
from sitewheels.commands.render.plan import render_plan
from sitewheels.compile.profiles import PROFILES
from sitewheels.config.context import Context
from sitewheels.config.requirements import allow_prereleases, parse_request, read_requirements
from sitewheels.pipeline.build import build
from sitewheels.pipeline.dry_run import dry_run
from sitewheels.pipeline.jobs import BuildRequest
from sitewheels.platform.cpu import CpuLevel

DEFAULT_REQUEST = "tokenizers"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = f"a requirement, or the path or URL of a source or wheel (default: {DEFAULT_REQUEST})"
    parser.add_argument("requests", nargs="*", metavar="REQ", help=meaning)
    parser.add_argument(
        "-r", "--requirement", type=Path, action="append", default=[], metavar="FILE", help="a pip requirements file"
    )
    options.add_list(parser, "--stack", "NAME", "what compiles (default: the site's stack)")
    options.add_list(
        parser, "--python", "X.Y", "the Python to build for, such as 3.11 or 3.14t (default: the targets')"
    )
    options.add_targets(parser)
    parser.add_argument(
        "--cpu", choices=list(map(str, CpuLevel)), default="generic", help="the oldest processors to run on"
    )
    parser.add_argument("--profile", choices=PROFILES, help="how far to optimise (default: the recipe's choice)")
    parser.add_argument("--with-deps", action="store_true", help="add all that an offline `pip install` needs")
    parser.add_argument("--pre", action="store_true", help="allow pre-releases, also of dependencies")
    options.add_offline(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the commands and job scripts, and run none")
    options.add_out(parser)


def read_request(args: argparse.Namespace, context: Context) -> BuildRequest:
    listed = [entry for file in args.requirement for entry in read_requirements(file)]
    named = [parse_request(text) for text in args.requests]
    if not named and not listed:
        named = [Requirement(DEFAULT_REQUEST)]
    if args.pre:
        allow_prereleases([*named, *listed])
    return BuildRequest(
        named=named,
        listed=listed,
        stacks=context.site.stack_names(args.stack),
        targets=context.site.target_names(args.target),
        pythons=options.pythons(args.python),
        profile=args.profile,
        cpu=CpuLevel(args.cpu),
        with_deps=args.with_deps,
        targets_were_named=bool(args.target),
        prereleases=args.pre,
    )


def run(args: argparse.Namespace, context: Context) -> Outcome:
    request = read_request(args, context)
    if args.dry_run:
        return render_plan(dry_run(context, request))
    return render_build(request, build(context, request, args.out), args.out)
