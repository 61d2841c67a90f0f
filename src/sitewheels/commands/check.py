"""`sitewheels check WHEEL...`"""

import argparse
import shlex
from pathlib import Path

import cattrs

from sitewheels.commands import options
from sitewheels.context import Context, Outcome
from sitewheels.errors import Refused
from sitewheels.record import load_record
from sitewheels.repair.grafting import Sources
from sitewheels.repair.judge import Verdict, judge
from sitewheels.repair.package import read_package
from sitewheels.repair.places import Places
from sitewheels.repair.report import describe_findings, describe_verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL", help="any wheel, upstream's too")
    parser.add_argument("--glibc", metavar="X.Y", help="instead of targets, a typical system with this glibc")
    options.add_targets(parser)
    options.add_offline(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    sources = Sources(context.site.settings.exclude)
    places = Places(context, args.glibc, args.target)
    flags = ["--glibc", args.glibc] if args.glibc else ["--target", ",".join(args.target)] if args.target else []
    flags += ["--site", str(args.site)] if args.site else []
    lines, documents = [], []
    for wheel in dict.fromkeys(args.wheels):
        with context.cache.scratch("check") as work:
            package = read_package(wheel, work)
        cpu = load_record(wheel).cpu
        verdicts = [
            judge(package, each, sources, cpu=cpu, build_dirs=[context.cache.root]) for each in places.systems(wheel)
        ]
        floor = package.floor
        warnings = dict.fromkeys(warning for verdict in verdicts for warning in verdict.warnings)
        command = shlex.join(["sitewheels", "repair", str(wheel), *flags])
        details = [line for verdict in verdicts for line in describe_verdict(verdict, command)]
        lines += [f"{wheel.name}{f' (needs glibc {floor})' if floor else ''}"]
        lines += [f"  {line}" for line in [*details, *describe_findings(warnings, "warning: ")]]
        loads = not any(verdict.obstacles for verdict in verdicts)
        documents.append(
            {
                "wheel": wheel,
                "machine": package.machine,
                "glibc": floor,
                "loads": loads,
                "targets": list(map(_document, verdicts)),
            }
        )
    status = 0 if all(document["loads"] for document in documents) else Refused.status
    return Outcome("\n".join(lines), {"wheels": documents}, status)


def _document(verdict: Verdict) -> dict[str, object]:
    return {
        "target": verdict.system,
        "loads": not verdict.obstacles,
        "curable": all(finding.curable for finding in verdict.obstacles),
        "obstacles": cattrs.unstructure(verdict.obstacles),
        "warnings": cattrs.unstructure(verdict.warnings),
    }
