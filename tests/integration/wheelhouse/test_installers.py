"""The right wheel wins, as the real pip and uv see it."""

import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cluster.modules import system_variables
from support import command, upstream_wheel
from support.servers import FilesWithoutListings, serving
from support.wheelhouse import BOTH, PYTHON, built, by_index, by_links, clean_environment, installed, marked_wheel, put

from sitewheels.platform.architecture import X86_64
from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.glibc import GlibcVersion
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.wheel.name import parse_name
from sitewheels.wheelhouse.entries import Entry
from sitewheels.wheelhouse.layout import View
from sitewheels.wheelhouse.ranking import outranks, published_name, with_aliases

LEVELS = ("generic", "x86-64-v3", "x86-64-v4")
each_installer = pytest.mark.parametrize("installer", ["pip", "uv"])


def by_settings(installer, level, root="wheelhouse"):
    variable, name = ("UV_CONFIG_FILE", "uv-{}.toml") if installer == "uv" else ("PIP_CONFIG_FILE", "pip-{}.conf")
    return {variable: Path(root, "settings", name.format(level)).absolute()}


def refusing_manylinux():
    Path("policy").mkdir()
    Path("policy/_manylinux.py").write_text("def manylinux_compatible(*_):\n    return False\n")
    return {"PYTHONPATH": Path("policy").absolute()}


@each_installer
@pytest.mark.parametrize("manylinux", ["accepted", "refused"])
def test_each_level_gets_its_own_build_by_find_links_and_by_index(installer, manylinux):
    put(*(built(level, level) for level in ("x86-64-v4", "generic", "x86-64-v3")))
    env = refusing_manylinux() if manylinux == "refused" else {}
    for level in LEVELS:
        settings = by_settings(installer, level)
        assert installed(installer, "--no-index", "demo==1.0", env=env | settings) == {"demo": level}
        assert installed(installer, *by_index(level), "demo==1.0", env=env) == {"demo": level}


def test_the_policy_used_above_does_make_pip_refuse_manylinux():
    (decision,) = put(built("manylinux", tag="cp38-abi3-manylinux_2_17_x86_64"))
    assert installed("pip", *by_index(), "demo") == {"demo": "manylinux"}
    assert installed("pip", *by_index(), "demo", env=refusing_manylinux()) is None
    assert "refuses manylinux" in command("publish", decision.wheel, "--wheelhouse", "other").out


@each_installer
def test_a_level_without_a_build_takes_the_next_below_and_never_one_above(installer):
    put(built("generic"), built("v3", "x86-64-v3"), built("v4", "x86-64-v4", name="fast"))
    assert installed(installer, *by_index("x86-64-v4"), "demo", "fast") == {"demo": "v3", "fast": "v4"}
    assert installed(installer, *by_index("x86-64-v2"), "demo") == {"demo": "generic"}
    assert installed(installer, "--no-index", "fast", env=by_settings(installer, "x86-64-v3")) is None


@each_installer
def test_a_rebuild_wins_in_its_level_even_with_a_worse_tag_and_does_not_beat_a_higher_level(installer):
    put(built("first", tag="cp38-abi3-manylinux_2_28_x86_64.linux_x86_64"), built("v3", "x86-64-v3"), built("second"))
    assert installed(installer, *by_links("generic"), "demo") == {"demo": "second"}
    assert installed(installer, *by_links("generic", "x86-64-v3"), "demo") == {"demo": "v3"}
    assert installed(installer, *by_index("x86-64-v3"), "demo") == {"demo": "v3"}


def test_publish_warns_where_an_earlier_wheel_for_one_python_still_wins():
    exact, broad = put(built("exact", tag=f"{PYTHON}-{PYTHON}-{BOTH}"), built("abi3"))
    assert installed("uv", *by_index(), "demo") == {"demo": "exact"}
    assert [exact.entry.path in warning for warning in broad.warnings] == [True]


