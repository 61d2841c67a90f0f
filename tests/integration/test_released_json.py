"""Every key that the first release printed under `--json` is still there, with its type. Never regenerate the file."""

import json
from pathlib import Path

import pytest
from cluster import user
from support import PROJECTS, ROOT, sitewheels
from support.index import QUICK, make_project
from support.wheels import elf_bytes, make_wheel

RELEASED = ROOT / "tests" / "stored" / "format-1" / "json-keys.json"
# Objects whose keys are data.
MAPPINGS = {"bytes", "definitions", "flags", "install", "runtimes", "steps", "toolchain", "values"}
LOG = "error: x\nImportError: /lib64/libc.so.6: version `GLIBC_2.18' not found (required by /env/tokenizers.so)"


def key_paths(value, path=""):
    """Yield `path: type` for each value of a document."""
    if value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
    if isinstance(value, dict) and path.rpartition(".")[2] not in MAPPINGS:
        for key, item in value.items():
            yield from key_paths(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")


def run_every_command():
    """Return the key paths that each command printed, over runs that succeed and runs that fail."""
    printed = {}

    def run(command, *words, **options):
        document = sitewheels(command, *words, "--json", **options).json
        printed[command] = sorted({*printed.get(command, ()), *key_paths(document)})

    run("init", "new site")
    run("init", "new site")
    user.write_site(site={"stack": "host", "targets": ["here"]}, stacks={"bare": {"env": {"RUSTC": "no-rustc"}}})
    Path("recipes/toy").mkdir(parents=True)
    Path("recipes/toy/smoke.py").write_text("def hazard_any():\n    return 'present'")
    toy, broken = make_project("toy"), make_project("broken", hook="sys.exit(1)")
    native = make_wheel(
        "native", tag="py3-none-linux_x86_64", files={"a.so": elf_bytes("libc.so.6", rpath="/tmp/build")}
    )
    unloadable = make_wheel("unloadable", tag="py3-none-linux_x86_64", files={"a.so": elf_bytes("libgone.so")})
    run("build", toy, broken, *QUICK, expect=4)
    run("build", toy, "--dry-run")
    run("build", "--stack", "absent", expect=2)
    run("fetch", toy, "absent==0", "--offline", expect=4)
    run("check", native, unloadable, "--glibc", "2.17", expect=1)
    run("repair", native, unloadable, "--glibc", "2.17", "--out", "repaired", expect=1)
    run("smoke", *Path("dist").glob("*.whl"))
    run("publish", "dist", native, expect=1)
    run("avail", "toy", "absent")
    run("verify", "--files-only")
    run("yank", "toy==1.0")
    run("lock", PROJECTS / "tiny-setuptools", "--stack", "portable")
    run("cache")
    run("image")
    run("image", "glibc217")
    run("doctor", "--stack", "bare", expect=3)
    run("explain", stdin=LOG)
    return printed


@pytest.mark.network
@pytest.mark.namespaces
def test_no_released_key_is_lost_or_changes_its_type(login):
    released, current = json.loads(RELEASED.read_text()), run_every_command()
    lost = {command: sorted(set(paths) - set(current[command])) for command, paths in released.items()}
    assert {command: paths for command, paths in lost.items() if paths} == {}
