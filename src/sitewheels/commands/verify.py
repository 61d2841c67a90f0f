"""`sitewheels verify`."""

import argparse
from collections.abc import Iterator, Sequence

from sitewheels.commands import options
from sitewheels.config.values import CPU_LEVELS
from sitewheels.context import Context, Outcome
from sitewheels.errors import BadInput, Refused, Unusable, nearest
from sitewheels.publish.audit import Finding
from sitewheels.publish.editing import editing
from sitewheels.publish.layout import FOLDER_LEVELS, existing_house
from sitewheels.publish.options import add_wheelhouse
from sitewheels.publish.verification import check_targets, check_tree

CHECKS = ("hashes", "index", "permissions", "targets", "installers", "dependencies", "public")
MOST_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="project names or globs (default: all)")
    add_wheelhouse(parser)
    parser.add_argument(
        "--rebuild", action="store_true", help="first make the index again, adopting wheels that have no record"
    )
    parser.add_argument("--files-only", action="store_true", help="check the tree alone; ask no target or installer")
    options.add_targets(parser)
    options.add_list(parser, "--python", "X.Y", "for targets that can choose (default: enough to see every wheel)")
    options.add_list(parser, "--cpu", "LEVEL", "try these CPU levels (default: each target's own)")
    parser.add_argument("--offline", action="store_true", help="do not compare with public releases")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    targets, pythons = context.site.target_names(args.target), options.pythons(args.python)
    for level in args.cpu:
        if level not in FOLDER_LEVELS:
            raise BadInput(f"there is no CPU level {level!r}", cure=nearest(level, CPU_LEVELS))
    house = existing_house(args.wheelhouse or context.site.wheelhouse)
    if args.rebuild:
        with editing(house.root, rebuild=True) as editor:
            house = editor.house
    elif not house.description:
        cure = "`sitewheels verify --rebuild` adopts it where it is, and moves or changes no wheel."
        raise Refused(f"{house.root} has wheels but no index", cure=cure)
    projects, findings = check_tree(house, args.patterns)
    if args.files_only:
        findings += [Finding(check, "skipped", "--files-only") for check in CHECKS[-3:]]
    else:
        findings += check_targets(context, house, projects, targets, pythons, [FOLDER_LEVELS[e] for e in args.cpu])
    findings = sorted(dict.fromkeys(findings), key=lambda each: CHECKS.index(each.check))
    failed, unusable = any(e.status == "failed" for e in findings), any(e.check == "targets" for e in findings)
    status = Refused.status if failed else Unusable.status if unusable else 0
    document = {"wheelhouse": house.root, "findings": [vars(each) for each in findings]}
    return Outcome("\n".join(_lines(findings)), document, status)


def _lines(findings: Sequence[Finding]) -> Iterator[str]:
    groups: dict[tuple[str, str, str], list[str]] = {}
    for each in findings:
        groups.setdefault((each.check, each.status, each.cure), []).append(each.detail)
    for (check, status, cure), details in groups.items():
        more = [f"and {len(details) - MOST_LINES} more, which --json lists"] if len(details) > MOST_LINES else []
        yield from (f"{status:8}{check:14}{detail}" for detail in [*details[:MOST_LINES], *more])
        if cure:
            yield f"{'':22}{cure}"
    statuses = [each.status for each in findings]
    yield "\n" + ", ".join(f"{statuses.count(each)} {each}" for each in ("failed", "warning", "skipped", "passed"))
