"""Choosing a release's Cargo.lock: the recipe's, the release's own, or one resolved now."""

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from sitewheels.config.recipe import Rule
from sitewheels.fetch.cargo import CURRENT_CARGO, Cargo
from sitewheels.fetch.project import read_toml
from sitewheels.fetch.source import Source
from sitewheels.platform.semver import SemVer
from sitewheels.util import ui
from sitewheels.util.errors import BadInput, BuildFailed, Refused, closest

# Crates of the release's day may have been yanked since; then the nearest later day that resolves will do.
DAYS_LATER = (1, 90, 180, 365, 730)
_RESOLVER_SETTINGS = {"CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback", "RUSTC_BOOTSTRAP": "1"}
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
    with _aiming_at(manifest, rust), ui.step(f"resolve the crates of {source} for Rust {rust}"):
        for command, options in attempts:
            done = cargo.run(command, *options.split(), cwd=manifest.parent, env=_RESOLVER_SETTINGS)
            if not done.status:
                return
        raise BuildFailed(f"cargo could not resolve the crates of {source}", why=done.tail(), log=cargo.log)


def locked_versions(lock: Path, name: str) -> dict[SemVer, str]:
    """Return the versions of a registry's crate in a lock, each with the name by which cargo knows it."""
    return {
        SemVer.parse(each["version"]): f"{each['name']}@{each['version']}"
        for each in read_toml(lock).get("package", ())
        if canonicalize_name(each["name"]) == canonicalize_name(name) and "source" in each
    }


def raise_crate(cargo: Cargo, manifest: Path, lock: Path, rust: Version, name: str, wanted: SemVer | None) -> None:
    """Raise a locked crate to `wanted`, or to the newest that this Rust can build. Others change only if they must."""
    before = locked_versions(lock, name)
    if not before:
        names = {each["name"] for each in read_toml(lock)["package"] if "source" in each}
        close = closest(name, names)
        raise BadInput(f"the lock has no crate {name}", hint=f"Did you mean {close!r}?" if close else "")
    chosen = list(before)
    if wanted:  # a lock may hold several versions that are not compatible, and only one can become `wanted`
        compatible = [each for each in before if each.is_compatible_with(wanted)]
        chosen = [each for each in compatible or [max(before)] if each < wanted]
    with _aiming_at(manifest, rust), ui.step(f"raise {name} for Rust {rust}"):
        for version in chosen:
            precise = ["--precise", str(wanted)] if wanted else []
            done = cargo.run("update", before[version], *precise, cwd=manifest.parent, env=_RESOLVER_SETTINGS)
            if done.status:
                hint = "If a Cargo.toml rules that version out, change it with the recipe's `edits`."
                raise BuildFailed(f"cargo could not raise {before[version]}", why=done.tail(), hint=hint, log=cargo.log)
            for line in re.findall(r"(?m)^\s*(?:Updating|Adding) (.*\(requires Rust.*)", done.output):
                ui.warn(f"Rust {rust} may not build {line}")
    if not wanted and not any(each not in before and each > min(before) for each in locked_versions(lock, name)):
        why = f"no later version than {max(before)} suits both the crates that need it and Rust {rust}"
        hint = f"Name one, as in {name}@VERSION, to see what rules it out; or choose a newer Rust with --stack."
        raise Refused(f"{name} cannot be raised", why=why, hint=hint)


@contextmanager
def _aiming_at(manifest: Path, rust: Version) -> Iterator[None]:
    """Claim a stack's Rust as the package's `rust-version` for the moment, since cargo's resolver aims at that."""
    original = manifest.read_bytes()
    text = re.sub(r"(?m)^rust-version\b.*\n", "", original.decode(), count=1)
    manifest.write_text(re.sub(r"(?m)^\[package\].*$", f'[package]\nrust-version = "{rust}"', text, count=1))
    try:
        yield
    finally:
        manifest.write_bytes(original)
