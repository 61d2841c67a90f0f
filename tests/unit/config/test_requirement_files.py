"""Requirements in each of the forms in which users send them."""

from pathlib import Path

import pytest
from support.wheels import write

from sitewheels.config.requirement_files import read_requirements
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.util.errors import BadInput

ENVIRONMENT = """\
name: demo
channels: [conda-forge]
dependencies:
  - python=3.10
  - pip
  - cudatoolkit=11.8
  - conda-forge::numpy=1.26
  - pytorch>=2,<3
  - scipy 1.11.*
  - six=1.16.0=pyhd3eb1b0_1
  - zlib=1.2.13=h5eee18b_0
  - pip:
    - tokenizers==0.15.0
    - -r more.txt
"""
PYLOCK = """\
lock-version = "1.0"
default-groups = ["default"]
packages = [
  { name = "a", version = "1" },
  { name = "b", version = "2", marker = "sys_platform == 'win32'" },
  { name = "c", version = "3", marker = "'default' in dependency_groups" },
  { name = "d", version = "4", marker = "'gpu' in extras" },
  { name = "e", vcs = { type = "git", url = "https://example.org/e.git", commit-id = "abc" } },
]
"""
UV_LOCK = """\
version = 1
[[package]]
name = "mine"
version = "0.1"
source = { virtual = "." }
dependencies = [{ name = "top", extra = ["more"] }]
[[package]]
name = "top"
version = "1"
[[package]]
name = "low"
version = "2"
resolution-markers = ["python_full_version >= '3.11'"]
[[package]]
name = "low"
version = "1"
resolution-markers = ["python_full_version < '3.11'"]
"""


def read(name, text):
    write(name, text)
    return read_requirements([Path(name)])


def on_311(lines):
    return list(map(str, Platform.assumed(PythonVersion(11)).applicable(line.wanted for line in lines)))


@pytest.mark.parametrize(
    ("name", "text", "python", "wanted"),
    [
        (
            "list.txt",
            "# x\n_libgcc_mutex=0.1=main\npython=3.8.13=h12_0\ntokenizers=0.12.1=pypi_0",
            "3.8",
            "tokenizers==0.12.1",
        ),
        ("list.txt", "openssl  3.0.1  h7f_0\nnumpy  1.26.4  py311h08_0  conda-forge", None, "numpy==1.26.4"),
        ("PYPROJECT.TOML", "[project]\ndependencies = ['Tokenizers>=0.22']", None, "tokenizers>=0.22"),
        ("uv.lock", "version = 1\n[[package]]\nname = 'a'\nversion = '1'", None, "a==1"),
        ("pylock.toml", PYLOCK, None, "a==1|c==3|e @ git+https://example.org/e.git@abc"),
        (
            "environment.yml",
            ENVIRONMENT,
            "3.10",
            "tokenizers==0.15.0|more|numpy==1.26.*|torch<3,>=2|scipy==1.11.*|six==1.16.0",
        ),
    ],
)
def test_each_format(name, text, python, wanted):
    write("more.txt", "more")
    found = read(name, text)
    assert (on_311(found.lines), found.unserved) == (wanted.split("|"), [])
    assert found.python == (python and PythonVersion.parse(python))


def test_a_uv_lock_is_followed_from_its_project():
    found = read("uv.lock", UV_LOCK)
    assert (found.is_lock, on_311(found.lines), on_311(found.constraints)) == (
        True,
        ["top[more]"],
        ["top==1", "low==2"],
    )


def test_every_line_that_cannot_be_read_is_listed_and_the_others_are_kept():
    text = "a==1\nidna @ file:///croot/idna_16/work\nb=>=1\nappdirs @ file:///tmp/gone/appdirs-1.4.4\n./absent.whl\nc"
    found = read("freeze.txt", text)
    assert on_311(found.lines) == ["a==1", "c"]
    assert [each.where for each in found.unserved] == [f"freeze.txt:{number}" for number in (2, 3, 4, 5)]
    assert "appdirs==1.4.4" in found.unserved[2].error.hint


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("environment.yml", "dependencies: [", "is not valid YAML"),
        ("environment.yml", "name: x", "no list of dependencies"),
        ("pyproject.toml", "[tool.poetry]", "no list of `dependencies`"),
        ("pyproject.toml", "[project]\ndependencies = [1]", "wrong type"),
        ("pylock.toml", "lock-version = '2.0'", "newer than 1"),
        ("uv.lock", "[[package]]\nname = 'a'", "lacks a key"),
        ("uv.lock", "[[", "not valid TOML"),
        ("explicit.txt", "@EXPLICIT", "explicit conda list"),
    ],
)
def test_a_file_that_cannot_be_read_is_an_error(name, text, said):
    with pytest.raises(BadInput, match=said):
        read(name, text)
