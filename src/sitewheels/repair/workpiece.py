"""An unpacked wheel under repair: each step edits its files and says what it did."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from sitewheels import wheels
from sitewheels.context import Context
from sitewheels.elf.image import DamagedElf
from sitewheels.elf.reader import Elf
from sitewheels.errors import Refused
from sitewheels.files import sha256_of
from sitewheels.patchelf import patchelf
from sitewheels.repair import compatibility
from sitewheels.repair.contents import ORIGIN, SITE_PACKAGES, Request, installed, way_to
from sitewheels.repair.goal import Goal
from sitewheels.repair.grafting import LIBPYTHON, Sources, graft
from sitewheels.repair.lowering import carry_out, plan_for
from sitewheels.repair.package import read_tree
from sitewheels.repair.policy import policy_for
from sitewheels.repair.rpaths import (
    SYSTEM_FOLDER,
    describe_search_path,
    is_build_folder,
    is_within,
    set_search_path,
    ways_within,
)
from sitewheels.repair.systems import library_at


class Workpiece:
    """Search paths change in `package` first and reach the files once, in `lower`: every run of patchelf adds bulk."""

    def __init__(self, context: Context, wheel: Path, goal: Goal, release: int, work: Path) -> None:
        self.context, self.goal, self.release, self.work = context, goal, release, work
        self.tree = work / "tree"
        wheels.unpack(wheel, self.tree)
        self.original = self.package = self._on_disk = read_tree(wheel, self.tree)
        self.edits: list[str] = []
        self._left_in_place = self._libraries_left_in_place()
        # No RPATH leads to these: each node is trusted to have its own.
        systems_own = [library for library, folder in self._left_in_place.items() if SYSTEM_FOLDER.fullmatch(folder)]
        self.sources = Sources((*context.site.settings.exclude, *goal.exclude, *systems_own), goal.libraries)

    def unlink_python(self) -> None:
        """The interpreter has those symbols already, and a second copy of them crashes it."""
        for name, elf in self.package.files.items():
            for library in filter(LIBPYTHON.fullmatch, () if elf.program else elf.needed):
                patchelf("--remove-needed", library, self.tree / name)
                self.edits.append(f"{name}: removed the link to {library}")
        if self.edits:
            self._read_again()

    def plan_search_paths(self) -> None:
        goal = self.goal
        stack = [folder for folder in self._left_in_place.values() if not SYSTEM_FOLDER.fullmatch(folder)]
        first = [*goal.rpaths, *stack, *(["$ORIGIN"] if goal.add_origin else [])]
        self._plan({name: [*first, *filter(self._is_kept, self._entries(name))] for name in self.package.files})
        ways = ways_within(self.package.files, self.package.links)
        self._plan({name: [*elf.search_path, *ways[name]] for name, elf in self.package.files.items()})

    def copy_libraries_in(self) -> None:
        machine, old = self.package.machine, {link.request.library: link.request for link in self.original.outside}
        requests = [
            old.get(link.request.library, link.request)
            for link in self.package.outside
            if not self._stays(link.request)
        ]
        located = {library: each for library, each in self.sources.locate(requests, machine).items() if each}
        copied = {library: path for library, (path, _) in located.items() if library not in self._left_in_place}
        if not copied:
            return
        needed = {
            each for elf in [*self.package.files.values(), *(elf for _, elf in located.values())] for each in elf.needed
        }
        leave = needed - copied.keys() - {link.request.library for link in self.package.links if link.provider}
        self._plan({name: filter(ORIGIN.match, elf.search_path) for name, elf in self.package.files.items()})
        self._write_search_paths()
        graft(self.tree, self.package.wheel.name, copied, leave, self.work)
        self._read_again()
        self.edits += [f"copied {library} into the wheel" for library in sorted(copied)]
        self.plan_search_paths()

    def lower(self) -> None:
        package = self.package
        plans = {name: plan_for(elf, self.release, package.exports) for name, elf in package.files.items()}
        compat = {name: self._add_compat(name) for name, plan in plans.items() if plan.needs_compat}
        self._plan({name: [*package.files[name].search_path, way_to(name, compat[name])] for name in compat})
        self._write_search_paths()
        for name, plan in plans.items():
            before = describe_search_path(self.original.files.get(name, Elf("")))
            if before != (after := describe_search_path(self.package.files[name])):
                self.edits.append(f"{name}: changed {before} to {after}")
            try:
                carry_out(self.tree / name, plan, Path(compat.get(name, "")).name)
            except DamagedElf as error:
                raise Refused(f"could not lower {name} in {package.wheel.name}", why=str(error)) from error
            self.edits += [f"{name}: {edit}" for edit in plan.edits()]
        if self.edits:
            self._read_again()

    def _libraries_left_in_place(self) -> dict[str, str]:
        """In site mode, the stack's folder for each of its libraries, unless any system's own copy would do."""
        goal, machine = self.goal, self.package.machine
        if goal.mode != "site":
            return {}
        copies = filter(None, (library_at(path, machine) for path in goal.libraries.values()))
        needs = [need for elf in [*self.package.files.values(), *copies] for need in elf.needs]

        def is_anywhere(library: str) -> bool:
            versions = tuple(need.version for need in needs if need.library == library)
            return policy_for(self.release, machine).allows(Request(library, versions, (), False))

        return {
            library: folder
            for library, folder in sorted(goal.library_dirs.items())
            if not (is_within(folder, goal.build_dirs) or is_anywhere(library) or LIBPYTHON.fullmatch(library))
        }

    def _stays(self, request: Request) -> bool:
        on_rpath = any(library_at(Path(folder, request.library), self.package.machine) for folder in request.folders)
        return on_rpath or request.library in self._left_in_place

    def _entries(self, name: str) -> list[str]:
        """auditwheel drops what points outside the wheel, so the original's entries count too."""
        return [*self.original.files.get(name, Elf("")).search_path, *self.package.files[name].search_path]

    def _is_kept(self, entry: str) -> bool:
        return bool(ORIGIN.match(entry)) or (
            self.goal.mode == "site" and not is_build_folder(entry, self.goal.build_dirs)
        )

    def _plan(self, search_paths: Mapping[str, Iterable[str]]) -> None:
        files = dict(self.package.files)
        for name, entries in search_paths.items():
            elf = files[name]
            if (elf.needed or elf.search_path) and not Path(name).name.startswith(compatibility.STEM):
                files[name] = replace(elf, search_path=tuple(dict.fromkeys(entries)), runpath=False)
        self.package = replace(self.package, files=files)

    def _write_search_paths(self) -> None:
        for name, elf in self.package.files.items():
            if describe_search_path(elf) != describe_search_path(self._on_disk.files[name]):
                set_search_path(self.tree / name, elf.search_path)

    def _read_again(self) -> None:
        self.package = self._on_disk = read_tree(self.package.wheel, self.tree)

    def _add_compat(self, name: str) -> str:
        """Scripts get a copy beside them, since their way to site-packages differs between installations."""
        library, project = compatibility.compat_library(self.context), self.package.wheel.name.partition("-")[0]
        folder = f"{project}.libs" if installed(name).startswith(SITE_PACKAGES) else Path(name).parent
        member = f"{folder}/{compatibility.STEM}-{project}-{sha256_of(library)[:8]}.so"
        if not (self.tree / member).exists():
            (self.tree / member).parent.mkdir(exist_ok=True)
            shutil.copy(library, self.tree / member)
            self.edits.append(f"added the compatibility library as {member}")
        return member
