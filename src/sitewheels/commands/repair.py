"""`sitewheels repair WHEEL...`"""

import argparse
import os
import shlex

from sitewheels.commands import check, options
from sitewheels.commands.documents import RepairDocument
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.check import heading
from sitewheels.config.context import Context
from sitewheels.pipeline.repair import repair_wheels
from sitewheels.platform.glibc import UNRELEASED_GLIBC
from sitewheels.repair.options import RepairOptions
from sitewheels.repair.stage import Repaired
from sitewheels.util import ui
from sitewheels.util.errors import BadInput, Refused
from sitewheels.util.findings import printable
from sitewheels.wheel.linking import ORIGIN
from sitewheels.wheel.record import record_path

SHOWN_EDITS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    check.add_arguments(parser)
    parser.add_argument(
        "--rpath", action="append", default=[], metavar="DIR",
        help="look for libraries in this directory first, and copy none from it; may be repeated",
    )  # fmt: skip
    parser.add_argument("--add-origin", action="store_true", help="also look beside each file ($ORIGIN)")
    options.add_list(parser, "--exclude", "PATTERN", "libraries to neither copy nor insist on")
    options.add_out(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    loaders = check.read_loaders(args, context)
    rpaths = tuple(_rpath(entry) for text in args.rpath for entry in text.split(":"))
    repair_options = RepairOptions(
        mode="portable" if all(map(ORIGIN.match, rpaths)) else "site",
        rpaths=rpaths,
        add_origin=args.add_origin,
        build_dirs=(context.cache.root,),
        exclude=tuple(args.exclude),
        linked_glibc=UNRELEASED_GLIBC,
    )
    document: RepairDocument = {"wheels": []}
    lines, status = [], 0
    for wheel, done in repair_wheels(context, args.wheels, loaders, repair_options, args.out).items():
        if isinstance(done, Refused):
            status = done.status
            document["wheels"].append({"input": wheel, "error": done.document()})
        else:
            lines += _describe(done)
            glibc = str(done.glibc or "")
            document["wheels"].append({"input": wheel, "wheel": done.wheel, "glibc": glibc, "edits": done.edits})
    return Outcome("\n".join(lines), document, status)


def _rpath(entry: str) -> str:
    if ORIGIN.match(entry):
        return entry
    if not entry:
        raise BadInput("--rpath was given an empty directory name", hint="Is a variable unset, or a module not loaded?")
    directory = os.path.abspath(os.path.expanduser(entry))
    if not os.path.isdir(directory):
        ui.warn(f"--rpath {directory} is not a directory on this machine")
    return directory


def _describe(done: Repaired) -> list[str]:
    title = heading(str(done.wheel), done.glibc)
    if not done.edits:
        return [title, "  it needed no repair"]
    shown = list(done.edits)
    if len(shown) > SHOWN_EDITS:
        shown[SHOWN_EDITS - 2 : -1] = [f"... {len(shown) - SHOWN_EDITS + 1} more, listed in {record_path(done.wheel)}"]
    return [
        title,
        *(f"  {printable(edit)}" for edit in shown),
        f"Test it before you publish it: sitewheels smoke {shlex.quote(str(done.wheel))}",
    ]
