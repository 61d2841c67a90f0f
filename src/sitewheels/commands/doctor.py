"""`sitewheels doctor`."""

import argparse
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

from sitewheels import ui
from sitewheels.commands import options
from sitewheels.config.values import python_version
from sitewheels.context import Context, Outcome
from sitewheels.diagnose import tools
from sitewheels.diagnose.check import Check, Status
from sitewheels.diagnose.machine import check_own_folder
from sitewheels.diagnose.stack import examine_stack
from sitewheels.diagnose.target import examine_target
from sitewheels.environments.process import in_parallel
from sitewheels.errors import Refused, Unusable, redact
from sitewheels.probe.facts import own_python

HERE = "this machine"
INDENT = " " * 22


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_list(parser, "--stack", "NAME", "the stacks to try (default: the site's stack)")
    options.add_targets(parser)
    parser.add_argument(
        "--python", metavar="X.Y", help="for those that can choose (default: the site's first, or ours)"
    )
    options.add_offline(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    site = context.site
    stacks, targets = site.stack_names(args.stack), site.target_names(args.target)
    python = python_version(args.python) if args.python else next(iter(site.settings.python), own_python())
    places = [*(site.stacks[name] for name in stacks), *(site.targets[name] for name in targets)]
    folder = check_own_folder(context.cache.root)
    others = [tools.check_patchelf(), tools.check_apptainer(places), tools.check_slurm(places)]
    report = {HERE: [*folder, *others, tools.check_wheelhouse(site.wheelhouse)]}
    if _failed(folder):
        skipped = [Check("start", "skipped", "it needs the work folder")]
        report |= {f"stack {name}": skipped for name in stacks} | {f"target {name}": skipped for name in targets}
    else:
        with ui.step("compile and load tiny libraries"), context.cache.scratch("doctor") as work:
            report |= _examine(context, stacks, targets, python, work)
    failed = [subject for subject, checks in report.items() if _failed(checks)]
    status = Unusable.status if _failed(folder) or set(failed) - {HERE} else Refused.status if failed else 0
    checks = [{"subject": subject, **vars(check)} for subject, checks in report.items() for check in checks]
    return Outcome(redact("\n".join(_lines(report))), {"checks": checks}, status)


def _examine(
    context: Context, stacks: Sequence[str], targets: Sequence[str], python: str, work: Path
) -> dict[str, list[Check]]:
    def folder(*parts: object) -> Path:
        (made := work / "-".join(map(str, parts))).mkdir()
        return made

    tried = in_parallel(lambda at: examine_stack(context, stacks[at], python, folder("stack", at)), range(len(stacks)))
    built = [samples for _, samples in tried if samples]
    loaded = in_parallel(
        lambda at: examine_target(context, targets[at], python, built, folder("target", at)), range(len(targets))
    )
    return {
        **{f"stack {name}": checks for name, (checks, _) in zip(stacks, tried, strict=True)},
        **{f"target {name}": checks for name, checks in zip(targets, loaded, strict=True)},
    }


def _failed(checks: Sequence[Check]) -> bool:
    return any(check.status == "failed" for check in checks)


def _lines(report: Mapping[str, Sequence[Check]]) -> Iterator[str]:
    for subject, checks in report.items():
        yield subject
        for check in checks:
            yield f"  {check.status:9}{check.name:11}{check.detail}"
            yield from (f"{INDENT}| {line}" for line in check.evidence.splitlines())
            yield from textwrap.indent(check.cure, INDENT).splitlines()
    statuses = [check.status for checks in report.values() for check in checks]
    yield "\n" + ", ".join(f"{statuses.count(each)} {each}" for each in get_args(Status))
