import argparse
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from sitewheels.compile.suitability import needs_of, oldest_rust
from sitewheels.config.recipe import Rule
from sitewheels.config.requirements import parse_request
from sitewheels.context import Context, Outcome
from sitewheels.environments.stacks import open_stack
from sitewheels.errors import BadInput, Unusable
from sitewheels.fetch.cargo import find_cargo
from sitewheels.fetch.edits import copy_edited
from sitewheels.fetch.locks import is_current, lock_path, resolve_lock
from sitewheels.fetch.source import Source, fetch_source
from sitewheels.files import write_text
from sitewheels.probe.facts import own_python


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("requests", nargs="+", metavar="REQ", help="a requirement, an sdist or a source folder")
    meaning = "resolve for this stack's Rust (default: the oldest that the recipe allows, or the site's stack)"
    parser.add_argument("--stack", metavar="NAME", help=meaning)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    lines, written = [], []
    for request in map(parse_request, args.requests):
        source = fetch_source(context, request)
        version = source.project.version
        if not version or not source.project.manifest:
            raise BadInput(f"{source} has no {'Rust' if version else 'version'}, so there is nothing to pin")
        pins = {".lock": _new_lock(context, source, args.stack)}
        if not isinstance(request, Path) and not source.recipe.sha256_for(version):
            pins[".sha256"] = f"{source.sha256}\n"
        if not pins[".lock"]:
            lines.append(f"{source}: its own Cargo.lock is current")
        for suffix, text in pins.items():
            if text:
                written.append(context.site.folder / "recipes" / source.project.name / "locks" / f"{version}{suffix}")
                write_text(written[-1], text)
                lines.append(f"{source}: wrote {written[-1]}")
    return Outcome("\n".join(lines), {"written": written})


def _new_lock(context: Context, source: Source, stack: str | None) -> str:
    rules = source.recipe.rules_for(source.project.version)
    cargo = find_cargo(context, source.project.name)
    with context.cache.scratch("lock") as work:
        copy_edited(source, rules, work / "tree")
        manifest = work / "tree" / source.project.manifest
        if is_current(cargo, lock := lock_path(cargo, manifest)):
            return ""
        resolve_lock(cargo, source, rules, manifest, lock, _rust(context, rules, stack))
        return lock.read_text()


def _rust(context: Context, rules: Sequence[Rule], stack: str | None) -> Version:
    if not stack and (oldest := oldest_rust(rules)):
        return oldest
    (name,) = context.site.stack_names([stack] if stack else [])
    python = next(iter(context.site.settings.python), own_python())
    toolchain = open_stack(context, name, python, needs_of(rules)).toolchain
    if not toolchain.rust:
        raise Unusable(f"stack {name} has no working Rust", why=toolchain.rustc.error)
    return toolchain.rust_version
