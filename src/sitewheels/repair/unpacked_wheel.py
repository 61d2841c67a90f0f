"""An unpacked wheel under repair: each step edits its files and says what it did."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.elf.glibc import INTERPRETERS, has_unusual_interpreter, is_glibc_loader
from sitewheels.elf.image import DamagedElf
from sitewheels.elf.patchelf import patchelf
from sitewheels.elf.reader import Elf
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.glibc import ANY_GLIBC, GlibcVersion
from sitewheels.repair import runtime
from sitewheels.repair.behaviour import is_our_library, linked_glibc
from sitewheels.repair.compat_library import STEM, compat_library
from sitewheels.repair.grafting import LIBPYTHON, LibrarySources, graft
from sitewheels.repair.loader import library_at
from sitewheels.repair.lowering import LoweringPlan, Relinking, apply_plan, plan_lowering
from sitewheels.repair.notices import LICENSE, add_notices
from sitewheels.repair.options import RepairOptions
from sitewheels.repair.policy import policy_for
from sitewheels.repair.rpaths import (
    SYSTEM_DIRECTORY,
    describe_search_path,
    is_build_directory,
    is_within,
    origin_rpaths,
    set_search_path,
)
from sitewheels.util.errors import Refused
from sitewheels.util.files import sha256_of
from sitewheels.wheel.archive import unpack
from sitewheels.wheel.binaries import read_unpacked_binaries
from sitewheels.wheel.linking import ORIGIN, SITE_PACKAGES, LibraryRequest, installed_path, origin_rpath
from sitewheels.wheel.name import parse_name, spelt_project

# Stands for the earlier state of a file that the repair added.
ABSENT_FILE = Elf(Architecture(""))


class UnpackedWheel:
    """A wheel that is being repaired. Each step edits its files and adds a line to `edits`.

    RPATH changes are first made in `binaries` and written only once, in `lower`, since each run of patchelf makes a
    file larger.
    """

    def __init__(self, context: Context, wheel: Path, options: RepairOptions, glibc: GlibcVersion, work: Path) -> None:
        self.context, self.options, self.glibc, self.work = context, options, glibc, work
        self.wheel, self.tree = wheel, work / "tree"
        unpack(wheel, self.tree)
        self.original = self.binaries = self._on_disk = read_unpacked_binaries(wheel, self.tree)
        self.linked = linked_glibc(parse_name(wheel.name).platform_tags, self.original, options.linked_glibc)
        self.edits: list[str] = []
        self.lowered = False
        self._left_in_place = self._libraries_left_in_place()
        # No RPATH leads to system libraries: each node is expected to have its own.
        systems_own = [
            library for library, directory in self._left_in_place.items() if SYSTEM_DIRECTORY.fullmatch(directory)
        ]
        exclude = (*context.site.settings.exclude, *options.exclude, *systems_own)
        self.sources = LibrarySources(exclude, options.libraries, private_runtime=options.mode == "portable")

    def unlink_python(self) -> None:
        """Remove links to libpython. The interpreter has those symbols already, and a second copy crashes it."""
        for name, elf in self.binaries.files.items():
            if elf.program:
                continue
            for library in filter(LIBPYTHON.fullmatch, elf.needed):
                patchelf("--remove-needed", library, self.tree / name)
                self.edits.append(f"{name}: removed the link to {library}")
        if self.edits:
            self._read_again()

    def reset_interpreters(self) -> None:
        """Give programs the system's loader. In site mode they keep one that is outside the build directories."""
        programs = {
            name: elf
            for name, elf in self.binaries.files.items()
            if has_unusual_interpreter(elf) and is_glibc_loader(elf.interpreter) and not self._is_kept(elf.interpreter)
        }
        for name, elf in programs.items():
            usual = INTERPRETERS[str(elf.architecture)]
            patchelf("--set-interpreter", usual, self.tree / name)
            self.edits.append(f"{name}: changed the loader from {elf.interpreter} to {usual}")
        if programs:
            self._read_again()

    def plan_search_paths(self) -> None:
        """Work out each file's RPATH: the requested entries, the old ones worth keeping, and those within the wheel."""
        options = self.options
        stack = [directory for directory in self._left_in_place.values() if not SYSTEM_DIRECTORY.fullmatch(directory)]
        first = [*options.rpaths, *stack]
        if options.add_origin:
            first.append("$ORIGIN")
        self._plan({name: [*first, *filter(self._is_kept, self._entries(name))] for name in self.binaries.files})
        internal = origin_rpaths(self.binaries.files, self.binaries.links)
        self._plan({name: [*elf.search_path, *internal[name]] for name, elf in self.binaries.files.items()})

    def copy_libraries_in(self) -> None:
        """Copy into the wheel the external libraries that targets cannot be expected to have."""
        architecture, old = (
            self.binaries.architecture,
            {link.request.library: link.request for link in self.original.external_links},
        )
        requests = [
            old.get(link.request.library, link.request)
            for link in self.binaries.external_links
            if not self._is_left_in_place(link.request)
        ]
        located = {library: each for library, each in self.sources.locate(requests, architecture).items() if each}
        copied = {library: path for library, (path, _) in located.items() if library not in self._left_in_place}
        if not copied:
            return
        needed = {
            each
            for elf in [*self.binaries.files.values(), *(elf for _, elf in located.values())]
            for each in elf.needed
        }
        leave = needed - copied.keys() - {link.request.library for link in self.binaries.links if link.provider}
        self._plan({name: filter(ORIGIN.match, elf.search_path) for name, elf in self.binaries.files.items()})
        self._write_search_paths()
        graft(self.tree, self.wheel.name, copied, leave, self.work)
        self._read_again()
        self.edits += [f"copied {library} into the wheel" for library in sorted(copied)]
        self.plan_search_paths()

    def lower(self, private: Collection[str]) -> None:
        """Write the planned RPATHs, rebind symbols that are too new, and link to our copies of `private` libraries.

        Every file that needs such a library gets the copy, even if the system's would do, since they share objects.
        """
        binaries = self.binaries
        plans = {name: self._plan_lowering(name) for name in binaries.files}
        relinkings = {name: self._plan_relinking(name, private) for name in binaries.files}
        compat = {name: self._add_compat(name) for name, plan in plans.items() if plan.needs_compat}
        copies = {name: self._add_private_copies(name, relinking) for name, relinking in relinkings.items()}
        for name, elf in binaries.files.items():
            if added := compat.get(name) or next(iter(copies[name]), ""):
                self._plan({name: [*elf.search_path, origin_rpath(name, added)]})
        self._write_search_paths()
        for name, plan in plans.items():
            before = describe_search_path(self.original.files.get(name, ABSENT_FILE))
            if before != (after := describe_search_path(self.binaries.files[name])):
                self.edits.append(f"{name}: changed {before} to {after}")
            with self._refusing_damage(name):
                apply_plan(self.tree / name, plan, Path(compat.get(name, "")).name, relinkings[name])
            self.edits += [f"{name}: {edit}" for edit in plan.edits()]
            self.edits += [f"{name}: linked to {Path(copy).name}" for copy in copies[name]]
        self.lowered = any(copies.values()) or any(plan.changes for plan in plans.values())
        if any(copies.values()):
            add_notices(self.tree, runtime.runtime_directory(self.context))
        if self.edits:
            self._read_again()

    def _plan_lowering(self, name: str) -> LoweringPlan:
        # A library that was copied in may be from a newer system than the wheel.
        linked = self.linked if name in self.original.files else max(self.linked, self.options.linked_glibc)
        elf, supplied = self.binaries.files[name], self.binaries.exports
        return plan_lowering(elf, self.glibc, supplied, ANY_GLIBC if is_our_library(name) else linked)

    def _plan_relinking(self, name: str, private: Collection[str]) -> Relinking:
        with self._refusing_damage(name):
            return runtime.plan_relinking(self.context, self.tree / name, self.binaries.files[name], private)

    @contextmanager
    def _refusing_damage(self, name: str) -> Iterator[None]:
        try:
            yield
        except DamagedElf as error:
            raise Refused(f"could not lower {name} in {self.wheel.name}", why=str(error)) from error

    def _libraries_left_in_place(self) -> dict[str, str]:
        """In site mode, return the stack's directory for each of its libraries that a typical system lacks."""
        options, architecture = self.options, self.binaries.architecture
        if options.mode != "site":
            return {}
        copies = filter(None, (library_at(path, architecture) for path in options.libraries.values()))
        needs = [need for elf in [*self.binaries.files.values(), *copies] for need in elf.needs]

        def every_system_has(library: str) -> bool:
            versions = tuple(need.version for need in needs if need.library == library)
            return policy_for(self.glibc, architecture).allows(LibraryRequest(library, versions, (), False))

        return {
            library: directory
            for library, directory in sorted(options.library_dirs.items())
            if not (
                is_within(directory, options.build_dirs) or every_system_has(library) or LIBPYTHON.fullmatch(library)
            )
        }

    def _is_left_in_place(self, request: LibraryRequest) -> bool:
        on_rpath = any(
            library_at(Path(directory, request.library), self.binaries.architecture)
            for directory in request.directories
        )
        return on_rpath or request.library in self._left_in_place

    def _entries(self, name: str) -> list[str]:
        """Return a file's RPATH entries, old and new, since auditwheel drops those that leave the wheel."""
        return [*self.original.files.get(name, ABSENT_FILE).search_path, *self.binaries.files[name].search_path]

    def _is_kept(self, entry: str) -> bool:
        return bool(ORIGIN.match(entry)) or (
            self.options.mode == "site" and not is_build_directory(entry, self.options.build_dirs)
        )

    def _plan(self, search_paths: Mapping[str, Iterable[str]]) -> None:
        files = dict(self.binaries.files)
        for name, entries in search_paths.items():
            elf = files[name]
            if (elf.needed or elf.search_path) and not is_our_library(name):
                files[name] = replace(elf, search_path=tuple(dict.fromkeys(entries)), runpath=False)
        self.binaries = replace(self.binaries, files=files)

    def _write_search_paths(self) -> None:
        for name, elf in self.binaries.files.items():
            if describe_search_path(elf) != describe_search_path(self._on_disk.files[name]):
                set_search_path(self.tree / name, elf.search_path)

    def _read_again(self) -> None:
        self.binaries = self._on_disk = read_unpacked_binaries(self.wheel, self.tree)

    def _add_compat(self, name: str) -> str:
        """Add the compatibility library for a file, and return its path in the wheel."""
        library, project = compat_library(self.context), spelt_project(self.wheel.name)
        filename = f"{STEM}-{project}-{sha256_of(library)[:8]}.so"
        return self._add_library(name, library, filename, "the compatibility library")

    def _add_private_copies(self, name: str, relinking: Relinking) -> list[str]:
        """Add the private copies that a file is to be linked to, and return their paths in the wheel."""
        sonames = {*relinking.replaced.values(), *(symbol.library for symbol in relinking.imports)}
        members = []
        for library, package in runtime.PACKAGES.items():
            if (soname := runtime.private_name(library)) in sonames:
                source = runtime.runtime_directory(self.context) / soname
                description = f"conda-forge's {package} {runtime.GCC} ({LICENSE})"
                members.append(self._add_library(name, source, soname, description))
        return members

    def _add_library(self, name: str, source: Path, filename: str, description: str) -> str:
        """Add a library that the file `name` needs, unless it is there already, and return its path in the wheel.

        A script gets a copy beside it, since its relative path to site-packages differs between installations.
        """
        in_site_packages = installed_path(name).startswith(SITE_PACKAGES)
        directory = f"{spelt_project(self.wheel.name)}.libs" if in_site_packages else Path(name).parent
        member = f"{directory}/{filename}"
        if not (self.tree / member).exists():
            (self.tree / member).parent.mkdir(exist_ok=True)
            shutil.copy(source, self.tree / member)
            self.edits.append(f"added {description} as {member}")
        return member
