"""The package's PEP 517 backend, unpacked for one stack's platform."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.sources import WheelFile
from packaging.requirements import Requirement

from sitewheels.config.context import Context
from sitewheels.fetch.direct import DirectReferences
from sitewheels.fetch.index import IndexFile, obtain
from sitewheels.fetch.repositories import PackageIndex
from sitewheels.fetch.resolver import Resolver, Unresolvable, choose_files
from sitewheels.fetch.source import Source, source_from_index
from sitewheels.platform.platform import Platform
from sitewheels.util.cache_kinds import BACKENDS
from sitewheels.util.errors import BadInput, Unusable
from sitewheels.util.files import key_of

# Scripts take the Python on PATH, which is the build's. `installer` would quote a command of two words as one.
PLACEHOLDER = "/python"
SCHEME = {"purelib": "lib", "platlib": "lib", "scripts": "bin", "headers": "include", "data": ""}


def fetch_backend(
    context: Context, label: str, requires: Sequence[str], platforms: Sequence[Platform],
    compile_source: Callable[[Source], Path] | None = None,
) -> Path:  # fmt: skip
    """Install the build requirements of the source `label` into a cached directory with `lib` and `bin`.

    They are resolved for the first of `platforms` that wheels can serve. On the last, one that has no wheel is given
    to `compile_source`. Their versions stay as first resolved until the cache is pruned.
    """
    requirements = platforms[0].applicable(map(Requirement, requires))
    names = [_entry_name(requirements, platform) for platform in platforms]
    if found := next(filter(None, (context.cache.find(BACKENDS, name) for name in names)), None):
        return found
    direct = DirectReferences(context)
    name, files = _resolve(context, label, requirements, platforms, direct, allow_sdists=bool(compile_source))
    wheels = []
    for file in files:
        if file.is_wheel:
            wheels.append(obtain(context, file))
        elif compile_source:
            wheels.append(compile_source(direct.sources.get(file) or source_from_index(context, file)))
        else:
            raise Unusable(f"{file.project}, which building {label} needs, must be compiled on its stack")

    def install(directory: Path) -> None:
        scheme = {kind: str(directory / subdirectory) for kind, subdirectory in SCHEME.items()}
        destination = SchemeDictionaryDestination(scheme, PLACEHOLDER, "posix", overwrite_existing=True)
        for wheel in wheels:
            with WheelFile.open(wheel) as source:
                installer.install(source, destination, {})
        for script in directory.glob("bin/*"):
            if script.is_file() and (content := script.read_bytes()).startswith(shebang := f"#!{PLACEHOLDER}".encode()):
                script.write_bytes(b"#!/usr/bin/env python3" + content.removeprefix(shebang))

    return context.cache.entry(BACKENDS, name, install)


def _resolve(
    context: Context, label: str, requirements: Sequence[Requirement], platforms: Sequence[Platform],
    direct: DirectReferences, *, allow_sdists: bool,
) -> tuple[str, list[IndexFile]]:  # fmt: skip
    for platform in platforms[:-1]:
        with suppress(Unresolvable):
            files = Resolver(platform, [PackageIndex(context)], direct=direct).resolve(requirements)
            return _entry_name(requirements, platform), files
    resolver = Resolver(platforms[-1], [PackageIndex(context, allow_sdists)], direct=direct)
    try:
        return _entry_name(requirements, platforms[-1]), choose_files(context, resolver, requirements)
    except BadInput as error:
        hint = "Choose another --python, or change them with a recipe's `edits` and `requires`."
        raise BadInput(f"the build requirements of {label}: {error.what}", why=error.why, hint=hint) from error


def _entry_name(requirements: Sequence[Requirement], platform: Platform) -> str:
    return (
        f"python{platform.python}-{key_of(sorted(set(map(str, requirements))), platform.architecture, platform.glibc)}"
    )


def backend_versions(directory: Path) -> list[str]:
    return sorted(info.stem for info in (directory / "lib").glob("*.dist-info"))
