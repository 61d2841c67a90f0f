"""Wheel file names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache

from packaging.tags import Tag
from packaging.utils import BuildTag, InvalidWheelFilename, NormalizedName, parse_wheel_filename
from packaging.version import Version

from sitewheels.platform.tags import platform_tags_of
from sitewheels.util.errors import BadInput


@dataclass(frozen=True)
class WheelName:
    project: NormalizedName
    version: Version
    build: BuildTag
    tags: frozenset[Tag]

    @cached_property
    def platform_tags(self) -> list[str]:
        return platform_tags_of(self.tags)

    @property
    def build_number(self) -> int:
        return self.build[0] if self.build else 0


@lru_cache(maxsize=4096)
def parse_name(filename: str) -> WheelName:
    try:
        return WheelName(*parse_wheel_filename(filename))
    except InvalidWheelFilename as error:
        raise BadInput(f"{filename} is not named like a wheel", why=str(error)) from error


def refuse_stray_characters(filename: str) -> None:
    """Refuse a name such as a browser gives to a second download. It parses, with a tag that no installer knows."""
    if stray := re.search(r"[^\w.!+-].*(?=\.whl)", filename, re.ASCII):
        why = f"{stray[0]!r} cannot be part of a wheel's name"
        raise BadInput(f"{filename} is misnamed", why=why, hint="Give it its own name back.")


def renamed(
    filename: str,
    *,
    version: str | None = None,
    build: int | None = None,
    python_tag: tuple[str, str] | None = None,
    platform_tags: Collection[str] | None = None,
) -> str:
    """Return a wheel's file name with the given parts replaced. `python_tag` is an interpreter and an ABI."""
    project, old_version, *old_build, interpreter, abi, old_platforms = filename.removesuffix(".whl").split("-")
    parts = [
        project,
        version or old_version,
        *(old_build if build is None else [str(build)]),
        *(python_tag or (interpreter, abi)),
        old_platforms if platform_tags is None else ".".join(sorted(platform_tags)),
    ]
    return "-".join(parts) + ".whl"


def spelt_project(filename: str) -> str:
    """Return the project's name as the file name spells it, which is how directories inside the wheel spell it."""
    return filename.partition("-")[0]
