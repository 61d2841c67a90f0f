"""What a repair is asked to reach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sitewheels.environments.facts import Facts
from sitewheels.repair.glibc import parse_release


@dataclass(frozen=True)
class Goal:
    glibc: str = ""  # the oldest that must load the wheel; empty to leave its symbols as they are
    targets: tuple[Facts, ...] = ()
    mode: Literal["portable", "site"] = "portable"
    rpaths: tuple[str, ...] = ()
    add_origin: bool = False
    libraries: Mapping[str, Path] = field(default_factory=dict)  # by soname, copies of the stack's libraries
    library_dirs: Mapping[str, str] = field(default_factory=dict)  # by soname, where the stack keeps them
    build_dirs: tuple[Path, ...] = ()  # no RPATH may point into these
    exclude: tuple[str, ...] = ()  # patterns of libraries never to copy, beyond the site's


def goal_for(targets: Sequence[Facts], **more: Any) -> Goal:
    return Goal(min((facts.glibc for facts in targets), key=parse_release, default=""), tuple(targets), **more)
