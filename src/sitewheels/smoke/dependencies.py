"""Installing other packages next to the wheel under test: its dependencies, and what `--with` asks for."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.requirements import Requirement

from sitewheels.config.context import Context
from sitewheels.fetch.index import IndexFile, obtain
from sitewheels.fetch.repositories import LocalWheels, PackageIndex
from sitewheels.fetch.resolver import Resolver, choose_files
from sitewheels.platform.platform import Platform
from sitewheels.smoke.install import install_wheel
from sitewheels.util.errors import Refused, Unusable
from sitewheels.wheel.wheel import Wheel


@contextmanager
def installed_dependencies(
    context: Context, wheel: Wheel, requirements: Iterable[Requirement], platform: Platform, local: Sequence[Path]
) -> Iterator[list[Path]]:
    """Install the requirements into a temporary directory, and yield the directories to import them from.

    The `local` wheels are preferred to the index. No other release replaces `wheel`, whatever the requirements say.
    """
    local_wheels = LocalWheels(local)
    under_test = IndexFile.named(wheel.path.name, path=wheel.path)
    resolver = Resolver(platform, [local_wheels, PackageIndex(context)], fixed={under_test: local_wheels})
    paths = [obtain(context, file) for file in choose_files(context, resolver, requirements) if file != under_test]
    with context.cache.scratch("dependencies") as directory:
        yield list({_install(path, directory) for path in paths})


def _install(wheel: Path, directory: Path) -> Path:
    try:
        return install_wheel(wheel, directory)
    except Refused as refusal:
        raise Unusable(f"{wheel.name} is needed to test the wheel", why=refusal.what) from refusal
