"""`init [DIR]`: a site folder, from what this machine has."""

import argparse
import json
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from sitewheels import ui
from sitewheels.context import Context, Outcome
from sitewheels.environments.catalogue import Catalogue, version_order
from sitewheels.environments.survey import FoundPython, FoundStack, NodeKind, find_nodes, find_python, find_stacks
from sitewheels.files import write_text

NOXFILE = "from sitewheels.sessions import register\n\nregister()\n"
# An older Rust cannot build current releases, so it makes a poor default.
RECENT_RUST = [1, 88]
MOST_TARGETS = 4


@dataclass(frozen=True)
class Findings:
    module_system: str
    stacks: list[FoundStack]
    default: FoundStack | None
    python: FoundPython | None
    nodes: list[NodeKind]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: this folder")


def run(args: argparse.Namespace, context: Context) -> Outcome:
    folder = args.folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    with ui.step("look for modules and partitions"):
        found = _survey(context)
    files = {folder / "site.toml": _site_file(found), folder / "noxfile.py": NOXFILE}
    kept = [file for file in files if os.path.lexists(file)]
    written = [file for file in files if file not in kept]
    for file in written:
        write_text(file, files[file])
    rows = [
        ("modules", found.module_system or "none"),
        *(("stack", f"{stack.name}: {' '.join(stack.modules)}") for stack in found.stacks),
        ("default stack", found.default.name if found.default else "portable (conda-forge's Rust, GCC and Python)"),
        *(("partition", f"{node.partition} {node.refusal or node.constraint}") for node in found.nodes),
        *(("wrote", str(file)) for file in written),
        *(("kept", f"{file}, which was there already") for file in kept),
    ]
    text = f"{ui.table(['', ''], rows)}\n\nNext, in that folder: sitewheels doctor, then sitewheels build."
    return Outcome(text, {**asdict(found), "written": written, "kept": kept})


def _survey(context: Context) -> Findings:
    catalogue = Catalogue(context)
    stacks = find_stacks(catalogue)
    default = next((stack for stack in stacks if version_order(stack.rust) >= RECENT_RUST), None)
    python = default.python if default else find_python(catalogue)
    return Findings(catalogue.system, stacks, default, python, find_nodes())


def _site_file(found: Findings) -> str:
    lines = ["[site]", 'label = "site"  # as in tokenizers-0.23.3+site', 'wheelhouse = "wheelhouse"']
    lines += [_key("stack", found.default.name if found.default else "portable")]
    lines += [_key("python", [found.python.version])] if found.python else []
    hint = "" if os.environ.get("SCRATCH") else "# "
    lines += [f'{hint}cache = "$SCRATCH/sitewheels"  # several GB; compute nodes must see it']
    for stack in found.stacks:
        lines += ["", f"[stacks.{stack.name}]  # Rust {stack.rust}", *_modules(stack.modules, stack.python)]
        if found.nodes:
            lines += ['# slurm = { cpus = 8, memory = "16G", time = "1:00:00" }  # compile as a job']
    # Where no module supplies Python, the one in the cache does.
    python = _modules(found.python.modules, found.python) if found.python else ['base = "here"']
    usable = [node for node in found.nodes if not node.refusal][:MOST_TARGETS]
    for node in found.nodes:
        options = [_key(key, value) for key in ("partition", "constraint") if (value := getattr(node, key))]
        name = re.sub(r"[^A-Za-z0-9_]+", "-", f"{node.partition} {node.constraint}".strip())
        options += ["cpus = 2", 'memory = "2G"', 'time = "30"'] if node in usable else []
        table = [f"[targets.{name}]", f"slurm = {{ {', '.join(options)} }}", *python]
        reason = [f"Slurm refused a job here; it may need `account` or `qos`: {node.refusal}"] if node.refusal else []
        lines += ["", *(table if node in usable else [f"# {line}" for line in [*reason, *table]])]
    if found.python and not usable:
        lines += ["", "[targets.login]", *python]
    elif not usable:
        lines += ["", "# With no [targets.NAME], wheels must pass on the built-in targets `here` and `glibc217`."]
    return "\n".join([*lines, ""])


def _modules(modules: tuple[str, ...], python: FoundPython) -> list[str]:
    pinned = [] if "{python}" in modules[-1] else [_key("python", python.version)]
    return [_key("modules", modules), *pinned]


def _key(name: str, value: object) -> str:
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"  # JSON's strings and lists are TOML's too
