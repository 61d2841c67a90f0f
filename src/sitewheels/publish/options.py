"""Flags that the wheelhouse's commands share."""

import argparse
from pathlib import Path


def add_wheelhouse(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wheelhouse", type=Path, metavar="DIR", help="the wheelhouse (default: the site's)")


def reason(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the reason may not be empty")
    if text.endswith(".whl") and Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is a wheel; give the reason first")
    return " ".join(text.split())
