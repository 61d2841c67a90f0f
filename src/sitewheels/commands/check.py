"""`sitewheels check WHEEL...`"""

import argparse
import shlex
from pathlib import Path

from sitewheels.commands import options
from sitewheels.commands.documents import CheckDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.check import checked_wheel, render
from sitewheels.config.context import Context
from sitewheels.pipeline.repair import Loaders, check_wheels
from sitewheels.platform.glibc import GlibcVersion
from sitewheels.util.errors import Refused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL", help="any wheel, upstream's too")
    parser.add_argument("--glibc", metavar="X.Y", help="instead of targets, a typical system with this glibc")
    options.add_targets(parser)
    options.add_offline(parser)


def read_loaders(args: argparse.Namespace, context: Context) -> Loaders:
    return Loaders(context, None if args.glibc is None else GlibcVersion.parse(args.glibc), args.target)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    checked = check_wheels(context, args.wheels, read_loaders(args, context))
    text = "\n".join(render(each, _repair_command(each.wheel, args)) for each in checked)
    document: CheckDocument = {"wheels": list(map(checked_wheel, checked))}
    return Outcome(text, document, 0 if all(each.loads for each in checked) else Refused.status)


def _repair_command(wheel: Path, args: argparse.Namespace) -> str:
    words = ["sitewheels", "repair", str(wheel)]
    if args.glibc:
        words += ["--glibc", args.glibc]
    if args.target:
        words += ["--target", ",".join(args.target)]
    if args.site:
        words += ["--site", str(args.site)]
    return shlex.join(words)
