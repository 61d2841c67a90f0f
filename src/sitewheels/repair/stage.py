"""The repair stage: RPATHs, libraries, the glibc floor and tags. The same input always gives the same bytes."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sitewheels import ui, wheels
from sitewheels.context import Context
from sitewheels.environments import conda
from sitewheels.errors import BadInput, Refused, SitewheelsError
from sitewheels.files import replacing, sha256_of
from sitewheels.repair import glibc, lowering
from sitewheels.repair.compatibility import compat_library
from sitewheels.repair.goal import Goal, goal_for
from sitewheels.repair.grafting import Sources
from sitewheels.repair.judge import Finding, Kind, judge, misfits
from sitewheels.repair.package import Package, read_package
from sitewheels.repair.report import advice_for, describe_findings
from sitewheels.repair.systems import System, typical_system
from sitewheels.repair.tags import choose_platforms, describe_retagging, retag
from sitewheels.repair.workpiece import Workpiece

__all__ = ["Goal", "Repaired", "goal_for", "prepare", "repair_wheel"]

# These may be no obstacle where the wheel is really used, and `smoke` has the last word.
ONLY_WARN: tuple[Kind, ...] = ("external", "symbol", "loader")


@dataclass(frozen=True)
class Repaired:
    wheel: Path
    edits: tuple[str, ...]
    glibc: str  # the oldest that its ELF files allow; empty if it has none


def prepare(context: Context) -> None:
    """Make the compatibility library while a compiler can still be downloaded. Most builds never need it."""
    try:
        if conda.MACHINE == lowering.MACHINE:
            compat_library(context)
    except SitewheelsError as error:
        ui.warn(f"an offline build will not be able to lower a wheel's glibc: {error.what}")


def repair_wheel(context: Context, wheel: Path, goal: Goal, out: Path, systems: Sequence[System] = ()) -> Repaired:
    """Write the repaired wheel into `out`, or raise Refused. `systems` are the goal's targets, if they can be asked."""
    wheels.parse_name(wheel.name)
    systems = systems or _systems_of(goal)
    with context.cache.scratch("repair") as work:
        piece = Workpiece(context, wheel, goal, min(system.release for system in systems), work)
        _refuse(wheel, {system.name: list(misfits(piece.package, system)) for system in systems})
        piece.unlink_python()
        piece.plan_search_paths()
        piece.copy_libraries_in()
        found = _obstacles(piece.package, systems, piece.sources)
        _refuse(wheel, {name: [each for each in obstacles if not each.curable] for name, obstacles in found.items()})
        piece.lower()

        package, made = piece.package, wheel
        platforms = choose_platforms(package, systems, piece.sources, tied=goal.mode == "site" and bool(package.files))
        if platforms != package.platforms:
            piece.edits.append(describe_retagging(package, platforms, piece.release))
        if piece.edits:
            wheels.pack(piece.tree, made := work / "packed" / retag(piece.tree, wheel.name, platforms))
            shutil.rmtree(piece.tree)
            package = read_package(made, work)
        found = _obstacles(package, systems, piece.sources)
        _refuse(wheel, found)
        if doubts := describe_findings(dict.fromkeys(each for obstacles in found.values() for each in obstacles)):
            ui.warn("\n".join(doubts))
        return Repaired(_deliver(made, out, wheel), tuple(piece.edits), package.floor)


def _systems_of(goal: Goal) -> list[System]:
    copies = {
        Path(goal.library_dirs[name], name): copy for name, copy in goal.libraries.items() if name in goal.library_dirs
    }
    systems = [
        System(f"{each.executable} on {each.node} (glibc {each.glibc})", glibc.parse_release(each.glibc), each)
        for each in goal.targets
    ]
    release = glibc.parse_release(goal.glibc) if goal.glibc else glibc.NO_RELEASE
    if all(system.release > release for system in systems):
        systems.append(typical_system(release))
    return [replace(system, copies=copies) for system in systems]


def _obstacles(package: Package, systems: Sequence[System], sources: Sources) -> dict[str, Sequence[Finding]]:
    return {system.name: judge(package, system, sources).obstacles for system in systems}


def _refuse(wheel: Path, found: Mapping[str, Sequence[Finding]]) -> None:
    for system, obstacles in found.items():
        if blocking := [each for each in obstacles if each.kind not in ONLY_WARN]:
            why, cure = "\n".join(describe_findings(blocking)), "\n".join(advice_for(blocking))
            raise Refused(f"{wheel.name} cannot be repaired for {system}", why=why, cure=cure)


def _deliver(made: Path, out: Path, original: Path) -> Path:
    final = out / made.name
    if final.exists() and sha256_of(final) == sha256_of(made):
        return final
    if final.exists() and final.samefile(original):
        raise BadInput(
            f"the repaired wheel would replace its input, {original}", cure="Give another folder with --out."
        )
    with replacing(final) as partial:
        shutil.copyfile(made, partial)
    return final
