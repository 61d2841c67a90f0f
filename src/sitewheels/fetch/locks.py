"""Choosing a release's Cargo.lock: the recipe's, the release's own, or one resolved now."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from sitewheels.config.recipe import Rule
from sitewheels.fetch.cargo import CURRENT_CARGO, Cargo
from sitewheels.fetch.source import Source
from sitewheels.util import ui
from sitewheels.util.errors import BuildFailed

# Crates of the release's day may have been yanked since; then the nearest later day that resolves will do.
DAYS_LATER = (1, 90, 180, 365, 730)
_UNAVAILABLE = re.compile(r"failed to select a version for the requirement `([\w-]+) = .*\(locked to ")


def lock_path(cargo: Cargo, manifest: Path) -> Path:
    """Return where the Cargo.lock of a manifest's workspace is or would be."""
    found = cargo.run("locate-project", "--workspace", "--message-format=plain", cwd=manifest.parent)
    if found.status:
        raise BuildFailed(f"cargo cannot read {manifest.name}", why=found.tail(), log=cargo.log)
    return Path(found.tail(1)).with_name("Cargo.lock")


def is_current(cargo: Cargo, lock: Path) -> bool:
    """Return whether a Cargo.lock exists, agrees with its manifests, and names only crates that are available."""
    if not lock.exists():
        return False
    done = cargo.run("update", "--workspace", "--locked", cwd=lock.parent)
    if done.status and "--locked" not in done.output and not _UNAVAILABLE.search(done.output):
        raise BuildFailed("cargo could not read the crate index", why=done.tail(), log=cargo.log)
    return not done.status


def resolve_lock(
    cargo: Cargo, source: Source, rules: Sequence[Rule], manifest: Path, lock: Path, rust: Version
) -> None:
    """Write a Cargo.lock with crates that this Rust can build. A stale lock is changed as little as possible."""
    as_of = next((rule.crates_as_of for rule in reversed(rules) if rule.crates_as_of), source.released)
    if lock.exists():
        unavailable = _UNAVAILABLE.search(cargo.run("update", "--workspace", "--locked", cwd=lock.parent).output)
        attempts = [("update", unavailable[1] if unavailable else "--workspace")]
    else:
        days = DAYS_LATER if as_of and cargo.version >= CURRENT_CARGO else ()
        dates = [datetime.date.fromisoformat(as_of) + datetime.timedelta(later) for later in days]
        attempts = [("generate-lockfile", f"-Zunstable-options --publish-time={day}T00:00:00Z") for day in dates]
        attempts.append(("generate-lockfile", ""))
    # cargo aims at a package's `rust-version`, so claim the stack's for the moment.
    original = manifest.read_bytes()
    text = re.sub(r"(?m)^rust-version\b.*\n", "", original.decode(), count=1)
    manifest.write_text(re.sub(r"(?m)^\[package\].*$", f'[package]\nrust-version = "{rust}"', text, count=1))
    env = {"CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback", "RUSTC_BOOTSTRAP": "1"}
    try:
        with ui.step(f"resolve the crates of {source} for Rust {rust}"):
            for command, options in attempts:
                done = cargo.run(command, *options.split(), cwd=manifest.parent, env=env)
                if not done.status:
                    return
            raise BuildFailed(f"cargo could not resolve the crates of {source}", why=done.tail(), log=cargo.log)
    finally:
        manifest.write_bytes(original)
