"""Reading a source tree's metadata and build system, without running any of its code."""

import os
import re
import tomllib
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sitewheels.util.errors import BadInput
from sitewheels.util.text import read_text
from sitewheels.wheel.metadata import Metadata, declared_requirements

T = TypeVar("T")
LEGACY_BACKEND = "setuptools.build_meta:__legacy__"
RUST_BUILDERS = {"maturin", "setuptools-rust"}
BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "pdm_build.py", "build.py", "meson.build", "CMakeLists.txt")
_CALLS_CARGO = re.compile(rb"""setuptools[-_]rust|["']cargo["']|\bcargo (build|rustc)\b|corrosion_import_crate""")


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
    subdirectory: str = ""  # of pyproject.toml or setup.py, from the top of the source
    unknown: frozenset[str] = frozenset()  # which of name, version and dependencies only its backend can tell


def read_project(top: Path, fallback_name: str, subdirectory: str = "") -> Project:
    root = top / subdirectory
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise _not_a_project(top, fallback_name, subdirectory)
    pyproject = _Table(read_toml(root / "pyproject.toml"), f"pyproject.toml of {fallback_name}")
    project, system, tools = map(pyproject.table, ("project", "build-system", "tool"))
    info = Metadata.parse((root / "PKG-INFO").read_bytes() if (root / "PKG-INFO").is_file() else b"")
    backend = system.text("build-backend") or LEGACY_BACKEND
    manifest = _manifest(root, tools) if _runs_cargo(root, backend, system, tools) else ""
    crate = _Table(read_toml(root / manifest) if manifest else {}, f"{manifest} of {fallback_name}").table("package")
    requires = system.texts("requires")
    if "requires" not in system.values:
        requires = ("setuptools", "setuptools-rust") if manifest else ("setuptools",)
    if backend.startswith("setuptools"):  # an old setup.py imports it unasked, as it could under pip
        requires = (*requires, "wheel")
    for text in requires:
        if not declared_requirements([text]):
            raise BadInput(f"{system.file}: {text!r} in build-system.requires is not a requirement")
    dynamic = project.texts("dynamic") if project.values else ("name", "version", "dependencies")
    is_stated = info.name or backend == "maturin"
    return Project(
        name=canonicalize_name(info.name or project.text("name") or crate.text("name") or fallback_name),
        version=_version(info.version or project.text("version") or crate.values.get("version")),
        requires_python=info.requires_python or project.text("requires-python"),
        dependencies=tuple(
            declared_requirements(info.requires_dist or project.texts("dependencies") or _egg_requires(root))
        ),
        backend=backend,
        backend_path=system.texts("backend-path"),
        build_requires=tuple(map(str, declared_requirements(requires))),
        manifest=os.path.normpath(os.path.join(subdirectory, manifest)) if manifest else "",
        subdirectory=subdirectory,
        unknown=frozenset(() if is_stated else dynamic) & {"name", "version", "dependencies"},
        features=_maturin_features(tools) if backend == "maturin" else None,
    )


@dataclass(frozen=True)
class _Table:
    """A table of a package's TOML file. A value of the wrong type is an error that names its key."""

    values: dict[str, Any]
    file: str
    prefix: str = ""

    def table(self, key: str) -> "_Table":
        return _Table(self._value(key, dict, "a table"), self.file, f"{self.prefix}{key}.")

    def tables(self, key: str) -> list["_Table"]:
        return [_Table(each, self.file, f"{self.prefix}{key}.") for each in self.items(key, dict, "tables")]

    def text(self, key: str) -> str:
        return self._value(key, str, "a string")

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self.items(key, str, "strings"))

    def items(self, key: str, kind: type[T], plural: str) -> list[T]:
        found = self._value(key, list, f"a list of {plural}")
        if not all(isinstance(each, kind) for each in found):
            raise self._wrong(key, f"a list of {plural}")
        return found

    def _value(self, key: str, kind: type[T], description: str) -> T:
        if not isinstance(found := self.values.get(key, kind()), kind):
            raise self._wrong(key, description)
        return found

    def _wrong(self, key: str, description: str) -> BadInput:
        return BadInput(f"{self.file}: {self.prefix}{key} must be {description}, not {self.values[key]!r}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path)) if path.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path.name} is not valid TOML", why=str(error)) from error


def _not_a_project(top: Path, name: str, subdirectory: str) -> BadInput:
    files = [
        file for depth in (1, 2) for each in ("pyproject.toml", "setup.py") for file in top.glob("*/" * depth + each)
    ]
    found = sorted({str(file.parent.relative_to(top)) for file in files})[:5]
    hint = f"These subdirectories are: {', '.join(found)}. After a URL, write #subdirectory=DIR." if found else ""
    where = f"{subdirectory} of {name}" if subdirectory else name
    return BadInput(f"{where} is not a Python project: it has no pyproject.toml or setup.py", hint=hint)


def _runs_cargo(root: Path, backend: str, system: _Table, tools: _Table) -> bool:
    """Return whether the backend compiles Rust. A Cargo.toml may be only a test's, or another binding's."""
    requires = {canonicalize_name(each.name) for each in declared_requirements(system.texts("requires"))}
    if backend == "maturin" or requires & RUST_BUILDERS or "setuptools-rust" in tools.values:
        return True
    in_tree = [
        root / path / f"{backend.partition(':')[0].replace('.', '/')}.py" for path in system.texts("backend-path")
    ]
    scripts = [*(root / name for name in BUILD_SCRIPTS), *in_tree]
    return any(_CALLS_CARGO.search(script.read_bytes()) for script in scripts if os.path.isfile(script))


def _maturin_features(tools: _Table) -> tuple[str, ...]:
    """Return the features that are always on. The others are tables, each with a condition."""
    return tuple(each for each in tools.table("maturin").items("features", object, "features") if isinstance(each, str))


def _manifest(root: Path, tools: _Table) -> str:
    paths = [extension.text("path") for extension in tools.table("setuptools-rust").tables("ext-modules")]
    if named := tools.table("maturin").text("manifest-path") or next(iter(paths), ""):
        return named
    # A setup.py may name any; the outermost is the one, or the workspace that holds it.
    found = (path for depth in range(4) for path in sorted(root.glob("*/" * depth + "Cargo.toml")))
    return next((str(path.relative_to(root)) for path in found), "")


def _version(text: object) -> Version | None:
    try:
        return Version(text) if isinstance(text, str) else None
    except InvalidVersion:
        return None


class _EggInfo(PathDistribution):
    """An egg-info directory whose files may be in any encoding, as those that Python 2 wrote are."""

    def read_text(self, filename: str | PathLike[str]) -> str:
        path = Path(str(self._path), filename)
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _egg_requires(root: Path) -> list[str]:
    """Return the dependencies in an old sdist's egg-info, which are missing from its PKG-INFO."""
    infos = [*root.glob("*.egg-info"), *root.glob("*/*.egg-info")]
    return (_EggInfo(infos[0]).requires or []) if infos else []
