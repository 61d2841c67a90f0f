"""Published packages to try a wheel with: its dependencies, and what `--with` asks for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from sitewheels.context import Context
from sitewheels.environments.facts import Facts
from sitewheels.environments.targets import Target
from sitewheels.errors import BadInput, Refused, Unusable
from sitewheels.smoke.install import install_wheel
from sitewheels.wheels import parse_name, read_metadata


def dependencies(wheel: Path) -> list[str]:
    return read_metadata(wheel).get_all("Requires-Dist", [])


def parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise BadInput(f"{text!r} is not a requirement", why=str(error)) from error


@contextmanager
def installed_beside(
    context: Context, wheel: Path, requirements: Sequence[str], target: Target, facts: Facts | None = None
) -> Iterator[list[Path]]:
    """Folders to import them from. A published release of the wheel's own project is left out."""
    if not requirements:
        yield []
        return
    from sitewheels.fetch.resolve import resolve  # slow to import, and seldom needed

    wheels = resolve(context, map(parse_requirement, requirements), facts or target.facts())
    with context.cache.scratch("beside") as folder:
        folders = set()
        for other in wheels:
            try:
                if parse_name(other.name).name != parse_name(wheel.name).name:
                    folders.add(install_wheel(other, folder))
            except Refused as refusal:
                raise Unusable(f"{other.name} is needed beside the wheel", why=refusal.what) from refusal
        yield list(folders)
