"""`sitewheels smoke WHEEL...`"""

import argparse
from pathlib import Path

import cattrs

from sitewheels.commands import options
from sitewheels.context import Context, Outcome
from sitewheels.errors import BadInput
from sitewheels.files import write_text
from sitewheels.smoke.beside import parse_requirement
from sitewheels.smoke.junit import junit_xml
from sitewheels.smoke.report import render
from sitewheels.smoke.stage import smoke_wheel, verdict
from sitewheels.smoke.trial import DEFAULT_TIMEOUT_SECONDS, Options
from sitewheels.wheels import parse_name, read_metadata

LONGEST_TIMEOUT_SECONDS = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL", help="any wheel, upstream's too")
    options.add_targets(parser)
    options.add_list(parser, "--python", "X.Y", "the Pythons to try (default: one that fits the wheel)")
    parser.add_argument(
        "--tokenizer", action="append", type=Path, default=[], metavar="FILE",
        help="a tokenizer.json that must load and work; may be repeated",
    )  # fmt: skip
    parser.add_argument(
        "--with", action="append", default=[], dest="extras", metavar="REQ",
        help="a package to install beside the wheel, such as transformers, for its checks; may be repeated",
    )  # fmt: skip
    parser.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT_SECONDS, metavar="SECONDS",
        help="for each check (default: %(default)g)",
    )  # fmt: skip
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
    options.add_offline(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    if not 0 < args.timeout <= LONGEST_TIMEOUT_SECONDS:
        raise BadInput(f"--timeout cannot be {args.timeout:g}", cure="Give seconds, above 0 and at most a day.")
    targets, pythons = context.site.target_names(args.target), options.pythons(args.python)
    files, extras = tuple(map(_tokenizer_file, args.tokenizer)), tuple(map(parse_requirement, args.extras))
    chosen = Options(files, extras, args.timeout, companions=tuple(args.wheels))
    for wheel in args.wheels:  # a slip in the last should not wait for the jobs of the first
        parse_name(wheel.name)
        read_metadata(wheel)
    if args.junit and args.junit.is_dir():
        raise BadInput(f"--junit: {args.junit} is a folder", cure="Name a file, such as smoke.xml.")
    tried = {
        wheel: smoke_wheel(context, wheel, targets, pythons=pythons, options=chosen)
        for wheel in dict.fromkeys(args.wheels)
    }
    if args.junit:
        write_text(args.junit, junit_xml(tried))
    statuses = {wheel: verdict(results, named=bool(args.target)) for wheel, results in tried.items()}
    documents = [
        {"wheel": wheel, "passed": not statuses[wheel], "results": cattrs.unstructure(results)}
        for wheel, results in tried.items()
    ]
    words = {0: "passed", 1: "did not pass", 3: "could not be tried on every target"}
    text = "\n\n".join(f"{render(tried[wheel])}\n\n{wheel.name} {words[status]}" for wheel, status in statuses.items())
    return Outcome(text, {"wheels": documents}, min(filter(None, statuses.values()), default=0))


def _tokenizer_file(path: Path) -> Path:
    """Not resolved: in a Hugging Face cache the file is a link, and the rest of the model lies beside the link."""
    path = path.expanduser().absolute()
    return path / "tokenizer.json" if path.is_dir() else path
