"""Reading the metadata of sources and wheels, as tolerantly as pip."""

from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support.wheels import make_platform, make_wheel, write

from sitewheels.fetch.project import read_project
from sitewheels.fetch.repositories import LocalWheels
from sitewheels.fetch.resolver import Resolver
from sitewheels.util.errors import BadInput
from sitewheels.wheel.metadata import declared_requirements


@pytest.mark.parametrize(
    ("declared", "read"),
    [
        ("PyYAML (>=5.1.*)", ["PyYAML>=5.1"]),
        ("a[b] (>=1.0<2) ; extra == 'c'", ["a[b]>=1.0,<2; extra == 'c'"]),
        ("pytz>dev", ["pytz"]),
        ("torch>=1.9+cpu", ["torch>=1.9"]),
        ("a>='2.7'", ["a>=2.7"]),
        ("a; python_version < 3 and extra == 'b'", ["a; extra == 'b'"]),
        ("git+https://example.org/a", []),
        ("", []),
    ],
)
def test_what_can_be_read_of_an_invalid_requirement_is_kept(declared, read):
    assert declared_requirements([declared]) == list(map(Requirement, read))


@pytest.mark.parametrize("python", [">=3.6.*", "3.8+"])
def test_such_wheels_resolve(python):
    metadata = f"Requires-Python: {python}\nAuthor: Zoë\nRequires-Dist: base (>=5.1.*)\n"
    wheels = LocalWheels([make_wheel("top", metadata=metadata), make_wheel("base", "5.2")])
    assert len(Resolver(make_platform(), [wheels]).resolve([Requirement("top")])) == 2


def test_an_old_sdist_in_latin_1():
    write("setup.py", "")
    for name in ("PKG-INFO", "a.egg-info/PKG-INFO"):
        write(name, b"Name: a\nVersion: 1\nAuthor: Zo\xeb\nRequires-Python: 3.8+\n")
    write("a.egg-info/requires.txt", "b>=1.*\n")
    assert read_project(Path(), "a").dependencies == (Requirement("b>=1"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("build-system.requires = [1]", "build-system.requires must be a list of strings"),
        ("build-system.requires = 'setuptools'", "build-system.requires must be a list of strings"),
        ("build-system.requires = ['?']", "is not a requirement"),
        ("build-system.build-backend = 1", "build-backend must be a string"),
        ("build-system.backend-path = '.'", "backend-path must be a list"),
        ("build-system = 1", "build-system must be a table"),
        ("project.name = []", "project.name must be a string"),
        ("project.dependencies = {a = '1'}", "project.dependencies must be a list"),
        ("build-system.build-backend = 'maturin'\ntool.maturin = []", "tool.maturin must be a table"),
        ("tool.setuptools-rust.ext-modules = [1]", "ext-modules must be a list of tables"),
    ],
)
def test_a_value_of_the_wrong_type_is_named(text, message):
    write("pyproject.toml", text)
    with pytest.raises(BadInput, match=message):
        read_project(Path(), "a")
