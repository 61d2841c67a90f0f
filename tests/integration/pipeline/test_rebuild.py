"""`rebuild`, from a copy of the wheelhouse and nothing else."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import ROOT, command
from support.index import QUICK, make_project, unique, write_recipe
from support.wheelhouse import problems, snapshot
from support.wheels import write

SECRET = "an-unusual-value"
# The backend repacks its wheel with a file of the source, and with a variable.
HOOK = """
import zipfile, hashlib, base64
wheel = next(pathlib.Path().glob("*.whl"))
old = zipfile.ZipFile(wheel)
files = {name: old.read(name) for name in old.namelist()}
files["text.txt"] = open("text", "rb").read() + hashlib.md5(os.environ["MODE"].encode()).hexdigest().encode()
record = next(name for name in files if name.endswith("RECORD"))
digest = base64.urlsafe_b64encode(hashlib.sha256(files["text.txt"]).digest()).decode().rstrip("=")
files[record] += f"text.txt,sha256={digest},{len(files['text.txt'])}\\n".encode()
with zipfile.ZipFile(wheel, "w") as new:
    for name, content in files.items():
        new.writestr(name, content)
"""
PATCH = "--- a/text\n+++ b/text\n@@ -1 +1 @@\n-released\n+patched\n"


def rule(value):
    return f'[[rules]]\nwhy = "a test"\nenv = {{ MODE = "{value}" }}\n'


def test_a_wheel_is_rebuilt_from_the_wheelhouse_and_the_sites_variables():
    name = unique("kept")
    project = make_project(name, hook=HOOK)
    write(project / "text", "released\n")
    write(project / "private", "for my eyes")
    (project / "private").chmod(0o600)
    write_recipe(name, rule(SECRET) + 'patches = ["fix.patch"]')
    write(f"recipes/{name}/fix.patch", PATCH)
    write("site.toml", f'[site]\nlabel = "first"\ntargets = "here"\n[stacks.host]\nenv = {{ OTHER = "{SECRET}" }}')
    command("build", project, *QUICK)
    command("publish")
    assert problems() == []
    assert not [path for path, (_, content) in snapshot("wheelhouse").items() if SECRET.encode() in content]
    kept = json.loads(next(Path("wheelhouse/files").rglob("*.record.json")).read_text())["inputs"]
    source = Path("wheelhouse/files", name, "inputs", kept["source.tar.gz"])
    with tarfile.open(source) as archive:
        assert {"text", "private"} & {Path(each).name for each in archive.getnames()} == {"text"}

    source.unlink()
    assert problems() == [f"{source.relative_to('wheelhouse')} is gone or has changed"]
    assert "source.tar.gz" in command("rebuild", f"{name}==1.0", expect=2).err
    command("publish")
    shutil.copytree("wheelhouse", "copy")
    for directory in (project, "dist", "recipes", "wheelhouse"):
        shutil.rmtree(directory)
    write("site.toml", Path("site.toml").read_text().replace("first", "second"))
    words = ["rebuild", f"{name}==1.0", "--wheelhouse", "copy"]
    assert f"needs env.MODE from the recipe of {name}" in command(*words, expect=2).err
    write_recipe(name, rule(SECRET))
    before = snapshot("copy")
    assert command(*words).out.startswith("same bytes")

    write_recipe(name, rule("another"))
    found = command(*words, "--json", "--out", "again", expect=1).json
    assert [(each["file"], each["change"]) for each in found["files"]] == [("text.txt", "changed")]
    assert Path(found["rebuilt"]).is_file()
    assert snapshot("copy") == before


def test_a_wheel_whose_inputs_were_not_kept_is_rebuilt_from_the_index(index):
    name = unique("plain")
    index.add_sdist(name)
    write("site.toml", '[site]\ntargets = "here"\nkeep_inputs = false')
    command("build", name, *QUICK)
    command("publish")
    assert not list(Path("wheelhouse/files").rglob("inputs"))
    (wheel,) = os.listdir("wheelhouse/generic")
    assert "same bytes" in command("rebuild", wheel).out
    index.add_sdist(name, code="other = 2")
    assert "was not kept" in command("rebuild", wheel, expect=2).err


@pytest.mark.parametrize(
    ("wheel", "error"), [("generic/old-1.0-py3-none-any.whl", "no record says"), ("demo==1.0", "3 wheels")]
)
def test_a_wheelhouse_of_the_last_release_gets_a_clear_answer(wheel, error):
    subprocess.run(["tar", "--no-same-owner", "-xpf", ROOT / "tests/stored/format-1/wheelhouse.tar.xz"], check=True)
    before = snapshot("wheelhouse")
    assert error in command("rebuild", wheel, expect=2).err
    assert snapshot("wheelhouse") == before
