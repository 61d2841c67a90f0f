"""Reading a source tree's metadata and build system, without running any of its code."""

import tomllib
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sitewheels.util.errors import BadInput
from sitewheels.util.text import read_text
from sitewheels.wheel.metadata import Metadata

LEGACY_BACKEND = "setuptools.build_meta:__legacy__"


@dataclass(frozen=True)
class Project:
    name: str
    version: Version | None
    requires_python: str
    dependencies: tuple[Requirement, ...]
    backend: str
    backend_path: tuple[str, ...]
    build_requires: tuple[str, ...]
    manifest: str  # Cargo.toml from the top of the source; empty if it has no Rust
    features: tuple[str, ...] | None  # None where only running setup.py would tell


def read_project(root: Path, fallback_name: str) -> Project:
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise BadInput(f"{fallback_name} is not a Python project: it has no pyproject.toml or setup.py")
    pyproject = read_toml(root / "pyproject.toml")
    project, system, tools = (pyproject.get(table, {}) for table in ("project", "build-system", "tool"))
    info = Metadata.parse((root / "PKG-INFO").read_bytes() if (root / "PKG-INFO").is_file() else b"")
    manifest = _manifest(root, tools)
    crate = read_toml(root / manifest).get("package", {}) if manifest else {}
    backend = system.get("build-backend", LEGACY_BACKEND)
    requires = system.get("requires", ["setuptools", "setuptools-rust"] if manifest else ["setuptools"])
    if backend.startswith("setuptools"):  # an older one asks for wheel only once it runs, when the network is off
        requires = [*requires, "wheel"]
    try:
        return Project(
            name=canonicalize_name(info.name or project.get("name") or crate.get("name") or fallback_name),
            version=_version(info.version or project.get("version") or crate.get("version")),
            requires_python=info.requires_python or project.get("requires-python", ""),
            dependencies=tuple(
                map(Requirement, info.requires_dist or project.get("dependencies") or _egg_requires(root))
            ),
            backend=backend,
            backend_path=tuple(system.get("backend-path", ())),
            build_requires=tuple(str(Requirement(each)) for each in requires),
            manifest=manifest,
            features=tuple(tools.get("maturin", {}).get("features", ())) if backend == "maturin" else None,
        )
    except ValueError as error:
        raise BadInput(f"{fallback_name} has invalid metadata", why=str(error)) from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path)) if path.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path.name} is not valid TOML", why=str(error)) from error


def _manifest(root: Path, tools: dict[str, Any]) -> str:
    extensions = tools.get("setuptools-rust", {}).get("ext-modules", [{}])
    if named := tools.get("maturin", {}).get("manifest-path") or extensions[0].get("path"):
        return str(named)
    # A setup.py may name any; the outermost is the one, or the workspace that holds it.
    found = (path for depth in range(4) for path in sorted(root.glob("*/" * depth + "Cargo.toml")))
    return next((str(path.relative_to(root)) for path in found), "")


def _version(text: object) -> Version | None:
    try:
        return Version(text) if isinstance(text, str) else None
    except InvalidVersion:
        return None


def _egg_requires(root: Path) -> list[str]:
    """Return the dependencies in an old sdist's egg-info, which are missing from its PKG-INFO."""
    infos = [*root.glob("*.egg-info"), *root.glob("*/*.egg-info")]
    return (PathDistribution(infos[0]).requires or []) if infos else []
