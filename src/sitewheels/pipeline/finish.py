"""From a raw or a published wheel to the final one in the output folder, with its record."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sitewheels import ui
from sitewheels.compile.inputs import Inputs
from sitewheels.compile.provenance import make_sbom, stamp
from sitewheels.compile.stage import Compiled
from sitewheels.context import Context
from sitewheels.environments.facts import Facts
from sitewheels.files import code_key, key_of, replacing, sha256_of
from sitewheels.record import Record, Source, load_record, save_record
from sitewheels.repair.stage import Goal, goal_for, repair_wheel
from sitewheels.wheels import parse_name

_CODE = ("repair", "elf", "wheels.py", "compile/provenance.py")


def finish_compiled(context: Context, inputs: Inputs, compiled: Compiled, targets: Sequence[Facts], out: Path) -> Path:
    goal = goal_for(
        targets,
        mode=inputs.stack.config.rpath,
        libraries={name: compiled.wheel.parent / "libraries" / name for name in compiled.library_dirs},
        library_dirs=compiled.library_dirs,
        build_dirs=(context.cache.root,),
    )
    source = Source(inputs.source.origin, inputs.source.sha256, inputs.prepared.crates.lock_sha256)
    record = Record("", source, compiled.build, inputs.cpu)
    sbom = make_sbom(inputs.source, compiled, inputs.cpu)
    return _deliver(_repaired(context, compiled.wheel, goal, record, sbom), out)


def finish_upstream(context: Context, wheel: Path, targets: Sequence[Facts], out: Path) -> Path:
    """As published, unless a target's pip would refuse its tag."""
    record = Record(sha256_of(wheel), Source(wheel.name, sha256_of(wheel)))
    platforms = {tag.platform for tag in parse_name(wheel.name).tags}
    if all(platforms & {"any", *facts.platforms()} for facts in targets):
        return _deliver(wheel, out, record)
    return _deliver(_repaired(context, wheel, goal_for(targets), record, None), out)


def _repaired(context: Context, wheel: Path, goal: Goal, record: Record, sbom: dict[str, object] | None) -> Path:
    settings = context.site.settings

    def make(folder: Path) -> None:
        with ui.step(f"repair {wheel.name}"), context.cache.scratch("stamp") as work:
            done = repair_wheel(context, stamp(wheel, settings.label, work, sbom), goal, folder)
            save_record(done.wheel, replace(record, sha256=sha256_of(done.wheel), glibc=done.glibc, repairs=done.edits))

    anywhere = replace(goal, targets=tuple(replace(facts, node="") for facts in goal.targets))
    key = key_of(sha256_of(wheel), record, settings.label, settings.exclude, anywhere, code_key(*_CODE))
    (repaired,) = context.cache.entry("repaired", f"{parse_name(wheel.name).name}-{key}", make).glob("*.whl")
    return repaired


def _deliver(wheel: Path, out: Path, record: Record | None = None) -> Path:
    """The same bytes again keep their results."""
    record, final = record or load_record(wheel), out / wheel.name
    earlier = load_record(final) if final.exists() else None
    if earlier and earlier.sha256 == record.sha256:
        record = replace(record, results=earlier.results)
    else:
        with replacing(final) as partial:
            shutil.copyfile(wheel, partial)
    save_record(final, record)
    return final
