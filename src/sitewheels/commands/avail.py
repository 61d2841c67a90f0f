"""`sitewheels avail`, which selects and prints as the Alliance's `avail_wheels` does."""

import argparse
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sitewheels import ui
from sitewheels.config.values import python_version
from sitewheels.context import Context, Outcome
from sitewheels.errors import BadInput
from sitewheels.probe.cpu import cpu_level
from sitewheels.publish import selection
from sitewheels.publish.entries import Entry
from sitewheels.publish.layout import GENERIC, View, arch_of, existing_house, folder_rank, layer_of
from sitewheels.publish.options import add_wheelhouse
from sitewheels.publish.ranking import outranks
from sitewheels.publish.selection import Wanted, parse_wanted

COLUMNS: dict[str, Callable[[Entry], str]] = {
    "name": lambda entry: entry.name,
    "version": lambda entry: entry.release.public,
    "localversion": lambda entry: entry.release.local or "",
    "build": lambda entry: "".join(map(str, entry.wheel.build)),
    "python": lambda entry: ",".join(sorted({tag.interpreter for tag in entry.wheel.tags})),
    "abi": lambda entry: ",".join(sorted({tag.abi for tag in entry.wheel.tags})),
    "platform": lambda entry: ",".join(sorted({tag.platform for tag in entry.wheel.tags})),
    "arch": lambda entry: arch_of(entry.folder),
    "layer": lambda entry: layer_of(entry.folder),
    "glibc": lambda entry: entry.glibc,
    "tested": lambda entry: ",".join(entry.tested) + (" (override)" if entry.override else ""),
    "yanked": lambda entry: entry.yanked,
}
USUAL = ["name", "version", "python", "arch", "glibc", "tested"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_many(short: str, flag: str, metavar: str, meaning: str) -> None:
        parser.add_argument(short, flag, nargs="+", action="extend", default=[], metavar=metavar, help=meaning)

    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="names, globs or requirements (default: all)")
    add_wheelhouse(parser)
    add_many("-n", "--name", "PATTERN", "more names")
    add_many("-r", "--requirement", "FILE", "what these requirements files name")
    parser.add_argument("-v", "--version", metavar="VERSION", help="this version, such as 0.10.3 or '0.10.*'")
    add_many("-p", "--python", "X.Y", "for these Pythons (default: the loaded python module's, or all)")
    add_many("-a", "--arch", "LEVEL", "at these CPU levels (default: those that this machine runs)")
    for what, meaning in (("versions", "version and build"), ("pythons", "Python"), ("archs", "CPU level and layer")):
        parser.add_argument(f"--all-{what}", f"--all_{what}", action="store_true", help=f"every {meaning}")
    parser.add_argument("--all", action="store_true", help="all three of those")
    parser.add_argument("--yanked", action="store_true", help="yanked wheels too, with the reason")
    parser.add_argument("--column", nargs="+", choices=COLUMNS, metavar="NAME", help="from: %(choices)s")
    parser.add_argument("--raw", action="store_true", help="print file names alone")
    parser.add_argument("--not-available", action="store_true", help="add a row for what was asked for and not found")
    parser.add_argument("--not-available-only", action="store_true", help="print those rows alone")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    house = existing_house(args.wheelhouse or context.site.wheelhouse)
    shown: dict[str, Entry] = {}
    missing, hidden = [], False
    pythons, level = _pythons(args), cpu_level()
    for wanted in _wanted(args):
        found = selection.find(house, wanted)
        chosen = _choose(args, found, pythons, View(context.site.settings.layer, level))
        shown |= {entry.path: entry for entry in chosen}
        if not chosen:
            missing.append(str(wanted))
            hidden = hidden or bool(found)
    entries = sorted(shown.values(), key=lambda e: (e.release, folder_rank(e.folder), e.wheel.build), reverse=True)
    entries = [] if args.not_available_only else sorted(entries, key=lambda entry: entry.name)
    if hidden:
        ui.note("the wheelhouse has wheels that this selection leaves out: try --all --yanked")
    if args.json:
        wheels = [{**{key: cell(each) for key, cell in COLUMNS.items()}, **_exact(each)} for each in entries]
        return Outcome("", {"wheelhouse": house.root, "wheels": wheels, "not_available": missing})
    absent = missing if args.not_available or args.not_available_only else []
    if missing and not absent:
        ui.note(f"not available: {', '.join(missing)}")
    if args.raw:
        return Outcome("\n".join([*(entry.filename for entry in entries), *absent]))
    columns = args.column or _columns(entries, args.yanked)
    rows = [[COLUMNS[column](entry).strip() or "-" for column in columns] for entry in entries]
    rows += [[name, *["-"] * (len(columns) - 1)] for name in absent]
    return Outcome(ui.table(columns, rows) if rows else "")


def _wanted(args: argparse.Namespace) -> list[Wanted]:
    texts = [*args.patterns, *args.name]
    if args.requirement:
        from sitewheels.config.requirements import read_requirements  # slow to import, and seldom needed

        read = [each for file in args.requirement for each in read_requirements(Path(file))]
        texts += [str(each) for each in read if not isinstance(each, Path)]
    wanted = [parse_wanted(text) for text in texts or ([] if args.requirement else ["*"])]
    pin = parse_wanted(f"any=={args.version}").versions if args.version else ""
    return [Wanted(each.pattern, each.versions & pin) for each in wanted]


def _pythons(args: argparse.Namespace) -> list[str]:
    if args.all or args.all_pythons:
        return []
    if not args.python:
        with suppress(BadInput):  # none is loaded, or one that no wheel of ours suits
            return [python_version(os.environ.get("EBVERSIONPYTHON", ""))]
    return [python_version(part) for text in args.python for part in re.findall(r"[^,]+", text)]


def _choose(args: argparse.Namespace, entries: list[Entry], pythons: list[str], here: View) -> list[Entry]:
    entries = selection.for_pythons([each for each in entries if args.yanked or not each.yanked], pythons)
    if not (args.all or args.all_archs):
        if here.layer:
            entries = [each for each in entries if each.folder == GENERIC or layer_of(each.folder) == here.layer]
        if archs := [part for text in args.arch for part in text.split(",")]:
            entries = selection.for_archs(entries, archs)
        else:
            entries = [each for each in entries if View(layer_of(each.folder), here.level).sees(each.folder)]
    if args.all or args.all_versions:
        return entries
    families: dict[tuple[str, str, str], list[Entry]] = {}
    for entry in entries if args.version else selection.newest(entries):
        families.setdefault((entry.name, entry.version, entry.folder), []).append(entry)
    return [
        entry
        for family in families.values()
        for entry in family
        if not any(
            outranks(other, entry) and not other.yanked and other.wheel.tags >= entry.wheel.tags for other in family
        )
    ]


def _columns(entries: list[Entry], yanked: bool) -> list[str]:
    """The usual ones, and those without which two rows would look alike."""
    columns = list(USUAL)
    for extra in ("layer", "abi", "localversion", "build", "platform"):
        rows = [tuple(COLUMNS[column](entry) for column in columns[:-2]) for entry in entries]
        if len({(row, COLUMNS[extra](entry)) for row, entry in zip(rows, entries, strict=True)}) > len(set(rows)):
            columns.insert(-2, extra)
    return [*columns, "yanked"] if yanked else columns


def _exact(entry: Entry) -> dict[str, object]:
    return {key: getattr(entry, key) for key in ("path", "sha256", "size", "tested", "adopted", "override", "aliases")}
