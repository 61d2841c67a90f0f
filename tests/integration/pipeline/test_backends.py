"""The real build backends other than Rust's, on each kind of stack."""

import re
import shutil
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path

import pytest
from cluster import user
from support import PROJECTS, command, sitewheels
from support.elf import readelf
from support.git import commit
from support.index import QUICK, write_recipe
from support.wheels import write

from sitewheels.wheel.archive import unpack

pytestmark = pytest.mark.network
CXX_BACKENDS = {
    "setuptools": None,
    "scikit-build-core": ("scikit_build_core.build", "CMakeLists.txt"),
    "meson-python": ("mesonpy", "meson.build"),
    "hatchling": ("hatchling.build", "hatch_build.py"),
}
PYPROJECT = """
[build-system]
requires = ["{}"]
build-backend = "{}"
[project]
name = "words"
version = "1.0"
[tool.hatch.build.targets.wheel]
bypass-selection = true
hooks.custom = {{}}
"""
USE_WORDS = """
import words
assert words.count("a bb cc") == (3, 1, 2)
try:
    words.count("")
except ValueError as error:
    print(error)
"""
GENERATED = {
    "setup.py": """
        from setuptools import Extension, setup
        setup(name="generated", version="1.0", setup_requires=["cffi", "Cython"], install_requires=["cffi"],
              cffi_modules=["make.py:ffi"], ext_modules=[Extension("doubled", ["doubled.pyx"])], py_modules=[])
    """,
    "make.py": """
        import cffi
        ffi = cffi.FFI()
        ffi.cdef("int optimised(void);")
        ffi.set_source("_made", "int optimised(void) { return __OPTIMIZE__; }")
    """,
    "doubled.pyx": "def double(int number):\n    return 2 * number\n",
}
STACKS = {
    "portable": {"base": "portable"},
    "modules": {"modules": ["StdEnv/2020", "gcc/9.3.0", "python/{python}"]},
    "container": {"container": "glibc217", "modules": ["apptainer/1"]},
}


def build_on(stack, project, monkeypatch):
    user.log_in_with(monkeypatch, "lmod")
    user.write_site(stacks={"it": STACKS[stack]})
    write(project / "unique", uuid.uuid4().hex)
    (built,) = sitewheels("build", project, "--stack=it", "--target=glibc217", "--json").json["wheels"]
    unpack(Path(built["wheel"]), Path("out"))
    return built["record"]


@pytest.mark.parametrize(
    ("backend", "stack"),
    [*((name, "portable") for name in CXX_BACKENDS), ("scikit-build-core", "modules"), ("meson-python", "container")],
)
def test_cxx_is_linked_statically(backend, stack, monkeypatch):
    project = shutil.copytree(PROJECTS / "tiny-cxx", Path("words").absolute())
    if CXX_BACKENDS[backend]:
        module, script = CXX_BACKENDS[backend]
        (project / "setup.py").unlink()
        shutil.copy(project / "backends" / script, project)
        write(project / "pyproject.toml", PYPROJECT.format(backend, module))
    deviations = build_on(stack, project, monkeypatch)["build"]["deviations"]
    assert ("-march=native" in str(deviations)) == (backend == "setuptools")
    (library,) = Path("out").rglob("*.so*")
    assert not re.search(r"libstdc\+\+|GCC_7", readelf("-dV", library))
    assert "__cxa_throw" not in readelf("--dyn-syms", library)
    assert subprocess.check_output([sys.executable, "-c", USE_WORDS], cwd="out") == b"no words\n"


def test_setup_requires_brings_cffi_and_cython(monkeypatch):
    for name, text in GENERATED.items():
        write(f"generated/{name}", text)
    build_on("modules", Path("generated").absolute(), monkeypatch)
    assert list(Path("out").glob("_made.*.so"))
    assert (
        subprocess.check_output([sys.executable, "-c", "import doubled; print(doubled.double(21))"], cwd="out")
        == b"42\n"
    )


SCM = {
    "python/pyproject.toml": """
        [build-system]
        requires = ["setuptools", "setuptools-scm"]
        build-backend = "setuptools.build_meta"
        [project]
        name = "tagged"
        dynamic = ["version"]
        [tool.setuptools_scm]
        root = ".."
    """,
    "python/tagged/__init__.py": "value = 1\n",
    "python/tagged/table.txt": "only git says that this belongs to the package",
    "build/tracked": "a copy of the directory leaves this out",
}


def test_versions_come_from_git_tags():
    def built(request):
        wheel = Path(command("build", request, *QUICK, "--json").json["wheels"][0]["wheel"])
        assert "tagged/table.txt" in zipfile.ZipFile(wheel).namelist()
        return wheel.name.split("-")[1]

    clone = Path("clone").absolute()
    commit(clone, SCM)
    commit(clone, {"unique": uuid.uuid4().hex}, tag="v1.2.0")
    edit = '{ file = "python/tagged/__init__.py", old = "1", new = "2" }'
    write_recipe("tagged", f'[[rules]]\nwhy = "an edit is no new version"\nversions = "==1.2.0"\nedits = [{edit}]')
    assert built(f"tagged @ git+{clone.as_uri()}@v1.2.0#subdirectory=python") == "1.2.0+site"
    assert zipfile.ZipFile(next(Path("dist").glob("*.whl"))).read("tagged/__init__.py") == b"value = 2\n"
    assert built(clone / "python") == "1.2.0+site"
    later = commit(clone)
    assert re.fullmatch(rf"1\.2\.1\.dev1\+g{later[:7]}\w*\.site", built(f"git+{clone.as_uri()}#subdirectory=python"))
    write(clone / "python/tagged/__init__.py", "value = 3\n")
    assert re.fullmatch(rf"1\.2\.1\.dev1\+g{later[:7]}\w*\.d\d+\.site", built(clone / "python"))
