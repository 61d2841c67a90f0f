"""What an environment's own interpreter says it has."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.version import Version

from sitewheels.probe.facts import OLD_MANYLINUX


@dataclass(frozen=True)
class Library:
    path: str
    versions: tuple[str, ...]  # such as GLIBCXX_3.4.19


@dataclass(frozen=True)
class Facts:
    node: str
    python: str  # "3.11", "3.14t"
    executable: str
    machine: str
    glibc: str
    runtimes: dict[str, Library]  # libstdc++.so.6 and libgcc_s.so.1, where the interpreter can load them
    manylinux: tuple[int, ...]  # each N for which its pip takes manylinux_2_N; none where the site refuses them
    cpu: str  # one of CPU_LEVELS
    page_size: int
    markers: dict[str, str]  # PEP 508

    def platforms(self) -> list[str]:
        """The platform tags that its pip accepts, best first."""
        return platform_tags(self.manylinux, self.machine)

    def tags(self) -> list[Tag]:
        return python_tags(self.python, self.platforms())


def platform_tags(manylinux: Iterable[int], machine: str) -> list[str]:
    names = [name for minor in manylinux for name in (f"manylinux_2_{minor}", OLD_MANYLINUX.get(minor))]
    return [f"{name}_{machine}" for name in [*names, "linux"] if name]


def python_tags(python: str, platforms: list[str]) -> list[Tag]:
    """The wheel tags that this CPython accepts on these platforms, best first."""
    version = Version(python.removesuffix("t")).release
    abi = f"cp{python.replace('.', '')}"
    return [*cpython_tags(version, [abi], platforms), *compatible_tags(version, abi.removesuffix("t"), platforms)]


def runs_on_python(tags: Collection[Tag], python: str) -> bool:
    """Whether a wheel with these tags suits that Python, on whatever platform it is for."""
    return not set(tags).isdisjoint(python_tags(python, [tag.platform for tag in tags]))
