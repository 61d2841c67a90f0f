"""`lock`: pin a release's crates and its hash or commit in the site's recipes."""

from collections.abc import Mapping, Sequence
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
from sitewheels.fetch.locks import is_current, lock_path, locked_versions, raise_crate, resolve_lock
from sitewheels.fetch.source import Source, fetch_source
from sitewheels.platform.semver import SemVer
from sitewheels.util.errors import BadInput, Unusable
from sitewheels.util.files import write_text
from sitewheels.util.text import read_text


@dataclass(frozen=True)
class Pinned:
    source: Source
    own_lock_is_current: bool
    written: list[Path]
    crates: dict[str, list[str]]  # the versions that each raised crate now has


def pin(
    context: Context, request: Requirement | Path, stack: str | None, raised: Mapping[str, SemVer | None]
) -> Pinned:
    """Write a Cargo.lock for a release unless its own is current, and its sha256 or commit unless a recipe has it.

    With `raised`, the lock is the one that a build would use now, with these crates at these or the newest versions.
    """
    source = fetch_source(context, request)
    version, recipe = source.project.version, source.recipe
    if not version:
        raise BadInput(f"{source} has no version, so there is nothing to pin")
    directory = context.site.directory / "recipes" / source.project.name / "locks"
    is_release = isinstance(request, Requirement) and not request.url
    if (raised or not is_release) and not source.project.manifest:
        raise BadInput(f"{source} has no Rust, so there is nothing to pin")
    files = {}
    lock, crates = _new_lock(context, source, stack, raised) if source.project.manifest else (None, {})
    if lock:
        files[directory / f"{version}.lock"] = lock
    if is_release and source.commit and not recipe.pinned(version, ".commit"):
        files[directory / f"{version}.commit"] = f"{source.commit}\n"
    if is_release and not source.commit and not recipe.sha256_for(version):
        files[directory / f"{version}.sha256"] = f"{source.sha256}\n"
    for path, text in files.items():
        write_text(path, text)
    return Pinned(source, bool(source.project.manifest) and lock is None, list(files), crates)


def _new_lock(
    context: Context, source: Source, stack: str | None, raised: Mapping[str, SemVer | None]
) -> tuple[str | None, dict[str, list[str]]]:
    """Return the text of the lock, or None if the release's own will do, and the versions of the raised crates."""
    rules = source.recipe.rules_for(source.project.version)
    cargo = find_cargo(context, source.project.name)
    with context.cache.scratch("lock") as work:
        copy_edited(source, rules, work / "tree")
        manifest = work / "tree" / source.project.manifest
        lock = lock_path(cargo, manifest)
        if raised and (pinned := source.recipe.pinned(source.project.version, ".lock")):
            lock.write_text(read_text(pinned))
        current = is_current(cargo, lock)
        if current and not raised:
            return None, {}
        rust = _rust_version(context, rules, stack)
        if not current:
            resolve_lock(cargo, source, rules, manifest, lock, rust)
        for name, wanted in raised.items():
            raise_crate(cargo, manifest, lock, rust, name, wanted)
        return lock.read_text(), {name: list(map(str, locked_versions(lock, name))) for name in raised}


def _rust_version(context: Context, rules: Sequence[Rule], stack: str | None) -> Version:
    if not stack and (oldest := oldest_rust(rules)):
        return oldest
    (name,) = context.site.stack_names([stack] if stack else [])
    toolchain = open_stack(context, name, context.site.default_python, needs_of(rules)).toolchain
    if not toolchain.rust:
        raise Unusable(f"stack {name} has no working Rust", why=toolchain.rustc.error)
    return toolchain.rust_version
