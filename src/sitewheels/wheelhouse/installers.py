"""The check of `verify` that asks the real pip and uv, with a target's Python and platform, which wheel they take."""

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

from sitewheels.platform.glibc import GlibcVersion
from sitewheels.platform.platform import Platform
from sitewheels.util import process
from sitewheels.util.findings import Finding
from sitewheels.wheelhouse.entries import Entry
from sitewheels.wheelhouse.install_environment import InstallEnvironment
from sitewheels.wheelhouse.layout import Wheelhouse
from sitewheels.wheelhouse.ranking import manylinux_only, outranks, shadowed_by

PIP = (sys.executable, "-I", "-m", "pip", "--disable-pip-version-check", "--no-input")
UV_GLIBCS = tuple(map(GlibcVersion, (17, 28, *range(31, 41))))
AT_ONCE = 200
TIMEOUT_SECONDS = 900

SameRelease = list[Entry]  # the wheels of one version that an environment can install


class InstallerUnavailable(Exception):
    """An installer cannot answer for this environment, which says nothing about the wheelhouse."""


class InstallerFailed(Exception):
    pass


def check_installers(
    wheelhouse: Wheelhouse, environment: InstallEnvironment, projects: dict[str, list[Entry]]
) -> Iterator[Finding]:
    yield from _tag_warnings(environment, projects)
    links = [
        f"--find-links={(wheelhouse.root / directory).as_uri()}"
        for directory in wheelhouse.find_links(environment.view)
    ]
    routes = {
        "find-links": ["--no-index", *links],
        "index": [f"--index-url={(wheelhouse.root / environment.view.index).as_uri()}"],
    }
    for installer, picks_of, seen_as in (
        ("pip", _picks_of_pip, environment),
        ("uv", _picks_of_uv, _as_uv_sees(environment)),
    ):
        if not (rounds := _rounds(seen_as, projects)):
            yield Finding("installers", "skipped", f"{installer} on {environment} can install none of the wheels")
            continue
        for route, options in routes.items():
            who = f"{installer} by {route} on {environment}"
            try:
                wrong = [
                    finding
                    for releases in rounds
                    for finding in _check_picks(who, releases, picks_of(seen_as, [*options, *map(_pin, releases)]))
                ]
                yield from wrong or [Finding("installers", "passed", who)]
            except InstallerUnavailable as error:
                yield Finding("installers", "skipped", str(error))
            except InstallerFailed as error:
                yield Finding("installers", "failed", f"{who} fails: {error}")


def _pip_options(platform: Platform) -> list[str]:
    return [
        f"--python-version={Version(platform.python_release).base_version}",
        "--implementation=cp",
        f"--abi={platform.python.abi_tag}",
        *(f"--platform={tag}" for tag in platform.platform_tags()),
    ]


def _as_uv_sees(environment: InstallEnvironment) -> InstallEnvironment:
    """Return the environment as uv can be told it: uv ignores _manylinux.py, and knows only some glibc versions."""
    platform = environment.platform
    glibc = max((each for each in UV_GLIBCS if each <= platform.glibc), default=UV_GLIBCS[0])
    return replace(environment, platform=platform.with_manylinux(glibc))


def _rounds(environment: InstallEnvironment, projects: dict[str, list[Entry]]) -> list[list[SameRelease]]:
    """Group the releases to ask for into installer runs, with at most one release of a project in each.

    Each project's newest release is included, and each older one that has several wheels.
    """
    rounds: dict[int, list[SameRelease]] = {}
    for entries in projects.values():
        releases: dict[Version, SameRelease] = {}
        for entry in sorted(environment.installable(entries), key=lambda each: each.release, reverse=True):
            # `==1.0` cannot ask for 1.0 where there is a 1.0+site.
            if entry.release.local or not any(each.local and each.public == entry.version for each in releases):
                releases.setdefault(entry.release, []).append(entry)
        asked = [entries for at, entries in enumerate(releases.values()) if at == 0 or len(entries) > 1]
        for at, entries in enumerate(asked):
            rounds.setdefault(at, []).append(entries)
    return [each[start : start + AT_ONCE] for each in rounds.values() for start in range(0, len(each), AT_ONCE)]


def _pin(entries: SameRelease) -> str:
    return f"{entries[0].name}=={entries[0].version}"


