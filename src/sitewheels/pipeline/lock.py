"""`lock`: pin a release's crates and its hash or commit in the site's recipes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from sitewheels.compile.suitability import needs_of, oldest_rust
from sitewheels.config.context import Context
from sitewheels.config.recipe import Rule
from sitewheels.environments.stacks import open_stack
from sitewheels.fetch.cargo import find_cargo
from sitewheels.fetch.edits import copy_edited
from sitewheels.fetch.locks import is_current, lock_path, resolve_lock
from sitewheels.fetch.source import Source, fetch_source
from sitewheels.util.errors import BadInput, Unusable
from sitewheels.util.files import write_text


@dataclass(frozen=True)
class Pinned:
    source: Source
    own_lock_is_current: bool
    written: list[Path]


def pin(context: Context, request: Requirement | Path, stack: str | None) -> Pinned:
    """Write a Cargo.lock for a release unless its own is current, and its sha256 or commit unless a recipe has it."""
    source = fetch_source(context, request)
    version, recipe = source.project.version, source.recipe
    if not version:
        raise BadInput(f"{source} has no version, so there is nothing to pin")
    directory = context.site.directory / "recipes" / source.project.name / "locks"
    is_release = isinstance(request, Requirement) and not request.url
    if not is_release and not source.project.manifest:
        raise BadInput(f"{source} has no Rust, so there is nothing to pin")
    files = {}
    lock = _new_lock(context, source, stack) if source.project.manifest else None
    if lock:
        files[directory / f"{version}.lock"] = lock
    if is_release and source.commit and not recipe.pinned(version, ".commit"):
        files[directory / f"{version}.commit"] = f"{source.commit}\n"
    if is_release and not source.commit and not recipe.sha256_for(version):
        files[directory / f"{version}.sha256"] = f"{source.sha256}\n"
    for path, text in files.items():
        write_text(path, text)
    return Pinned(source, bool(source.project.manifest) and lock is None, list(files))


def _new_lock(context: Context, source: Source, stack: str | None) -> str | None:
    rules = source.recipe.rules_for(source.project.version)
    cargo = find_cargo(context, source.project.name)
    with context.cache.scratch("lock") as work:
        copy_edited(source, rules, work / "tree")
        manifest = work / "tree" / source.project.manifest
        lock = lock_path(cargo, manifest)
        if is_current(cargo, lock):
            return None
        resolve_lock(cargo, source, rules, manifest, lock, _rust_version(context, rules, stack))
        return lock.read_text()


def _rust_version(context: Context, rules: Sequence[Rule], stack: str | None) -> Version:
    if not stack and (oldest := oldest_rust(rules)):
        return oldest
    (name,) = context.site.stack_names([stack] if stack else [])
    toolchain = open_stack(context, name, context.site.default_python, needs_of(rules)).toolchain
    if not toolchain.rust:
        raise Unusable(f"stack {name} has no working Rust", why=toolchain.rustc.error)
    return toolchain.rust_version
