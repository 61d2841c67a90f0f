"""The compile stage, cached by all that decides its result."""

import json
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

import cattrs

from sitewheels.cache import COMPLETE
from sitewheels.compile import profiles
from sitewheels.compile.flags import Flags, flags_for
from sitewheels.compile.inputs import Inputs
from sitewheels.compile.workshop import Workshop
from sitewheels.context import Context
from sitewheels.environments.facts import runs_on_python
from sitewheels.errors import BuildFailed, redact
from sitewheels.fetch.backend import backend_versions
from sitewheels.fetch.crates import Crate
from sitewheels.files import code_key, key_of, sha256_of, write_json
from sitewheels.record import Build
from sitewheels.wheels import parse_name

REPORT = "compiled.json"


@dataclass(frozen=True)
class Compiled:
    wheel: Path  # raw: no label, not repaired
    build: Build
    crates: tuple[Crate, ...]  # that went into it
    library_dirs: dict[str, str]  # by soname, on the stack; copies are in `libraries` beside the wheel

    @property
    def serves_any_python(self) -> bool:
        return any(tag.abi in ("abi3", "none") for tag in parse_name(self.wheel.name).tags)


def compile_wheel(context: Context, inputs: Inputs) -> Compiled:
    if compiled := find_compiled(context, inputs):
        return compiled
    shared, own = _keys(context, inputs)
    return _load(context.cache.entry("compiled", f"{shared}-{own}", lambda out: _compile(context, inputs, out)))


def find_compiled(context: Context, inputs: Inputs) -> Compiled | None:
    """An earlier result: this very build's, or an abi3 wheel that was built alike with another Python."""
    shared, own = _keys(context, inputs)
    others = sorted(marker.parent.name for marker in (context.cache.root / "compiled").glob(f"{shared}-*/{COMPLETE}"))
    for name in [f"{shared}-{own}", *others]:
        if folder := context.cache.find("compiled", name):
            compiled = _load(folder)
            fits = compiled.serves_any_python and runs_on_python(parse_name(compiled.wheel.name).tags, inputs.python)
            if name.endswith(own) or fits:
                return compiled
    return None


def workshop_for(context: Context, inputs: Inputs) -> Workshop:
    shared, own = _keys(context, inputs)
    # On a cluster the Pythons compile side by side; here, one after another on the same crates.
    name = f"{shared}-{own}" if inputs.stack.environment.remote else shared
    return Workshop(context, inputs, context.cache.root / "builds" / name)


def _keys(context: Context, inputs: Inputs) -> tuple[str, str]:
    """What all Pythons of a build share, and what is this one's own."""
    toolchain, facts = inputs.stack.toolchain, inputs.stack.toolchain.facts
    modules = tuple(name for name in toolchain.modules if not name.lower().startswith("python"))
    cargo_configs = [file for folder in context.cache.root.parents for file in folder.glob(".cargo/config*")]
    shared = key_of(
        inputs.prepared.folder.name,
        inputs.prepared.crates.lock_sha256,
        {**vars(replace(toolchain, modules=modules)), "facts": (facts.machine, facts.glibc)},
        replace(inputs.stack.config, slurm=None, jobs=None),
        inputs.stack.environment.identity,
        flags_for(inputs),
        profiles.profile_key(context, inputs),
        [sha256_of(file) for file in cargo_configs],  # cargo reads them too, and cannot be told not to
        code_key("compile/workshop.py", "probe/compile.py", "probe/rustc_wrapper.py"),
    )
    own = key_of(facts.executable, facts.markers, facts.python, backend_versions(inputs.backend))
    return f"{inputs.source.project.name}-{shared}", own


def _compile(context: Context, inputs: Inputs, out: Path) -> None:
    workshop, started = workshop_for(context, inputs), time.monotonic()
    with context.cache.lock("builds", workshop.folder.name):
        try:
            flags, report = profiles.compile_with_profile(workshop, flags_for(inputs), out)
        except (BuildFailed, OSError):  # a full disk may have cut files short
            shutil.rmtree(workshop.folder, ignore_errors=True)
            raise
        used = {tuple(pair) for pair in report["crates"]}
        crates = [crate for crate in inputs.prepared.crates.locked if (crate.name, crate.version) in used]
        compiled = Compiled(
            Path(report["wheel"]),
            _describe(context, inputs, out.name, flags, time.monotonic() - started),
            (*crates, *profiles.added_crates(inputs)),
            report["libraries"],
        )
        if compiled.serves_any_python or inputs.stack.environment.remote:
            shutil.rmtree(workshop.folder)
    write_json(out / REPORT, cattrs.unstructure(compiled))


def _load(folder: Path) -> Compiled:
    compiled = cattrs.structure(json.loads((folder / REPORT).read_bytes()), Compiled)
    return replace(compiled, wheel=folder / compiled.wheel)


def _describe(context: Context, inputs: Inputs, key: str, flags: Flags, seconds: float) -> Build:
    toolchain = inputs.stack.toolchain
    tools = {
        "rustc": toolchain.rustc.version,
        "cargo": toolchain.cargo.version,
        "cc": toolchain.cc.version,
        "c++": toolchain.cxx.version,
        "linker": toolchain.cc.path,
        "libc": toolchain.libc,
        "python": toolchain.facts.markers["python_full_version"],
        "backend": " ".join(backend_versions(inputs.backend)),
        "modules": " ".join(toolchain.modules),
        **inputs.stack.environment.identity,
    }
    changes = [rule.why for rule in inputs.rules if rule.edits or rule.patches or rule.rustflags or rule.cflags]
    locks = {"recipe": ["Cargo.lock from the recipe"], "resolved": ["Cargo.lock resolved when it was fetched"]}
    lock = locks.get(inputs.prepared.crates.lock_origin, [])
    return Build(
        key=key,
        stack=inputs.stack.name,
        python=inputs.python,
        profile=inputs.profile,
        toolchain={name: value for name, value in tools.items() if value},
        flags={name: tuple(map(redact, words)) for name, words in flags.for_record().items()},
        deviations=(*lock, *changes, *profiles.deviations(context, inputs)),
        seconds={"compile": round(seconds, 1)},
    )
