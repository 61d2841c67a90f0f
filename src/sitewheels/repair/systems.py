"""What a place offers to a wheel: a real target, which is asked, or a typical system with some glibc."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sitewheels.elf.image import DamagedElf
from sitewheels.elf.reader import Elf, read_elf
from sitewheels.environments.environment import Environment
from sitewheels.environments.facts import Facts
from sitewheels.errors import Unusable
from sitewheels.probe.facts import RUNTIMES
from sitewheels.probe.libraries import STAND_IN
from sitewheels.repair import glibc
from sitewheels.repair.contents import Request
from sitewheels.repair.policy import policy_for


class Supply(NamedTuple):
    """The answer to a request."""

    found: bool
    path: str = ""
    lacks: tuple[str, ...] = ()  # versions
    trouble: str = ""  # why the library would not load itself
    wants: str = ""  # the library that it cannot find, if that is the only trouble


@dataclass(frozen=True)
class System:
    name: str
    release: int  # of glibc
    facts: Facts | None = None
    environment: Environment | None = None  # without it, folders are looked into from this machine
    copies: Mapping[Path, Path] = field(default_factory=dict)  # of libraries that this machine may not see
    _answers: dict[Request, Supply] = field(default_factory=dict)

    def supply(self, requests: Collection[Request], machine: str) -> dict[Request, Supply]:
        new = sorted({each for each in requests if not _is_in_facts(each)} - self._answers.keys())
        if new and self.environment:
            asked = self.environment.question("libraries", {"requests": [each._asdict() for each in new]})
            self._answers.update(zip(new, map(self._read_trace, new, asked["traces"]), strict=True))
        return {each: self._answers.get(each) or self._presume(each, machine, ()) for each in requests}

    def _presume(self, request: Request, machine: str, loading: tuple[str, ...]) -> Supply:
        library = request.library
        if glibc.is_part(library):
            return Supply(glibc.LIBRARIES.get(library, 0) <= self.release)
        for path in (Path(folder, library) for folder in (("",) if "/" in library else request.folders)):
            if elf := library_at(self.copies.get(path, path), machine):
                lacks = tuple(version for version in request.versions if version not in elf.versions)
                return Supply(True, str(path), lacks, *self._trouble(path, elf, request, (*loading, library)))
        if self.facts and library in RUNTIMES:
            if not (runtime := self.facts.runtimes.get(library)):
                return Supply(False)
            return Supply(True, runtime.path, tuple(each for each in request.versions if each not in runtime.versions))
        policy = policy_for(self.release, machine)
        return Supply(library in policy.libraries, lacks=policy.lacks(request.versions))

    def _trouble(self, path: Path, elf: Elf, request: Request, loading: tuple[str, ...]) -> tuple[str, str]:
        if (release := glibc.release_of_file(elf)) > self.release:
            return f"{path} needs {glibc.describe(release)}", ""
        own = own_folders(path, elf.search_path)
        folders = own if elf.runpath or request.runpath else (*own, *request.folders)
        troubles = []
        for library in (each for each in elf.needed if each not in loading):
            versions = tuple(need.version for need in elf.needs if need.library == library)
            supply = self._presume(Request(library, versions, folders, elf.runpath), elf.machine, loading)
            if not supply.found:
                troubles.append((f"{path} needs {library}", library))
            elif supply.lacks:
                troubles.append((f"{path} needs {supply.lacks[-1]}", ""))
            elif supply.trouble:
                troubles.append((supply.trouble, supply.wants))
        return _worst(troubles)

    def _read_trace(self, request: Request, trace: str) -> Supply:
        if not re.search(rf"(?m)^\s*{re.escape(STAND_IN)} \(0x", trace) and "error while loading" not in trace:
            raise Unusable(f"the loader of {self.name} gave no list of libraries", why=trace[-1000:])
        paths = dict(re.findall(r"(?m)^\s*(\S+) => (.*?)(?: \(0x\w+\))?$", trace))
        if paths.get(request.library) == "not found":
            return Supply(False)
        wanted = re.findall(r": version `(\S+)' not found \(required by (.*)\)", trace)
        troubles = [
            *((f"{asker} needs {version}", "") for version, asker in wanted if asker != STAND_IN),
            *((f"{request.library} needs {name}", name) for name, path in paths.items() if path == "not found"),
            *((error, "") for error in re.findall(r"error while loading shared libraries: (.*)", trace)),
        ]
        lacks = tuple(version for version, asker in wanted if asker == STAND_IN and not version.startswith("GLIBC_"))
        return Supply(True, paths.get(request.library, ""), lacks, *_worst(troubles))


def typical_system(release: int) -> System:
    return System(f"glibc 2.{release}", release)


def library_at(path: Path, machine: str) -> Elf | None:
    """The loader passes over what is missing, or is for another machine."""
    try:
        elf = read_elf(path) if path.is_file() else None
    except (DamagedElf, OSError):
        return None
    return elf if elf and elf.machine == machine else None


def own_folders(path: Path, search_path: Iterable[str]) -> tuple[str, ...]:
    """The search path of a library on this machine."""
    entries = (re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: str(path.parent), entry) for entry in search_path)
    return tuple(entry for entry in entries if entry.startswith("/"))


def _worst(troubles: Iterable[tuple[str, str]]) -> tuple[str, str]:
    """A missing library may turn up where the wheel is used; a missing version will not."""
    return min(troubles, key=lambda trouble: bool(trouble[1]), default=("", ""))


def _is_in_facts(request: Request) -> bool:
    """Most wheels need no more than this, which spares a wait in the queue."""
    plain = not request.folders and not request.runpath
    return request.library in ("libc.so.6", "libm.so.6") or (
        plain and (glibc.is_part(request.library) or request.library in RUNTIMES)
    )