@each_installer
def test_an_adopted_tree_with_equal_names_in_each_directory_gives_the_best_level(installer):
    for directory in ("gentoo/generic", "gentoo/avx2", "gentoo/avx512"):
        marked_wheel(f"wheelhouse/{directory}", directory, tag=f"{PYTHON}-{PYTHON}-linux_x86_64")
    command("verify", "--rebuild", "--files-only")
    for view, directory in (("gentoo-x86-64-v4", "gentoo/avx512"), ("gentoo-x86-64-v3", "gentoo/avx2")):
        assert installed(installer, "--no-index", "demo", env=by_settings(installer, view)) == {"demo": directory}
    assert installed(installer, *by_index("gentoo-x86-64-v4"), "demo") == {"demo": "gentoo/avx512"}


@each_installer
def test_a_yank_reaches_find_links_and_index_users_and_can_be_undone(installer):
    put(built("old", version="0.9+site"), built("good"))
    (bad,) = put(built("bad"))
    command("yank", bad.entry.filename, "--reason", "wrong ids")
    for route in (by_links("generic"), by_index()):
        assert installed(installer, *route, "demo==1.0+site") == {"demo": "good"}
    command("yank", "demo==1.0")
    for route in (by_links("generic"), by_index()):
        assert installed(installer, *route, "demo") == {"demo": "old"}
    command("yank", "demo==1.0", "--undo")
    assert installed(installer, *by_links("generic"), "demo") == {"demo": "bad"}


@each_installer
def test_a_moved_tree_serves_dependencies_and_requires_python_from_files_and_a_web_server(installer):
    put(
        built("demo", metadata="Requires-Dist: My.Dep\n"),
        built("fits", name="my_dep", version="1", tag="py3-none-any"),
        built("too new", name="my_dep", version="2", tag="py3-none-any", metadata="Requires-Python: >=4\n"),
    )
    moved = shutil.copytree("wheelhouse", "a b/moved")
    shutil.rmtree("wheelhouse")
    expected = {"demo": "demo", "my_dep": "fits"}
    assert installed(installer, *by_index(root=moved), "demo") == expected
    with serving("a b", FilesWithoutListings) as url:
        assert installed(installer, "--index-url", f"{url}/moved/simple", "demo") == expected
    put(built("other", name="other"), root=moved)
    assert installed(installer, "--no-index", "demo", env=by_settings(installer, "generic", moved)) == expected


@each_installer
def test_the_index_hash_stops_a_changed_file(installer):
    (decision,) = put(built("good"))
    Path("wheelhouse", decision.entry.path).write_bytes(marked_wheel("other", "evil").read_bytes())
    assert installed(installer, *by_index(), "--require-hashes", "-r", pinned(decision.entry)) is None


def pinned(entry):
    Path("requirements.txt").write_text(f"{entry.name}=={entry.version} --hash=sha256:{entry.sha256}\n")
    return "requirements.txt"


def test_the_printed_commands_work():
    built("generic", directory="dist", metadata="Requires-Dist: dep\n")
    built("v3", "x86-64-v3", directory="dist/x86-64-v3", metadata="Requires-Dist: dep\n")
    built("dep", directory="dist", name="dep", version="2", tag="py3-none-any")
    for line in command("publish", "--wheelhouse", "it's here", "--json").json["install"]["x86-64-v3"]:
        for installer in ("pip", "uv"):
            assert installed(installer, *shlex.split(line)[2:]) == {"demo": "v3", "dep": "dep"}


@pytest.mark.parametrize("system", ["lmod", "tcl"])
@pytest.mark.network
def test_the_modulefile_sets_up_both_installers_in_a_moved_tree_and_defaults_to_generic(system):
    put(*(built(level, level) for level in LEVELS))
    root = Path("wheelhouse").rename("moved").absolute()
    for installer, module, level in (
        ("pip", "/x86-64-v4", "x86-64-v4"),
        ("uv", "/x86-64-v3", "x86-64-v3"),
        ("uv", "", "generic"),
    ):
        load = f"source $MODULESHOME/init/bash && module use {root}/modulefiles && module load wheelhouse{module}"
        marks = installed(installer, "--no-index", "demo", env=system_variables(system), shell_first=load)
        assert marks == {"demo": level}


