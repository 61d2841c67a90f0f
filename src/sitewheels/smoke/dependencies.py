"""Installing other packages next to the wheel under test: its dependencies, and what `--with` asks for."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sitewheels.config.context import Context
from sitewheels.config.locations import Location
from sitewheels.fetch.downloads import TooLarge
from sitewheels.fetch.index import IndexFile, obtain
from sitewheels.fetch.repositories import LocalWheels, PackageIndex, Repository
from sitewheels.fetch.resolver import Resolver, choose_files
from sitewheels.platform.platform import Platform
from sitewheels.smoke.install import install_wheel, site_packages
from sitewheels.util.errors import Refused, Unusable
from sitewheels.wheel.wheel import Wheel


@contextmanager
def installed_dependencies(
    context: Context,
    wheels: Iterable[Wheel],
    requirements: Iterable[Requirement],
    platform: Platform,
    local: Sequence[Path],
) -> Iterator[list[Path]]:
    """Install the requirements into a temporary directory, and yield the directories to import them from.

    The `local` wheels are preferred to the index. No release replaces one of `wheels`, whatever the requirements say.
    """
    local_wheels = LocalWheels(local)
    fixed: dict[IndexFile, Repository] = {
        IndexFile.named(each.path.name, path=each.path): local_wheels for each in wheels
    }
    requirements = [_built_from_url(each, local) for each in requirements]
    index = PackageIndex(context)
    resolver = Resolver(platform, [local_wheels, index], fixed=fixed)
    try:
        files = [file for file in choose_files(context, resolver, requirements) if file not in fixed]
        index.downloads.reserve(files)
    except TooLarge as error:
        raise Unusable(f"the test needs other packages: {error.what}", why=error.why, hint=error.hint) from error
    paths = [obtain(context, file) for file in files]
    with context.cache.scratch("dependencies") as directory:
        for path in paths:
            try:
                install_wheel(path, directory)
            except Refused as refusal:
                raise Unusable(f"{path.name} is needed to test the wheel", why=refusal.what) from refusal
        yield [site_packages(directory)] if paths else []


def _built_from_url(requirement: Requirement, local: Sequence[Path]) -> Requirement:
    """Replace a requirement's URL with the version of the local wheel that was made from that URL, if there is one."""
    if not requirement.url:
        return requirement
    for wheel in map(Wheel, local):
        source = wheel.record.source if wheel.name.project == canonicalize_name(requirement.name) else None
        if source and source.url == str(Location.parse(requirement.url)):
            return Requirement(f"{requirement.name}[{','.join(requirement.extras)}]==={wheel.name.version}")
    return requirement
