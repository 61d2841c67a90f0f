"""What a command returns."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    text: str  # for people
    document: Mapping[str, object]  # for `--json`: one of the types in documents.py
    status: int = 0
