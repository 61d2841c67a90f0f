"""Hooks, build requirements and the recipe's steps, on backends that need no compiler."""

import json
import zipfile
from pathlib import Path

import pytest
from support import command
from support.index import QUICK, make_project, module_wheel, write_recipe
from support.wheels import make_wheel, write

from sitewheels.platform.glibc import GlibcVersion
from sitewheels.platform.platform import Platform
from sitewheels.probe import facts
from sitewheels.wheel.archive import read_metadata


def build(*arguments, expect=0):
    return command("build", *arguments, *QUICK, "--json", expect=expect).json["wheels"][0]


def asking_for(project, *requirements):
    with (project / "backend.py").open("a") as file:
        file.write(f"def get_requires_for_build_wheel(settings): return {list(requirements)!r}\n")
    return project


def test_fetch_learns_dynamic_requirements_for_the_stacks_platform(index):
    observed = Platform.from_facts(facts.main({}))
    assert observed.glibc > GlibcVersion(17)
    index.add_wheel("modern", tag=f"py3-none-{observed.platform_tags()[0]}")
    index.add_sdist("sourceonly")
    tool = {
        "tool.py": "def main(): print('ran')",
        "tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main",
    }
    index.add(make_wheel("tool", files=tool, directory=index.directory / "tool"))
    hook = "import modern, sourceonly; assert subprocess.check_output('tool') == b'ran\\n'"
    exact = f"tool; python_full_version == '{observed.python_release}'"
    project = asking_for(make_project("toy", hook=hook), "modern", "sourceonly", exact, "absent; os_name == 'nt'")
    command("fetch", project, *QUICK)
    index.requests.clear()
    assert "modern-1.0" in build(project, "--offline")["record"]["build"]["toolchain"]["backend"]
    assert index.requests == []


def test_build_requirements_that_cannot_be_had_are_named(index):
    assert (
        "the build requirements of toy 1.0"
        in build(asking_for(make_project("toy"), "absent"), expect=2)["error"]["what"]
    )
    index.add_sdist("loop")
    write_recipe("loop", '[[rules]]\nwhy = "a test"\nrequires = ["loop"]')
    assert "needs itself" in build("loop", expect=2)["error"]["what"]


def test_an_edit_can_change_the_build_requirements(index):
    index.add_wheel("helper")
    edit = '{ file = "pyproject.toml", old = "requires = []", new = "requires = [\'helper\']" }'
    write_recipe("toy", f'[[rules]]\nwhy = "a test"\nedits = [{edit}]')
    assert build(make_project("toy", hook="import helper"))["compiled"]


RECIPE = """
[[rules]]
why = "all the steps"
env = { LITERAL = "$HOME" }
expanded_env = { EXPANDED = "${LITERAL}/$$" }
pre_build = ['echo "$EXPANDED" > generated']
config_settings = { one = "$LITERAL", "two.values" = ["a", "b"] }
dependencies = ["pinned>=1", "added"]
drop_dependencies = ["Un_Wanted"]
"""


def test_the_steps_of_a_recipe(index):
    hook = f"json.dump([_[0], open('generated').read()], open({str(Path('seen').absolute())!r}, 'w'))"
    project = make_project("toy", hook=hook, requires=["pinned==0.1", "un-wanted", "pinned<9; extra == 'more'"])
    write_recipe("toy", RECIPE)
    item = build(project)
    assert json.loads(Path("seen").read_text()) == [{"one": "$HOME", "two.values": ["a", "b"]}, "$HOME/$\n"]
    assert read_metadata(Path(item["wheel"])).requires_dist == ('pinned<9; extra == "more"', "pinned>=1", "added")
    assert "all the steps" in item["record"]["build"]["deviations"]
    for name in ("pinned", "added"):
        index.add_wheel(name)
    plan = command("build", project, *QUICK, "--with-deps", "--dry-run", "--json").json["plan"]
    assert sorted(job["label"] for job in plan) == ["added 1.0", "pinned 1.0", "toy 1.0"]
    write_recipe("toy", RECIPE.replace('"a"', '"c"'))
    assert build(project)["compiled"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('pre_build = ["echo first; false; echo last"]', "pre_build command ended with status 1"),
        ('expanded_env = { A = "$EBROOTABSENT" }', "uses $EBROOTABSENT, which neither"),
        ("edits = [{ file = 'pyproject.toml', old = '\"backend\"', new = '\"absent\"' }]", "absent cannot be imported"),
        ("edits = [{ file = 'pyproject.toml', old = '[\".\"]', new = '[\"..\"]' }]", "backend-path"),
    ],
)
def test_a_step_that_fails_is_named(index, keys, said):
    write_recipe("toy", f'[[rules]]\nwhy = "a test"\n{keys}')
    assert said in build(make_project("toy"), expect=4)["error"]["why"]


def test_a_download_during_the_compile_is_not_blamed_on_the_node(index):
    hook = "print('fatal: unable to access the repository: Could not resolve host: example.org'); sys.exit(1)"
    assert "a compile has no network" in build(make_project("toy", hook=hook), expect=4)["error"]["cure"]


def test_a_cargo_toml_alone_does_not_make_a_package_rust(index):
    project = make_project("toy")
    write(project / "examples/rust/Cargo.toml", "[package]\nname = 'example'\n[dependencies]\nabsent = '99'\n")
    item = build(project)
    assert "rustc" not in item["record"]["build"]["toolchain"]
    assert not [name for name in zipfile.ZipFile(item["wheel"]).namelist() if "Cargo" in name]


def test_a_recipes_files_go_to_its_own_checks(index):
    write_recipe("toy", 'smoke_files = ["model.bin"]')
    write("recipes/toy/smoke.py", "def check_model(path):\n    assert open(path).read() == 'good'\n")
    write("recipes/toy/model.bin", "good")
    wheel = module_wheel("dist", "toy")
    command("smoke", wheel, "--target=here")
    write("recipes/toy/model.bin", "bad")
    assert "checks have changed" in command("publish", expect=1).text
    assert "model.bin" in command("smoke", wheel, "--target=here", expect=1).out
