"""Asking the real pip and uv which wheel they would take. They run here, told the target's Python and platforms."""

import importlib.util
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from packaging.version import Version

from sitewheels.environments import process
from sitewheels.publish.audience import Audience
from sitewheels.publish.audit import Finding
from sitewheels.publish.entries import Entry
from sitewheels.publish.layout import House
from sitewheels.publish.ranking import hides_behind, manylinux_only, outranks

PIP = (sys.executable, "-I", "-m", "pip", "--disable-pip-version-check", "--no-input")
UV_GLIBCS = (17, 28, *range(31, 41))
AT_ONCE = 200
TIMEOUT_SECONDS = 900

Family = list[Entry]  # the wheels of one version that an audience can install


class NotAsked(Exception):
    """The installer cannot answer for this audience, which says nothing about the wheelhouse."""


class Rejected(Exception):
    pass


def check_installers(house: House, audience: Audience, projects: dict[str, list[Entry]]) -> Iterator[Finding]:
    yield from _blind_spots(audience, projects)
    links = [f"--find-links={(house.root / folder).as_uri()}" for folder in house.find_links(audience.view)]
    routes = {
        "find-links": ["--no-index", *links],
        "index": [f"--index-url={(house.root / audience.view.index).as_uri()}"],
    }
    for installer, ask, seen_as in (("pip", _ask_pip, audience), ("uv", _ask_uv, _as_uv_sees(audience))):
        if not (rounds := _rounds(seen_as, projects)):
            yield Finding("installers", "skipped", f"{installer} on {audience} can install none of the wheels")
            continue
        for route, options in routes.items():
            who = f"{installer} by {route} on {audience}"
            try:
                wrong = [
                    finding
                    for families in rounds
                    for finding in _judge(who, families, ask(seen_as, [*options, *map(_pin, families)]))
                ]
                yield from wrong or [Finding("installers", "passed", who)]
            except NotAsked as error:
                yield Finding("installers", "skipped", str(error))
            except Rejected as error:
                yield Finding("installers", "failed", f"{who} fails: {error}")


def pip_options(audience: Audience) -> list[str]:
    facts = audience.facts
    options = [f"--python-version={Version(audience.full_version).base_version}", "--implementation=cp"]
    return [*options, f"--abi=cp{facts.python.replace('.', '')}", *(f"--platform={each}" for each in facts.platforms())]


def _as_uv_sees(audience: Audience) -> Audience:
    """uv ignores _manylinux.py, and can be told only some glibcs."""
    glibc = Version(audience.facts.glibc).minor
    minor = max((each for each in UV_GLIBCS if each <= glibc), default=UV_GLIBCS[0])
    return replace(audience, facts=replace(audience.facts, manylinux=tuple(range(minor, 4, -1))))


def _rounds(audience: Audience, projects: dict[str, list[Entry]]) -> list[list[Family]]:
    """Each project's newest version, and each older one that offers a choice; one version of a project in a round."""
    rounds: dict[int, list[Family]] = {}
    for entries in projects.values():
        families: dict[Version, Family] = {}
        for entry in sorted(audience.installable(entries), key=lambda each: each.release, reverse=True):
            # `==1.0` cannot ask for 1.0 where there is a 1.0+site.
            if entry.release.local or not any(each.local and each.public == entry.version for each in families):
                families.setdefault(entry.release, []).append(entry)
        asked = [family for at, family in enumerate(families.values()) if at == 0 or len(family) > 1]
        for at, family in enumerate(asked):
            rounds.setdefault(at, []).append(family)
    return [each[start : start + AT_ONCE] for each in rounds.values() for start in range(0, len(each), AT_ONCE)]


def _pin(family: Family) -> str:
    return f"{family[0].name}=={family[0].version}"


