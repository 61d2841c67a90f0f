"""Whether a wheel will load on a system, from its ELF files. Nothing of the wheel is run."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sitewheels.config.values import CPU_LEVELS
from sitewheels.elf.reader import MACHINES
from sitewheels.probe.facts import RUNTIMES
from sitewheels.repair import glibc
from sitewheels.repair.contents import EXTENSION, SITE_PACKAGES, Link, expand, installed, is_extension, link_groups
from sitewheels.repair.grafting import LIBPYTHON, Sources
from sitewheels.repair.lowering import plan_for
from sitewheels.repair.package import Package, machines_of, read_package
from sitewheels.repair.policy import promised_release
from sitewheels.repair.rpaths import is_build_folder, namesakes
from sitewheels.repair.systems import Supply, System
from sitewheels.repair.tags import oldest_manylinux, takes_tag
from sitewheels.smoke.fit import fit_of
from sitewheels.wheels import parse_name

Kind = Literal[
    "platform", "python", "cpu", "tag", "glibc", "version", "library", "external", "symbol", "loader", "rpath"
]

STATIC_TLS_SURPLUS = 1664  # bytes that glibc sets aside for all that is loaded after the start
NO_EXECUTABLE_STACK = 41
REBUILD = "Build it from source on this glibc: sitewheels build {requirement} --stack portable"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    file: str  # empty for the wheel as a whole
    what: str
    symbols: tuple[str, ...] = ()
    curable: bool = False  # by `repair`, with no further argument
    advice: str = ""


@dataclass(frozen=True)
class Verdict:
    system: str
    obstacles: tuple[Finding, ...]
    warnings: tuple[Finding, ...]


def judge(
    package: Package, system: System, sources: Sources, *, cpu: str = "generic", build_dirs: Collection[Path] = ()
) -> Verdict:
    obstacles = list(misfits(package, system, cpu))
    warnings = [*_false_promise(package, sources), *_stray_paths(package, build_dirs)]
    warnings += [Finding("platform", name, f"is for {elf.machine}") for name, elf in package.foreign.items()]
    if not any(finding.kind == "platform" for finding in obstacles):
        obstacles += [*_glibc(package, system), *_libraries(package, system, sources)]
        obstacles += [*_undefined_symbols(package), *_loader_limits(package, system)]
        if not takes_tag(system, package.platforms):
            refusal = Finding("tag", "", f"pip refuses the tag {', '.join(package.platforms)} there", curable=True)
            (obstacles if system.facts or obstacles else warnings).append(refusal)
    return Verdict(system.name, tuple(dict.fromkeys(obstacles)), tuple(warnings))


def symbols_behind(wheel: Path, loader_text: str) -> list[str]:
    """The wheel's imports, as `name@version`, of each version that the loader's message says is not found."""
    versions = set(re.findall(r"version [`']([\w.]+)' not found", loader_text))
    files = read_package(wheel).files.values() if versions else ()
    return sorted({str(each) for elf in files for each in elf.imports if each.version in versions})


def _rebuild(package: Package) -> str:
    name = parse_name(package.wheel.name)
    return REBUILD.format(requirement=f"{name.name}=={name.version.public}")


def misfits(package: Package, system: System, cpu: str = "generic") -> Iterator[Finding]:
    """What makes it a wheel for some other machine or Python."""
    facts, tagged = system.facts, machines_of(package.platforms)
    if not any(re.match(r"any$|linux_|manylinux", platform) for platform in package.platforms):
        yield Finding("platform", "", f"it is for {package.platforms[0]}, not for Linux with glibc")
    elif package.machine and tagged and package.machine not in tagged:
        yield Finding("platform", "", f"its tag says {', '.join(tagged)}, and its files are for {package.machine}")
    elif facts and tagged | {package.machine} != {""} and facts.machine not in tagged | {package.machine}:
        yield Finding("platform", "", f"it is for {package.machine or min(tagged)}, and the target is {facts.machine}")
    elif package.machine and package.machine not in MACHINES.values():
        yield Finding("platform", "", f"it is for {package.machine}, whose files sitewheels cannot read")
    for name, elf in package.foreign.items():
        module = EXTENSION.fullmatch(name)
        if module and not any(other.startswith(f"{module['module']}.") for other in package.files):
            yield Finding("platform", name, f"is for {elf.machine}, unlike the other extension modules")
    if not facts:
        return
    if objection := fit_of(package.wheel, "generic").python_objection(facts.python):
        yield Finding("python", "", objection, advice=f"{_rebuild(package)} --python {facts.python}")
    else:
        modules = [match for name in package.files if (match := EXTENSION.fullmatch(name))]
        fitting = {each["module"] for each in modules if each["python"] in (None, facts.python.replace(".", ""))}
        for each in (each for each in modules if each["module"] not in fitting):
            yield Finding("python", each.string, f"is named for another Python than {facts.python}")
    level = max(
        [CPU_LEVELS.index(cpu) if cpu in CPU_LEVELS else 0, *(elf.isa_level - 1 for elf in package.files.values())]
    )
    if level > CPU_LEVELS.index(facts.cpu):
        yield Finding("cpu", "", f"it needs an {CPU_LEVELS[level]} CPU, and the target's is {facts.cpu}")


def _glibc(package: Package, system: System) -> Iterator[Finding]:
    for name, elf in package.files.items():
        plan = plan_for(elf, system.release, package.exports)
        if cured := plan.cured():
            yield Finding("glibc", name, "needs a newer glibc", tuple(cured), curable=True)
        if plan.refused:
            what = "needs a newer glibc, and no safe replacement is known"
            yield Finding("glibc", name, what, plan.refused, advice=_rebuild(package))


def _libraries(package: Package, system: System, sources: Sources) -> Iterator[Finding]:
    supplies = system.supply({link.request for link in package.outside}, package.machine)
    for link in package.links:
        name, request, provider = link
        if provider:
            lacks = tuple(each for each in request.versions if each not in package.files[provider].versions)
            supply = Supply(True, provider, lacks)
        else:
            supply = supplies[request]
        if not supply.found:
            yield _missing(package, system, sources, link)
        elif supply.lacks:
            imports = package.files[name].imports
            symbols = [each for each in imports if each.library == request.library and each.version in supply.lacks]
            bare = set(supply.lacks) - {each.version for each in symbols}
            newest = max(supply.lacks, key=glibc.version_order)
            what = f"needs a newer {request.library} ({newest}){f' than {supply.path}' if supply.path else ''}"
            advice = _rebuild(package) if provider else _offer(request.library) + f"\n{_rebuild(package)}"
            yield Finding("version", name, what, (*sorted(map(str, symbols)), *sorted(bare)), advice=advice)
        elif supply.trouble:
            # Under DT_RUNPATH the loader skips the interpreter's own folders, and may end up in another system's.
            curable = (request.runpath and not request.folders) or _can_copy(package, system, sources, link)
            what = f"needs {request.library}, which does not load there: {supply.trouble}"
            kind: Kind = "external" if sources.excludes(supply.wants or request.library) else "library"
            advice = "" if curable else _offer(supply.wants or request.library)
            yield Finding(kind, name, what, curable=curable, advice=advice)


def _missing(package: Package, system: System, sources: Sources, link: Link) -> Finding:
    name, library = link.file, link.request.library
    if library in namesakes(package.files):
        return Finding("library", name, f"needs {library}, which is in the wheel and not on its RPATH", curable=True)
    if LIBPYTHON.fullmatch(library) and not package.files[name].program:
        return Finding("library", name, f"needs {library}, which an extension must not link to", curable=True)
    if sources.excludes(library) or _reaches_other_package(package, name):
        advice = "Load the module or install the package that has it, or name its folder with `repair --rpath DIR`."
        return Finding(
            "external", name, f"needs {library}, which is left to the site or another package", advice=advice
        )
    if glibc.is_part(library):
        return Finding("glibc", name, f"needs {library}, which that glibc lacks", advice=_rebuild(package))
    curable = _can_copy(package, system, sources, link)
    optional = f"If the wheel works without it: `repair --exclude {library}`, or `exclude` under [site] in site.toml."
    advice = "" if curable else f"{_offer(library)}\n{optional}"
    return Finding("library", name, f"needs {library}, which is missing", curable=curable, advice=advice)


def _offer(library: str) -> str:
    return (
        f"Name a folder with a {library} that suits the target: sitewheels repair WHEEL --rpath DIR\n"
        "In a build, rpath = \"site\" in the stack's table does so for the stack's own libraries."
    )


def _can_copy(package: Package, system: System, sources: Sources, link: Link) -> bool:
    located = sources.locate([link.request], package.machine).values()
    return bool(located) and all(each and not plan_for(each[1], system.release).refused for each in located)


def _reaches_other_package(package: Package, name: str) -> bool:
    def top(place: str) -> str:
        return place.removeprefix(SITE_PACKAGES).split("/")[1] if place.startswith(f"{SITE_PACKAGES}/") else ""

    tops = {top(expand(entry, name)) for entry in package.files[name].search_path}
    return any(each and not each.endswith(".libs") for each in tops - {top(installed(each)) for each in package.files})


def _undefined_symbols(package: Package) -> Iterator[Finding]:
    """Only where every library involved is known: what has no version could come from any of the others."""
    for first, links in link_groups(package.files).items():
        outside = {link.request.library for link in links if not link.provider}
        if is_extension(first, package.files[first]) and all(
            glibc.is_part(each) or each in RUNTIMES for each in outside
        ):
            for name in dict.fromkeys([first, *(link.provider for link in links if link.provider)]):
                wanted = {each.name for each in package.files[name].imports if not each.weak and not each.version}
                lost = [each for each in wanted - package.exports if each not in glibc.symbols()]
                if lost := sorted(each for each in lost if not each.startswith(("Py", "_Py"))):
                    advice = "It was linked without the library that has them, and must be built again."
                    yield Finding("symbol", name, "uses symbols that nothing defines", tuple(lost), advice=advice)


def _loader_limits(package: Package, system: System) -> Iterator[Finding]:
    for name, elf in package.files.items():
        if system.facts and elf.page_size < system.facts.page_size:
            yield Finding("loader", name, f"is laid out for smaller pages than {system.facts.page_size} bytes")
        if not elf.program and elf.executable_stack and system.release >= NO_EXECUTABLE_STACK:
            yield Finding("loader", name, f"wants an executable stack, which glibc 2.{NO_EXECUTABLE_STACK} refuses")
        if not elf.program and elf.static_tls > STATIC_TLS_SURPLUS:
            what = f"wants {elf.static_tls} bytes of static TLS, and the loader keeps {STATIC_TLS_SURPLUS}"
            yield Finding("loader", name, what, advice="Load it first, with LD_PRELOAD.")


def _false_promise(package: Package, sources: Sources) -> Iterator[Finding]:
    promised = min(filter(None, map(promised_release, package.platforms)), default=0)
    if package.files and "any" in package.platforms:
        yield Finding("tag", "", f"its tag says any platform, and it holds files for {package.machine}", curable=True)
    elif package.files and promised and (oldest := oldest_manylinux(package, sources) or glibc.NO_RELEASE) > promised:
        truth = "no manylinux tag is true of it" if oldest == glibc.NO_RELEASE else f"it needs manylinux_2_{oldest}"
        yield Finding("tag", "", f"its tag promises too much: manylinux_2_{promised}, and {truth}", curable=True)


def _stray_paths(package: Package, build_dirs: Collection[Path]) -> Iterator[Finding]:
    for name, elf in package.files.items():
        if stray := [entry or "." for entry in elf.search_path if is_build_folder(entry, build_dirs)]:
            yield Finding("rpath", name, f"has an RPATH into a build folder: {':'.join(stray)}", curable=True)
