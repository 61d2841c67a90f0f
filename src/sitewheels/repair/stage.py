"""The repair stage."""

from dataclasses import dataclass
from pathlib import Path

from sitewheels import wheels
from sitewheels.context import Context
from sitewheels.elf.image import MAGIC
from sitewheels.elf.reader import read_elf
from sitewheels.environments.facts import platform_tags
from sitewheels.patchelf import find_patchelf, patchelf
from sitewheels.repair import glibc
from sitewheels.repair.goal import Goal, goal_for
from sitewheels.repair.tags import retag

__all__ = ["Goal", "Repaired", "goal_for", "prepare", "repair_wheel"]


@dataclass(frozen=True)
class Repaired:
    wheel: Path
    edits: tuple[str, ...]
    glibc: str


def prepare(context: Context) -> None:
    find_patchelf()


def repair_wheel(context: Context, wheel: Path, goal: Goal, out: Path) -> Repaired:
    edits, floor, machine = [], glibc.OLDEST, "x86_64"
    with context.cache.scratch("repair") as tree:
        wheels.unpack(wheel, tree)
        for path in sorted(filter(Path.is_file, tree.rglob("*"))):
            with path.open("rb") as file:
                elf = read_elf(path) if file.read(4) == MAGIC else None
            if not elf:
                continue
            floor, machine = max([floor, *map(glibc.release_of_import, elf.imports)]), elf.machine
            kept = tuple(entry for entry in elf.search_path if entry.startswith("$ORIGIN"))
            if kept != elf.search_path:
                patchelf(*(["--force-rpath", "--set-rpath", ":".join(kept)] if kept else ["--remove-rpath"]), path)
                edits.append(f"{path.relative_to(tree)}: removed the build folder from RPATH")
        *platforms, plain = platform_tags([floor], machine)
        if any(floor not in facts.manylinux for facts in goal.targets):
            platforms = [plain]
        repaired = out / retag(tree, wheel.name, platforms)
        wheels.pack(tree, repaired)
    return Repaired(repaired, tuple(edits), f"2.{floor}")