def _check_picks(who: str, releases: Sequence[SameRelease], picks: Sequence[str]) -> Iterator[Finding]:
    """Report each release for which an installer took the wrong wheel. pip gives paths, and uv only file names."""
    for entries in releases:
        taken = [
            entry
            for entry in entries
            for name in entry.names
            if any(pick == name or pick.endswith(f"/{entry.directory}/{name}") for pick in picks)
        ]
        better = [entry for entry in entries for each in taken if outranks(entry, each)]
        if not taken:
            yield Finding("installers", "failed", f"{who} takes a wheel that is not meant for it, for {_pin(entries)}")
        elif better and len(taken) == 1:
            hint = "Yank the first, or build both with the same platform tags."
            yield Finding("installers", "failed", f"{who} takes {taken[0].path} instead of {better[0].path}", hint)
        elif better:
            yield Finding("installers", "failed", f"{who} cannot tell {taken[0].path} from {taken[1].path}")


def _tag_warnings(environment: InstallEnvironment, projects: dict[str, list[Entry]]) -> Iterator[Finding]:
    for entries in projects.values():
        seen = environment.installable(entries)
        for entry in filter(manylinux_only, environment.installable_but_for_tag(entries)):
            if not environment.platform.manylinux:
                detail = f"pip on {environment.target} refuses manylinux wheels, so it cannot see {entry.path}"
                yield Finding("installers", "warning", detail, "Repair it for that target, and publish the result.")
            if entry not in seen:
                continue
            for rival in seen:
                if rival.release == entry.release and shadowed_by(entry, rival):
                    detail = f"a pip that ranks linux_* first takes {rival.path} instead of {entry.path}"
                    yield Finding("installers", "warning", detail, "Build both with the same platform tags.")


def _run(argv: Sequence[str], directory: str) -> str:
    """Run an installer without the user's settings, which could offer other wheels. Return uv's `Selecting:` lines."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    env |= {"PIP_CONFIG_FILE": os.devnull, "NO_COLOR": "1", "TMPDIR": directory, "RUST_LOG": "uv=debug"}
    picked: list[str] = []
    transcript = process.Transcript(on_line=lambda line: picked.append(line) if "Selecting: " in line else None)
    done = process.run(argv, env=env, cwd=Path(directory), timeout=TIMEOUT_SECONDS, transcript=transcript)
    if done.timed_out:
        raise InstallerUnavailable(f"an installer gave no answer in {TIMEOUT_SECONDS} s")
    if done.status:
        output = [line.strip() for line in done.output.splitlines() if line.strip() and not line.startswith("DEBUG")]
        raise InstallerFailed(" ".join(output[-4:]))
    return "\n".join(picked)


def _picks_of_pip(environment: InstallEnvironment, arguments: list[str]) -> list[str]:
    if not importlib.util.find_spec("pip"):
        raise InstallerUnavailable("pip is not installed")
    options = [
        "--dry-run",
        "--no-deps",
        "--no-cache-dir",
        "--only-binary=:all:",
        "--target=none",
        "--report=report.json",
    ]
    with tempfile.TemporaryDirectory() as directory:
        _run([*PIP, "install", "--quiet", *options, *_pip_options(environment.platform), *arguments], directory)
        report = json.loads(Path(directory, "report.json").read_bytes())
    return [unquote(each["download_info"]["url"]) for each in report["install"]]


def _picks_of_uv(environment: InstallEnvironment, arguments: list[str]) -> list[str]:
    platform = environment.platform
    if not (uv := shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)):
        raise InstallerUnavailable("uv is not installed")
    python = platform.executable if platform.python.free_threaded else sys.executable
    if not os.path.exists(python):
        raise InstallerUnavailable(
            f"uv needs a Python {platform.python} on this machine; try `verify --python {platform.python}`"
        )
    options = ["--dry-run", "--no-deps", "--no-cache", "--no-config", "--offline", "--verbose", "--target=none"]
    options += [f"--python={python}", f"--python-version={Version(platform.python_release).base_version}"]
    options += [f"--python-platform={platform.architecture}-manylinux_2_{max(platform.manylinux).minor}"]
    with tempfile.TemporaryDirectory() as directory:
        output = _run([uv, "pip", "install", *options, *arguments], directory)
    if not (picks := re.findall(r"Selecting: \S+ \[\w+\] \((\S+\.whl)\)", output)):
        raise InstallerUnavailable("this version of uv does not say which files it takes")
    return picks
