"""Packages to try a wheel with: its dependencies, and what `--with` asks for."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from sitewheels.context import Context
from sitewheels.environments.facts import Facts
from sitewheels.errors import BadInput, Refused, Unusable
from sitewheels.fetch.resolve import applicable, resolve
from sitewheels.smoke.install import install_wheel
from sitewheels.wheels import parse_name, read_metadata


def dependencies(wheel: Path) -> list[Requirement]:
    return list(map(parse_requirement, read_metadata(wheel).get_all("Requires-Dist", [])))


def parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise BadInput(f"{text!r} is not a requirement", why=str(error)) from error


@contextmanager
def installed_beside(
    context: Context, wheel: Path, requirements: Iterable[Requirement], facts: Facts, nearby: Sequence[Path]
) -> Iterator[list[Path]]:
    """Folders to import them from. Wheels `nearby` come before the index, and no release replaces `wheel`."""
    chosen = {parse_name(wheel.name).name: wheel}
    waiting, seen, from_index = applicable(requirements, facts), set(), []
    for requirement in waiting:
        name = canonicalize_name(requirement.name)
        if requirement in seen:
            continue
        seen.add(requirement)
        if local := chosen.get(name) or _best(requirement, facts, nearby):
            chosen[name] = local
            waiting += applicable(dependencies(local), facts, requirement.extras)
        else:
            from_index.append(str(requirement).partition(";")[0])  # its marker may name an extra, and it held
    for published in resolve(context, from_index, facts):
        chosen.setdefault(parse_name(published.name).name, published)
    with context.cache.scratch("beside") as folder:
        yield list({_install(other, folder) for other in chosen.values() if other != wheel})


def _best(requirement: Requirement, facts: Facts, wheels: Sequence[Path]) -> Path | None:
    fitting, tags = [], set(facts.tags())
    for wheel in wheels:
        with suppress(BadInput):  # a stray file
            name = parse_name(wheel.name)
            wanted = name.name == canonicalize_name(requirement.name) and name.tags & tags
            if wanted and requirement.specifier.contains(name.version, prereleases=True):
                fitting.append(wheel)
    return max(fitting, key=lambda wheel: parse_name(wheel.name).version, default=None)


def _install(wheel: Path, folder: Path) -> Path:
    try:
        return install_wheel(wheel, folder)
    except Refused as refusal:
        raise Unusable(f"{wheel.name} is needed beside the wheel", why=refusal.what) from refusal