@pytest.mark.parametrize("system", ["lmod", "tcl"])
@pytest.mark.parametrize("found", ["", "https://links.invalid/a//b /srv/c"])
@pytest.mark.network
def test_the_modulefile_keeps_the_users_settings_and_restores_what_it_found(system, found):
    put(built("one"))
    root = Path("wheelhouse").absolute()
    show = 'echo "${PIP_CONFIG_FILE-unset}|${PIP_FIND_LINKS-unset}"'
    script = f"source $MODULESHOME/init/bash; module use {root}/modulefiles; "
    script += f"module load wheelhouse; {show}; module unload wheelhouse; {show}"
    env = clean_environment(**system_variables(system), PIP_CONFIG_FILE="/site/pip.conf")
    env |= {"PIP_FIND_LINKS": found} if found else {}
    lines = subprocess.run(["bash", "-c", script], env=env, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    assert lines == [f"/site/pip.conf|{root.as_uri()}/generic {found}".strip(), f"/site/pip.conf|{found or 'unset'}"]


@pytest.mark.parametrize("version", ["20.3", "22.3.1", "23.0.1", "23.2.1", "25.0.1"])
@pytest.mark.network
def test_every_pip_installs_from_the_index_a_project_whose_name_is_not_normalised(version):
    put(built("one", name="Demo_Hub", tag="py3-none-any"))
    pip = upstream_wheel(f"pip=={version}")
    with serving("wheelhouse", FilesWithoutListings) as url:
        for number, index in enumerate((f"{url}/simple", by_index()[1])):
            words = ["install", "--no-cache-dir", "--target", f"site{number}", "--index-url", index, "demo-hub"]
            subprocess.run([sys.executable, f"{pip}/pip", *words], env=clean_environment(), check=True)
            assert Path(f"site{number}/Demo_Hub.py").read_text() == "one"


def test_in_random_families_no_installer_takes_a_wheel_that_another_outranks():
    """By the standard's order, tags and then build tags, which the tests above show that pip and uv follow."""
    chance = random.Random(7)
    pythons = ("cp38-abi3", "cp310-abi3", "cp311-cp311", "cp312-cp312", "py3-none")
    platforms = (BOTH, "manylinux_2_28_x86_64.linux_x86_64", "linux_x86_64", "manylinux_2_17_x86_64")
    installers = [
        Platform.assumed(PythonVersion.parse(python), GlibcVersion(glibc), X86_64).tags()
        for python in ("3.9", "3.11", "3.12")
        for glibc in (0, 17, 36)
    ]
    contests = 0
    for _ in range(150):
        family = []
        for directory in chance.choices(LEVELS, k=4):
            name = published_name(
                f"demo-1.0-{chance.choice(pythons)}-{chance.choice(platforms)}.whl", directory, family
            )
            family = with_aliases([*family, Entry("demo", "1.0", directory, name, "")])
        for places in installers:
            for level in LEVELS:
                offers = [
                    (-min(places[tag] for tag in wheel.tags if tag in places), wheel.build, entry)
                    for entry in family
                    for wheel in map(parse_name, entry.names)
                    if View("", CpuLevel(level)).includes(entry.directory) and not wheel.tags.isdisjoint(places)
                ]
                if offers:
                    taken = max(offers, key=lambda offer: offer[:2])[2]
                    assert not taken.wheel.tags.isdisjoint(places), family
                    assert not any(outranks(entry, taken) for *_, entry in offers), family
                    contests += len(offers) > 1
    assert contests > 1000
