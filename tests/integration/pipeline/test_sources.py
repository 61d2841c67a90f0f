"""Sources as pip spells them: git, archive URLs, wheel URLs and local wheels."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from support import command, sitewheels
from support.git import commit, git
from support.index import QUICK, make_project, module_wheel, write_recipe
from support.wheels import write

from sitewheels.util.files import sha256_of

SHARED_CACHE = Path(os.environ["SITEWHEELS_CACHE"])


def built():
    return sorted(wheel.name.removesuffix("-py3-none-any.whl") for wheel in Path("dist").glob("*.whl"))


def build(*arguments, expect=0):
    return command("build", *arguments, *QUICK, "--json", expect=expect)


def properties(item):
    """Return what the SBOM of a built wheel says about its source."""
    with zipfile.ZipFile(item["wheel"]) as archive:
        sbom = json.loads(archive.read(next(name for name in archive.namelist() if name.endswith(".cdx.json"))))
    return {each["name"].removeprefix("sitewheels:"): each["value"] for each in sbom["metadata"]["properties"]}


def repository(index, name="toy", subdirectory="", **project):
    """Serve a repository that has a project at the tag v1.0. Return its directory and its URL."""
    directory = index.directory / f"{name}-repository"
    shutil.copytree(make_project(name, **project), directory / subdirectory)
    commit(directory, tag="v1.0")
    return directory, f"git+{index.url}/{directory.name}/.git"


@pytest.mark.namespaces
def test_each_kind_builds_offline_after_fetch_and_keeps_no_password(index):
    commit(index.directory / "part", {"data": "from a submodule"})
    hook = "assert pathlib.Path('../part/data').read_text() == 'from a submodule'"
    directory, url = repository(index, "cloned", "python", hook=hook)
    git(directory, "submodule", "-q", "add", index.directory / "part", "part")
    git(directory, "config", "-f", ".gitmodules", "submodule.part.url", "../../part/.git")
    tagged = commit(directory, tag="v1.0")
    index.add_sdist("archived")
    index.add_wheel("remote")
    repository(index, "byrecipe")
    index.password = "hunter22"
    server = index.url.replace("://", "://staff:hunter22@")
    write_recipe("byrecipe", f'source = "git+{server}/byrecipe-repository/.git@v{{version}}"')
    lines = [
        f"cloned @ {url.replace(index.url, server)}@v1.0#subdirectory=python",
        f"{server}/archived/archived-1.0.tar.gz",
        f"remote @ {server}/remote/remote-1.0-py3-none-any.whl",
        f"./{module_wheel('.', 'local').name}",
        "byrecipe==1.0",
        f"never @ {server}/absent.zip ; os_name == 'nt'",
    ]
    Path("requirements.txt").write_text("\n".join(lines))
    arguments = ["-r", "requirements.txt", *QUICK]
    fetched = sitewheels("fetch", *arguments)
    moved = {"SITEWHEELS_CACHE": Path("cache").rename("moved")}
    run = sitewheels("build", *arguments, "--offline", "--json", env=moved, prefix=["unshare", "-rn"])
    assert built() == ["archived-1.0+site", "byrecipe-1.0+site", "cloned-1.0+site", "local-1.0", "remote-1.0"]

    cloned, public = run.json["wheels"][0], f"{url}@v1.0#subdirectory=python"
    assert {"source-url": public, "commit": tagged}.items() <= properties(cloned).items()
    assert {"url": public, "commit": tagged}.items() <= cloned["record"]["source"].items()
    files = [file for top in ("moved", "dist") for file in Path(top).rglob("*") if file.is_file()]
    assert "hunter22" not in fetched.text + run.text
    assert [file for file in files if b"hunter22" in file.read_bytes()] == []


def test_a_moved_tag_is_refused_and_a_moved_branch_stays_pinned(index):
    directory, url = repository(index)
    first = git(directory, "rev-parse", "HEAD")
    build(f"{url}@v1.0", f"{url}@main", "--dry-run")
    second = commit(directory, {"new": ""}, tag="v1.0")
    refusal = build(f"{url}@v1.0", expect=4).err
    assert all(words in refusal for words in (f"{url}@v1.0 has been moved", first, second))
    command("cache", "--prune", "--all")
    assert properties(build(f"{url}@main").json["wheels"][0])["commit"] == first
    for ref in (second, second[:7]):
        for flags in ([], ["--offline"]):
            assert properties(build(f"{url}@{ref}", *flags).json["wheels"][0])["commit"] == second


def test_an_archive_is_held_to_its_hash_once_it_has_opened(index):
    sdist = index.add_sdist("toy")
    url, whole = f"{index.url}/toy/{sdist.name}", sdist.read_bytes()
    sdist.write_text("<html>Log in</html>")
    assert "does not open" in build(url, expect=4).err
    sdist.write_bytes(whole)
    assert "that its URL gives" in build(f"{url}#sha256={'0' * 64}", expect=4).err
    assert build(url).json["wheels"][0]["record"]["source"]["sha256"] == sha256_of(sdist)
    assert "lacks the source of toy" in build("toy", "--offline", expect=4).err  # it is not the index's
    command("cache", "--prune", "--all")
    index.add_sdist("toy", code="swapped = True")
    assert "does not have the sha256" in build(url, expect=4).err


def test_a_dependencys_url_is_never_replaced_by_the_index(index):
    _, url = repository(index, "dep")
    index.add_wheel("dep", "9.0")
    index.add_wheel("plain", requires=["dep"])
    index.add_sdist("toy", requires=["plain", f"dep[more] @ {url}@v1.0"], code="import dep")
    assert "dep is required by its URL" in build("toy", "--with-deps").err
    assert built() == ["dep-1.0+site", "plain-1.0", "toy-1.0+site"]
    index.add_sdist("picky", requires=["dep>2", f"dep @ {url}@v1.0"])
    assert "dep>2" in build("picky", "--with-deps", "--dry-run", expect=2).err


def test_the_users_url_serves_other_packages_too(index):
    _, url = repository(index, "dep")
    index.add_wheel("dep", "9.0")
    index.add_wheel("plain", requires=["dep"])
    Path("requirements.txt").write_text(f"plain\n-e {url}@v1.0#egg=dep\n")
    build("-r", "requirements.txt", "--with-deps")
    assert built() == ["dep-1.0+site", "plain-1.0"]


def test_what_cannot_be_fetched_is_named_and_stops_no_other(index):
    _, url = repository(index, subdirectory="python")
    index.add_sdist("fine")
    requests = [f"{url}@v2", f"{url}@abcdef12", f"{url}@v1.0", f"other @ {url}@v1.0#subdirectory=python", "fine"]
    said = build(*requests, expect=2).err
    for words in ("no tag or branch v2", "no commit abcdef12", "subdirectories are: python", "is the project toy"):
        assert words in said
    assert built() == ["fine-1.0+site"]


@pytest.mark.network
def test_conda_forges_git_stands_in_for_centos_7s(index):
    _, url = repository(index, hook="assert subprocess.check_output(['git', 'describe']) == b'v1.0\\n'")
    write("old/git", '#!/bin/sh\n[ "$1" = --version ] && echo git version 1.8.3.1\n')
    Path("old/git").chmod(0o755)
    Path("cache").mkdir()
    Path("cache/conda").symlink_to(SHARED_CACHE / "conda")
    sitewheels("build", f"{url}@v1.0", *QUICK, env={"PATH": f"{Path('old').absolute()}:{os.environ['PATH']}"})
    assert built() == ["toy-1.0+site"]


def test_a_local_wheel_keeps_its_record(index):
    (first,) = build(make_project("toy")).json["wheels"]
    (again,) = build(first["wheel"]).json["wheels"]
    assert again["record"]["build"] == first["record"]["build"]


def test_lock_pins_a_recipes_commit(index):
    directory, url = repository(index)
    write_recipe("toy", f'source = "{url}@v{{version}}"\ndefault = "1.0"')
    command("lock", "toy")
    assert Path("recipes/toy/locks/1.0.commit").read_text().strip() == git(directory, "rev-parse", "HEAD")
    shutil.rmtree("cache")
    commit(directory, {"new": ""}, tag="v1.0")
    assert "has been moved" in build("toy", expect=4).err


@pytest.mark.parametrize("how", ["nothing", "flag", "file"])
def test_pre(index, how):
    for version in ("1.0", "2.0rc1"):
        index.add_sdist("named", version)
        index.add_wheel("listed", version)
    Path("requirements.txt").write_text("listed\n--pre" if how == "file" else "listed")
    plan = build("named", "-r", "requirements.txt", "--dry-run", *(["--pre"] if how == "flag" else [])).json["plan"]
    named, listed = {"nothing": ("1.0", "1.0"), "flag": ("2.0rc1", "2.0rc1"), "file": ("1.0", "2.0rc1")}[how]
    assert [job["label"] for job in plan] == [f"named {named}", f"listed {listed}"]
