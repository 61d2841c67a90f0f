import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import sitewheels
from support.index import QUICK, unique, write_recipe

from sitewheels.util.files import sha256_of


def built():
    return sorted(wheel.name for wheel in Path("dist").glob("*.whl"))


def test_wrong_hash_then_mended(index):
    sdist = index.add_sdist("toy")
    write_recipe("toy", f'sha256 = {{ "1.0" = "{"0" * 64}" }}')
    run = sitewheels("build", "toy==1.0", *QUICK, expect=4)
    assert "does not have the sha256 that the recipe gives" in run.err
    assert sha256_of(sdist) in run.err
    assert not list(Path("cache").rglob("*.tar.gz"))
    write_recipe("toy", f'sha256 = {{ "1.0" = "{sha256_of(sdist)}" }}')
    sitewheels("build", "toy==1.0", *QUICK)
    assert built() == ["toy-1.0+site-py3-none-any.whl"]


def test_unlisted_release_is_pinned_on_first_sight(index):
    index.add_sdist("toy")
    assert "no recipe lists toy 1.0" in sitewheels("fetch", "toy", *QUICK).err
    sitewheels("cache", "--prune", "--all")
    index.add_sdist("toy", code="swapped = True")
    assert "does not have the sha256" in sitewheels("fetch", "toy", *QUICK, expect=4).err


def test_unknown_version_and_project_stop_no_other(index):
    index.add_sdist("toy")
    run = sitewheels("build", "toy==7", "absent", "toy", *QUICK, expect=2)
    assert "Releases with a source: 1.0" in run.err
    assert "no project called absent" in run.err
    assert built() == ["toy-1.0+site-py3-none-any.whl"]


def test_no_network_then_network(index):
    index.add_sdist("toy")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://staff:hunter22@127.0.0.1:{unanswered.getsockname()[1]}"
        run = sitewheels("build", "toy", *QUICK, env={"PIP_INDEX_URL": url}, expect=4)
    assert "--offline" in run.err
    assert "hunter22" not in run.text
    sitewheels("build", "toy", *QUICK)


def test_credentials_are_used_and_kept_nowhere(index):
    index.add_sdist("toy", hook="print(os.environ)")
    index.password = "hunter22"
    refused = sitewheels("build", "toy", *QUICK, expect=4).err
    assert "401" in refused
    assert "password" in refused
    assert "--offline" not in refused
    url = index.url.replace("://", "://staff:hunter22@")
    run = sitewheels("build", "toy", *QUICK, "--json", env={"PIP_INDEX_URL": url})
    files = [file for directory in ("cache", "dist") for file in Path(directory).rglob("*") if file.is_file()]
    assert any(file.suffix == ".log" for file in files)
    assert "hunter22" not in run.text
    assert [file for file in files if b"hunter22" in file.read_bytes()] == []


def test_proxy_from_pip_config(index, monkeypatch):
    index.add_sdist("toy")
    Path("pip.conf").write_text(f"[global]\nindex-url = http://127.0.0.1:1\nproxy = {index.url}\n")
    monkeypatch.delenv("PIP_INDEX_URL")
    sitewheels("fetch", "toy", *QUICK, env={"PIP_CONFIG_FILE": Path("pip.conf").absolute()})
    assert "http://127.0.0.1:1/toy/" in index.requests


def test_offline_names_what_is_missing(index):
    index.add_sdist("toy")
    run = sitewheels("build", "toy==1.0", "--offline", *QUICK, expect=4)
    assert "the cache lacks the source of toy==1.0" in run.err
    assert index.requests == []


@pytest.mark.network
def test_fetch_goes_on_where_the_stack_is_absent(index):
    index.add_sdist("toy")
    Path("site.toml").write_text('[stacks.far]\npython = "/absent/python"\n[targets.far]\npython = "/absent/python"')
    assert "stack far cannot be used" in sitewheels("fetch", "toy", "--stack", "far").err
    sitewheels("build", "toy", "--stack", "far", "--offline", expect=3)
    sitewheels("build", "toy", "--offline", *QUICK)


def test_dry_run_installs_and_runs_nothing(index):
    index.add_sdist("toy")
    plan = sitewheels("build", "toy", "--dry-run", "--python", "3.8,3.12").out
    assert plan.count("sitewheels_probe compile") == 2
    assert plan.count("sitewheels_probe smoke") == 4
    assert {"prefixes", "compiled", "work"}.isdisjoint(os.listdir("cache"))
    assert not Path("dist").exists()


def test_with_deps_makes_the_offline_install_work(index):
    index.add_sdist("toy", requires=["wheeled<3", "absent; python_version < '3'"], code="import wheeled")
    for version in ("1.0", "2.0", "3.0"):
        index.add_wheel("wheeled", version, requires=["toonew"], code="import toonew")
    index.add_wheel("toonew", tag="py3-none-manylinux_2_99_x86_64")
    index.add_sdist("toonew")
    Path("site.toml").write_text('[site]\nstack = "host"\ntargets = ["here"]')
    sitewheels("fetch", "toy", "--with-deps")
    index.requests.clear()
    sitewheels("build", "toy", "--with-deps", "--offline")
    assert index.requests == []
    assert [name.removesuffix("-py3-none-any.whl") for name in built()] == [
        "toonew-1.0+site",
        "toy-1.0+site",
        "wheeled-2.0",
    ]
    sitewheels("publish")
    install = ["install", "--no-index", "--find-links", "wheelhouse/generic", "--target", "user", "toy==1.0"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    subprocess.run([sys.executable, "-c", "import toy"], cwd="user", check=True)


def test_requirements_file_compiles_only_what_it_must(index):
    for name in ("plain", "ours"):
        index.add_sdist(name)
        index.add_wheel(name)
    write_recipe("ours", "")
    Path("requirements.txt").write_text("plain==1.0  # from a ticket\nours\nabsent; sys_platform == 'win32'\n")
    sitewheels("build", "-r", "requirements.txt", *QUICK)
    assert built() == ["ours-1.0+site-py3-none-any.whl", "plain-1.0-py3-none-any.whl"]


def test_conflicting_pins_are_named(index):
    name = unique("toy")
    index.add_wheel(name, requires=["base>=2"])
    index.add_wheel("base")
    Path("requirements.txt").write_text(name)
    assert (
        f"{name} 1.0 needs base>=2"
        in sitewheels("build", "-r", "requirements.txt", "--with-deps", *QUICK, expect=2).err
    )
