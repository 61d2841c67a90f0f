"""`sitewheels repair WHEEL...`"""

import argparse
import os
import shlex
from dataclasses import replace
from pathlib import Path

from sitewheels import ui
from sitewheels.commands import check, options
from sitewheels.context import Context, Outcome
from sitewheels.errors import BadInput, Refused
from sitewheels.record import Record, Source, load_record, record_path, save_record
from sitewheels.repair.contents import ORIGIN
from sitewheels.repair.places import Places
from sitewheels.repair.report import printable
from sitewheels.repair.stage import Goal, Repaired, repair_wheel
from sitewheels.wheels import parse_name, read_metadata

SHOWN_EDITS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    check.add_arguments(parser)
    parser.add_argument(
        "--rpath", action="append", default=[], metavar="DIR",
        help="look for libraries in this folder first, and copy none from it; may be repeated",
    )  # fmt: skip
    parser.add_argument("--add-origin", action="store_true", help="also look beside each file ($ORIGIN)")
    options.add_list(parser, "--exclude", "PATTERN", "libraries to neither copy nor insist on")
    options.add_out(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    places, wheels = Places(context, args.glibc, args.target), list(dict.fromkeys(args.wheels))
    rpaths = tuple(_rpath(entry) for text in args.rpath for entry in text.split(":"))
    goal = Goal(
        mode="portable" if all(map(ORIGIN.match, rpaths)) else "site",
        rpaths=rpaths,
        add_origin=args.add_origin,
        build_dirs=(context.cache.root,),
        exclude=tuple(args.exclude),
    )
    _check_inputs(wheels)
    lines, documents = [], []
    for wheel in wheels:
        earlier = load_record(wheel)
        try:
            with ui.step(f"repair {wheel.name}"):
                done = repair_wheel(context, wheel, goal, args.out, places.systems(wheel))
        except Refused as refusal:
            ui.report(refusal)
            documents.append({"input": wheel, "error": refusal.document()})
            continue
        _keep_record(wheel, earlier, done)
        lines += _describe(done)
        documents.append({"input": wheel, "wheel": done.wheel, "glibc": done.glibc, "edits": done.edits})
    status = Refused.status if any("error" in document for document in documents) else 0
    return Outcome("\n".join(lines), {"wheels": documents}, status)


def _rpath(entry: str) -> str:
    if ORIGIN.match(entry):
        return entry
    if not entry:
        raise BadInput("--rpath was given an empty folder name", cure="Is a variable unset, or a module not loaded?")
    folder = os.path.abspath(os.path.expanduser(entry))
    if not os.path.isdir(folder):
        ui.warn(f"--rpath {folder} is not a folder on this machine")
    return folder


def _check_inputs(wheels: list[Path]) -> None:
    seen: dict[str, Path] = {}
    for wheel in wheels:
        parse_name(wheel.name)
        read_metadata(wheel)
        if (other := seen.setdefault(wheel.name.rpartition("-")[0], wheel)) != wheel:
            cure = "Repair them one by one, each with its own --out."
            raise BadInput(f"{other} and {wheel} could get the same name", cure=cure)


def _keep_record(wheel: Path, earlier: Record, done: Repaired) -> None:
    """Where the wheel came from carries over. Results belong to bytes, so new bytes have none."""
    present = load_record(done.wheel)
    results = present.results or (earlier.results if earlier.sha256 == present.sha256 else ())
    source = earlier.source or Source(wheel.name, earlier.sha256)
    repairs = (*earlier.repairs, *done.edits)
    save_record(
        done.wheel,
        replace(earlier, sha256=present.sha256, source=source, glibc=done.glibc, repairs=repairs, results=results),
    )


def _describe(done: Repaired) -> list[str]:
    heading = f"{done.wheel}{f' (needs glibc {done.glibc})' if done.glibc else ''}"
    if not done.edits:
        return [heading, "  it needed no repair"]
    shown = list(done.edits)
    if len(shown) > SHOWN_EDITS:
        shown[SHOWN_EDITS - 2 : -1] = [f"... {len(shown) - SHOWN_EDITS + 1} more, listed in {record_path(done.wheel)}"]
    return [
        heading,
        *(f"  {printable(edit)}" for edit in shown),
        f"Test it before you publish it: sitewheels smoke {shlex.quote(str(done.wheel))}",
    ]