def _judge(who: str, families: Sequence[Family], picks: Sequence[str]) -> Iterator[Finding]:
    """A pick is the end of a path: pip gives the folder, uv the file name alone."""
    for family in families:
        taken = [
            entry
            for entry in family
            for name in entry.names
            if any(pick == name or pick.endswith(f"/{entry.folder}/{name}") for pick in picks)
        ]
        better = [entry for entry in family for each in taken if outranks(entry, each)]
        if not taken:
            yield Finding("installers", "failed", f"{who} takes a wheel that is not meant for it, for {_pin(family)}")
        elif better and len(taken) == 1:
            cure = "Yank the first, or build both with the same platform tags."
            yield Finding("installers", "failed", f"{who} takes {taken[0].path} instead of {better[0].path}", cure)
        elif better:
            yield Finding("installers", "failed", f"{who} cannot tell {taken[0].path} from {taken[1].path}")


def _blind_spots(audience: Audience, projects: dict[str, list[Entry]]) -> Iterator[Finding]:
    for entries in projects.values():
        seen = audience.installable(entries)
        for entry in filter(manylinux_only, filter(audience.could_use, entries)):
            if not audience.facts.manylinux:
                detail = f"pip on {audience.target} refuses manylinux wheels, so it cannot see {entry.path}"
                yield Finding("installers", "warning", detail, "Repair it for that target, and publish the result.")
            for rival in seen if entry in seen else ():
                if rival.release == entry.release and hides_behind(entry, rival):
                    detail = f"a pip that ranks linux_* first takes {rival.path} instead of {entry.path}"
                    yield Finding("installers", "warning", detail, "Build both with the same platform tags.")


def _run(argv: Sequence[str], folder: str) -> str:
    """With none of this user's settings, which could offer other wheels."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    env |= {"PIP_CONFIG_FILE": os.devnull, "NO_COLOR": "1", "TMPDIR": folder, "RUST_LOG": "uv=debug"}
    picked: list[str] = []
    transcript = process.Transcript(on_line=lambda line: picked.append(line) if "Selecting: " in line else None)
    done = process.run(argv, env=env, cwd=Path(folder), timeout=TIMEOUT_SECONDS, transcript=transcript)
    if done.timed_out:
        raise NotAsked(f"an installer gave no answer in {TIMEOUT_SECONDS} s")
    if done.status:
        said = [line.strip() for line in done.output.splitlines() if line.strip() and not line.startswith("DEBUG")]
        raise Rejected(" ".join(said[-4:]))
    return "\n".join(picked)


def _ask_pip(audience: Audience, arguments: list[str]) -> list[str]:
    if not importlib.util.find_spec("pip"):
        raise NotAsked("pip is not installed")
    options = [
        "--dry-run",
        "--no-deps",
        "--no-cache-dir",
        "--only-binary=:all:",
        "--target=none",
        "--report=report.json",
    ]
    with tempfile.TemporaryDirectory() as folder:
        _run([*PIP, "install", "--quiet", *options, *pip_options(audience), *arguments], folder)
        report = json.loads(Path(folder, "report.json").read_bytes())
    return [unquote(each["download_info"]["url"]) for each in report["install"]]


def _ask_uv(audience: Audience, arguments: list[str]) -> list[str]:
    facts = audience.facts
    if not (uv := shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)):
        raise NotAsked("uv is not installed")
    python = facts.executable if facts.python.endswith("t") else sys.executable
    if not os.path.exists(python):
        raise NotAsked(f"uv needs a Python {facts.python} on this machine; try `verify --python {facts.python}`")
    minor = max(facts.manylinux)
    options = ["--dry-run", "--no-deps", "--no-cache", "--no-config", "--offline", "--verbose", "--target=none"]
    options += [f"--python={python}", f"--python-version={Version(audience.full_version).base_version}"]
    options += [f"--python-platform={facts.machine}-manylinux_2_{minor}"]
    with tempfile.TemporaryDirectory() as folder:
        said = _run([uv, "pip", "install", *options, *arguments], folder)
    if not (picks := re.findall(r"Selecting: \S+ \[\w+\] \((\S+\.whl)\)", said)):
        raise NotAsked("this version of uv does not say which files it takes")
    return picks
