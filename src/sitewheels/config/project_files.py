"""The requirements in pyproject.toml and in lock files: pylock.toml, uv.lock and poetry.lock."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from sitewheels.config.requirement_set import RequirementSet
from sitewheels.config.requirements import parse_request
from sitewheels.util.errors import BadInput
from sitewheels.util.text import plain, read_text

Table = dict[str, Any]
EXPORT = "Ask for a requirements file instead, such as the output of `pip freeze`."


def read_toml(file: Path, found: RequirementSet) -> None:
    """Add the requirements of a TOML file, whichever of the formats its keys show it to have."""
    try:
        document = tomllib.loads(plain(read_text(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{file} is not valid TOML", why=str(error)) from error
    try:
        if "lock-version" in document:
            _read_pylock(file, document, found)
        elif isinstance(document.get("package"), list):
            _read_package_list(file, document["package"], found)
        else:
            _read_pyproject(file, document, found)
    except (KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"{file} lacks a key, or has one of the wrong type", why=repr(error), hint=EXPORT) from error


def _add(file: Path, text: str, found: RequirementSet) -> None:
    found.add(str(file), text, lambda: parse_request(text, file.parent))


def _read_pyproject(file: Path, document: Table, found: RequirementSet) -> None:
    dependencies = document.get("project", {}).get("dependencies")
    if not isinstance(dependencies, list):
        raise BadInput(f"{file} has no list of `dependencies` under [project]", hint=EXPORT)
    for text in dependencies:
        _add(file, text.strip(), found)


def _read_pylock(file: Path, document: Table, found: RequirementSet) -> None:
    if not document["lock-version"].startswith("1."):
        raise BadInput(f"{file} has lock-version {document['lock-version']}, newer than 1", hint="Upgrade sitewheels.")
    groups = document.get("default-groups", [])

    def settled(test: re.Match[str]) -> str:
        """Replace a test for an extra or a group with one of the same truth, as an installer has it by default."""
        holds = (test["set"] == "dependency_groups" and test["name"] in groups) != bool(test["not"])
        return 'os_name != ""' if holds else 'os_name == ""'

    for package in document.get("packages", []):
        marker = re.sub(
            r"""["'](?P<name>[^"']*)["']\s+(?P<not>not\s+)?in\s+(?P<set>extras|dependency_groups)""",
            settled,
            package.get("marker", ""),
        )
        _add(file, f"{package['name']}{_pylock_source(package)} ; {marker}".removesuffix(" ; "), found)


def _pylock_source(package: Table) -> str:
    for key in ("vcs", "archive", "directory"):
        if source := package.get(key):
            place = source.get("url") or f"./{source['path']}".replace(".//", "/")
            if key == "vcs":
                place = f"{source['type']}+{place}@{source['commit-id']}"
            return f" @ {place}" + (f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else "")
    return f"=={package['version']}"


def _read_package_list(file: Path, packages: list[Table], found: RequirementSet) -> None:
    """Read uv.lock or poetry.lock. uv's also lists what only other systems need, so it is followed from its project."""
    own = [each for each in packages if {"editable", "virtual"} & each.get("source", {}).keys()]
    others = RequirementSet()
    for package in packages:
        if package not in own:
            markers = package.get("resolution-markers") or [package.get("markers")]
            marker = " or ".join(f"({each})" for each in markers if isinstance(each, str))
            _add(file, f"{package['name']}{_locked_source(package)} ; {marker}".removesuffix(" ; "), others)
    found.extend(
        others, as_constraints=bool(own) and all(isinstance(each.wanted, Requirement) for each in others.lines)
    )
    if found.constraints:
        found.is_lock = True
        for text in _direct_dependencies(own):
            _add(file, text, found)


def _locked_source(package: Table) -> str:
    source = package.get("source", {})
    if "git" in source:
        return f" @ git+{re.sub(r'[?#].*', '', source['git'])}@{source['git'].partition('#')[2]}"
    if source.get("type") == "git":
        return f" @ git+{source['url']}@{source['resolved_reference']}"
    if path := source.get("path") or source.get("directory"):
        return f" @ ./{path}".replace(".//", "/")
    is_direct = "url" in source and source.get("type") != "legacy"
    return f" @ {source['url']}" if is_direct else f"=={package['version']}"


def _direct_dependencies(own: list[Table]) -> Iterator[str]:
    for dependency in (each for package in own for each in package.get("dependencies", [])):
        if all(dependency["name"] != package["name"] for package in own):
            extras = f"[{','.join(dependency['extra'])}]" if "extra" in dependency else ""
            yield f"{dependency['name']}{extras} ; {dependency.get('marker', '')}".removesuffix(" ; ")
