"""Flags that several commands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from sitewheels.config.values import python_version


def add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, meaning: str) -> None:
    """A flag that may be repeated, or given several values with commas."""
    parser.add_argument(
        flag, action="extend", type=_split, default=[], metavar=metavar, help=f"{meaning}; repeat it or use commas"
    )


def add_targets(parser: argparse.ArgumentParser) -> None:
    add_list(parser, "--target", "NAME", "where the wheels must run (default: the site's targets)")


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("dist"), metavar="DIR", help="where wheels go (default: dist)")


def add_offline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help="use the cache alone, and name what it lacks")


def pythons(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(python_version(value) for value in values))


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
