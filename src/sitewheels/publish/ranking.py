"""File names that make installers take the right wheel.

Among the wheels of one version, pip and uv compare compatibility tags first and build tags second, and ignore folders.
So each CPU level has its own band of build numbers, and a rebuild takes the next number in its band. Where that is not
enough (a worse wheel has a better tag, or adopted wheels share one name) the better wheel gets an alias: a second name
with the rival's tag, which only installers that accept its own tags can see.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from packaging.tags import Tag

from sitewheels.environments.facts import python_tags
from sitewheels.probe.facts import OLD_MANYLINUX
from sitewheels.publish.entries import Entry, parsed_name
from sitewheels.publish.layout import GENERIC, folder_rank, layer_of, level_of

BANDS = {"generic": 1000, "x86-64-v2": 2000, "x86-64-v3": 3000, "x86-64-v4": 4000}
PYTHONS = (*(f"3.{minor}" for minor in range(8, 21)), *(f"3.{minor}t" for minor in range(13, 21)))


def published_name(filename: str, folder: str, entries: Iterable[Entry]) -> str:
    wheel = parsed_name(filename)
    family = [each for each in entries if each.folder == folder and each.release == wheel.version]
    earlier = [name for each in family for name in each.names if _same_kind(name, filename)]
    if folder == GENERIC and not earlier:
        return filename
    return _renamed(filename, max([_band(folder), *(_number(name) + 1 for name in earlier)]))


def outranks(entry: Entry, rival: Entry) -> bool:
    """Whether an installer that could take either of these wheels of one version should take `entry`."""
    if entry.folder == rival.folder:
        return entry.wheel.build > rival.wheel.build and _same_kind(entry.filename, rival.filename)
    side_by_side = rival.folder == GENERIC or layer_of(rival.folder) == layer_of(entry.folder)
    return side_by_side and folder_rank(entry.folder) > folder_rank(rival.folder)


def with_aliases(family: Sequence[Entry]) -> list[Entry]:
    """The wheels of one version, each with the names that it needs to beat those that it outranks."""
    done: list[Entry] = []
    for entry in sorted(family, key=lambda each: (folder_rank(each.folder), each.wheel.build)):
        rivals = [name for each in done if outranks(entry, each) for name in each.names]
        lacking = {tag for rival in rivals for tag in _lacking(entry, rival)}
        taken = {name for each in (*family, *done) if each.folder == entry.folder for name in each.names}
        for python in sorted({(tag.interpreter, tag.abi) for tag in lacking}):
            platforms = sorted({tag.platform for tag in lacking if (tag.interpreter, tag.abi) == python})
            number = max(_band(entry.folder), _number(entry.filename), *(_number(name) + 1 for name in rivals))
            while (alias := _renamed(entry.filename, number, [*python, ".".join(platforms)])) in taken:
                number += 1
            entry = replace(entry, aliases=(*entry.aliases, alias))
        done.append(entry)
    return done


def hides_behind(entry: Entry, rival: Entry) -> bool:
    """The case that no alias can mend: some pips put linux_x86_64 first, and a manylinux wheel may not claim it."""
    shared = pythons_of(entry.wheel.tags) & pythons_of(rival.wheel.tags)
    return bool(shared) and outranks(entry, rival) and manylinux_only(entry) and _has(rival, "linux_")


def more_exact(rival: Entry, entry: Entry) -> bool:
    """Whether some Python that takes both ranks `rival` first by its ABI, as cp311 comes before abi3."""
    best = ((own, _narrower(own, other)) for own in entry.wheel.tags for other in rival.wheel.tags)
    return any(tag and (tag.interpreter, tag.abi) != (own.interpreter, own.abi) for own, tag in best)


def manylinux_only(entry: Entry) -> bool:
    return _has(entry, "manylinux") and not _has(entry, "linux_")


def pythons_of(tags: Iterable[Tag]) -> set[str]:
    return {python for tag in tags for python in _preferences(tag.interpreter, tag.abi)}


def glibc_of(platform: str) -> int | None:
    """N, for a platform tag that promises glibc 2.N."""
    if found := re.match(r"manylinux_2_(\d+)_", platform):
        return int(found[1])
    return next((minor for minor, old in OLD_MANYLINUX.items() if platform.startswith(f"{old}_")), None)


def _has(entry: Entry, platform: str) -> bool:
    return any(tag.platform.startswith(platform) for tag in entry.wheel.tags)


def _lacking(entry: Entry, rival: str) -> Iterator[Tag]:
    theirs, ours = parsed_name(rival), [parsed_name(name) for name in entry.names]
    for tag in {_narrower(own, other) for own in entry.wheel.tags for other in theirs.tags}:
        if tag and not any(tag in each.tags and (tag not in theirs.tags or each.build > theirs.build) for each in ours):
            yield tag


@cache
def _narrower(one: Tag, other: Tag) -> Tag | None:
    """The tag of exactly those installers that accept both; they rank it no lower than either."""
    if one == other:
        return one
    first, second = (_preferences(tag.interpreter, tag.abi) for tag in (one, other))
    python = next((each for each in first if each in second), None)
    machines = {re.sub(r"^(many)?linux(_\d+_\d+|\d+)?_", "", tag.platform) for tag in (one, other)} - {"any"}
    if not python or len(machines) > 1:
        return None
    narrow = one if first[python] <= second[python] else other
    platform = max(one.platform, other.platform, key=lambda name: (name != "any", glibc_of(name) or 0, name))
    return Tag(narrow.interpreter, narrow.abi, platform)


@cache
def _preferences(interpreter: str, abi: str) -> dict[str, int]:
    """For each Python that accepts this pair, its place in that Python's order."""
    pair = (interpreter, abi)
    return {python: _pairs(python).index(pair) for python in PYTHONS if pair in _pairs(python)}


@cache
def _pairs(python: str) -> list[tuple[str, str]]:
    return [(tag.interpreter, tag.abi) for tag in python_tags(python, ["any"])]


def _same_kind(one: str, other: str) -> bool:
    """A rebuild, rather than a wheel for another Python or machine."""
    return any(
        (a.interpreter, a.abi, a.platform == "any") == (b.interpreter, b.abi, b.platform == "any") and _narrower(a, b)
        for a in parsed_name(one).tags
        for b in parsed_name(other).tags
    )


def _band(folder: str) -> int:
    return 0 if folder == GENERIC else BANDS[level_of(folder)]


def _number(filename: str) -> int:
    build = parsed_name(filename).build
    return build[0] if build else 0


def _renamed(filename: str, number: int, tags: Sequence[str] = ()) -> str:
    parts = filename.removesuffix(".whl").split("-")
    return "-".join([*parts[:2], str(number), *(tags or parts[-3:])]) + ".whl"
