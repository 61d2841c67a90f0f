"""Flags that several commands share."""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sitewheels.config import values
from sitewheels.config.context import Context
from sitewheels.platform.python import PythonVersion
from sitewheels.wheelhouse.layout import open_wheelhouse


def add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, meaning: str) -> None:
    """Add a flag that may be repeated, or given several values with commas."""
    parser.add_argument(
        flag, action="extend", type=_split, default=[], metavar=metavar, help=f"{meaning}; repeat it or use commas"
    )


def add_targets(parser: argparse.ArgumentParser) -> None:
    add_list(parser, "--target", "NAME", "where the wheels must run (default: the site's targets)")


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("dist"), metavar="DIR", help="where wheels go (default: dist)")


def add_offline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help="use the cache alone, and name what it lacks")


def add_max_download(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--max-download", metavar="SIZE", help="download this much unasked (default: the site's limit)")


def with_max_download(args: argparse.Namespace, context: Context) -> Context:
    if not args.max_download:
        return context
    settings = replace(context.site.settings, max_download=values.size(args.max_download))
    return replace(context, site=replace(context.site, settings=settings))


def add_wheelhouse(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wheelhouse", type=Path, metavar="DIR", help="the wheelhouse (default: the site's)")


def with_wheelhouse(args: argparse.Namespace, context: Context) -> Context:
    settings = replace(
        context.site.settings, wheelhouse=open_wheelhouse(args.wheelhouse or context.site.wheelhouse).root
    )
    return replace(context, site=replace(context.site, settings=settings))


def add_bundles(parser: argparse.ArgumentParser) -> None:
    meaning = "declared bundles (default: all, and every other wheel on offer)"
    parser.add_argument("bundles", nargs="*", metavar="BUNDLE", help=meaning)


def pythons(values: Iterable[str]) -> list[PythonVersion]:
    return list(dict.fromkeys(map(PythonVersion.parse, values)))


def reason(text: str) -> str:
    """Parse the reason for an override or a yank. A wheel's name here means that the reason was left out."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the reason may not be empty")
    if text.endswith(".whl") and Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is a wheel; give the reason first")
    return " ".join(text.split())


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
