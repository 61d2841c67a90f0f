"""The repair stage: RPATHs, libraries, the glibc floor and tags. The same input always gives the same bytes."""

import shutil
from collections.abc import Collection, Sequence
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
from sitewheels.repair.judge import Finding, Kind, judge
from sitewheels.repair.package import Package, read_package
from sitewheels.repair.report import advice_for, describe_findings
from sitewheels.repair.systems import System, typical_system
from sitewheels.repair.tags import choose_platforms, retag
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
        _refuse(piece.package, _obstacles(piece.package, systems, piece.sources), ("platform", "python", "cpu"))
        piece.unlink_python()
        piece.plan_search_paths()
        piece.copy_libraries_in()
        _refuse(piece.package, [each for each in _obstacles(piece.package, systems, piece.sources) if not each.curable])
        piece.lower()

        package, made = piece.package, wheel
        tied = goal.mode == "site" and bool(package.files)
        platforms = choose_platforms(package, systems, piece.sources, tied=tied)
        if platforms != package.platforms:
            piece.edits.append(f"changed the tag from {'.'.join(package.platforms)} to {'.'.join(platforms)}")
        if piece.edits:
            wheels.pack(piece.tree, made := work / "packed" / retag(piece.tree, wheel.name, platforms))
            shutil.rmtree(piece.tree)
            package = read_package(made, work)
        remaining = _obstacles(package, systems, piece.sources)
        _refuse(package, remaining)
        for line in describe_findings(replace(finding, symbols=finding.symbols[:3]) for finding in remaining[:5]):
            ui.warn(line.strip())
        return Repaired(_deliver(made, out, wheel), tuple(piece.edits), package.floor)


def _systems_of(goal: Goal) -> list[System]:
    copies = {
        Path(goal.library_dirs[name], name): copy for name, copy in goal.libraries.items() if name in goal.library_dirs
    }
    systems = [System(f"glibc {each.glibc}", glibc.parse_release(each.glibc), each) for each in goal.targets]
    release = glibc.parse_release(goal.glibc) if goal.glibc else glibc.NO_RELEASE
    if all(system.release > release for system in systems):
        systems.append(typical_system(release))
    return [replace(system, copies=copies) for system in systems]


def _obstacles(package: Package, systems: Sequence[System], sources: Sources) -> list[Finding]:
    return list(dict.fromkeys(each for system in systems for each in judge(package, system, sources).obstacles))


def _refuse(package: Package, findings: Sequence[Finding], kinds: Collection[Kind] = ()) -> None:
    if blocking := [each for each in findings if (each.kind in kinds if kinds else each.kind not in ONLY_WARN)]:
        why, cure = describe_findings(blocking), advice_for(blocking)
        raise Refused(f"{package.wheel.name} cannot be repaired", why="\n".join(why), cure="\n".join(cure))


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
