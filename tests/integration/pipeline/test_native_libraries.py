"""A recipe's libraries: from a module, at an RPATH, and from conda-forge."""

import json
import os
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path

import pytest
from cluster import modules, user
from support import sitewheels
from support.elf import readelf
from support.index import write_recipe
from support.wheels import write

from sitewheels.wheel.archive import unpack

pytestmark = [pytest.mark.network, pytest.mark.compiler]
EXTENSION = """
#include <Python.h>
#include <answer.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "asker"};
PyMODINIT_FUNC PyInit_asker(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "ANSWER", answer());
    return module;
}
"""
SETUP = """
import os
from setuptools import Extension, setup
extension = Extension("asker", ["asker.c"], libraries=["answer"], include_dirs=[os.environ["ANSWER_HEADERS"]])
setup(name="asker", version="1.0", ext_modules=[extension])
"""
RULE = '[[rules]]\nwhy = "it links libanswer"\nexpanded_env = { ANSWER_HEADERS = "${EBROOTANSWER}/include" }\n'


@pytest.fixture
def library(tmp_path, monkeypatch):
    """The modules answer/1, and answer/2 which sets no LD_LIBRARY_PATH; and ./asker, which needs their library."""
    root = tmp_path / "software"
    write(root / "include/answer.h", "int answer(void);\n")
    write(root / "lib/answer.c", "int answer(void) { return 42; }\n")
    command = ["gcc", "-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libanswer.so", "answer.c", "-olibanswer.so"]
    subprocess.run(command, cwd=root / "lib", check=True)
    lines = [f"setenv EBROOTANSWER {root}", f"prepend-path LIBRARY_PATH {root}/lib"]
    modules.write_module(tmp_path / "modules", "answer/1", *lines, f"prepend-path LD_LIBRARY_PATH {root}/lib")
    modules.write_module(tmp_path / "modules", "answer/2", *lines)
    user.log_in(monkeypatch, {**modules.system_variables("lmod"), "MODULEPATH": tmp_path / "modules"})
    for name, text in {"asker.c": EXTENSION, "setup.py": SETUP, "PKG-INFO": "Name: asker\nVersion: 1.0\n"}.items():
        write(f"asker/{name}", text)
    write("asker/unique", uuid.uuid4().hex)
    return root / "lib"


def build(keys, *flags):
    """Build under a rule with these keys, and return the wheel's shared libraries."""
    write_recipe("asker", RULE + keys)
    (item,) = sitewheels("build", "./asker", "--json", *flags).json["wheels"]
    unpack(Path(item["wheel"]), Path("out"))
    return sorted(Path("out").rglob("*.so"))


def test_a_run_time_module_is_built_with_tested_with_and_shown(library):
    (extension,) = build(
        'run_modules = ["answer/1"]\nstacks = ["portable"]\n[[rules]]\nwhy = "x"\nstacks = "host"\nmodules = "absent"'
    )
    assert str(library) not in readelf("-d", extension)
    (wheel,) = Path("dist").glob("*.whl")
    results = json.loads(Path(f"{wheel}.record.json").read_bytes())["results"]
    assert {each["target"]: each["status"] for each in results} == {"here": "passed", "glibc217": "passed"}
    sitewheels("check", wheel)
    assert "module load answer/1" in sitewheels("publish").out
    assert "answer/1" in sitewheels("avail").out
    assert '"modules":["answer/1"]' in Path("wheelhouse/catalogue/projects/asker.js").read_text()
    sitewheels("verify")
    use = f'{sys.executable} -c "import asker; print(asker.ANSWER)"'
    script = f'{use}; . "$MODULESHOME/init/bash"; module load answer/1; {use}'
    done = subprocess.run(["bash", "-c", script], cwd="out", capture_output=True, text=True, env=os.environ)
    assert (done.stdout, "libanswer.so: cannot open" in done.stderr) == ("42\n", True)


@pytest.mark.parametrize("keys", ['run_modules = "answer/2"', 'modules = "answer/1"\nrpath = "$EBROOTANSWER/lib"'])
def test_a_library_is_found_by_an_rpath(library, keys):
    (extension,) = build(keys, "--target=here")
    assert f"[{library}]" in readelf("-d", extension)


def test_a_build_modules_library_is_copied_into_the_wheel(library):
    assert len(build('modules = "answer/2"', "--target=glibc217")) == 2
    assert "module load answer" not in sitewheels("publish", "--override", "one target").out


def test_pyyaml_gets_its_c_loader_from_conda_forge():
    (item,) = sitewheels("build", "pyyaml==6.0.5", "--json").json["wheels"]
    assert any("libyaml" in name for name in zipfile.ZipFile(item["wheel"]).namelist())
    unpack(Path(item["wheel"]), Path("out"))
    code = "import yaml; print(yaml.load('a: [1]', yaml.CSafeLoader))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd="out") == b"{'a': [1]}\n"
