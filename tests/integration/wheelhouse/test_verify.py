"""Each check of `verify` can fail, and `--rebuild` mends what can be mended."""

import os
import shutil
from pathlib import Path

import pytest
from support import command, sitewheels
from support.servers import serving
from support.wheelhouse import built, clean_environment, marked_wheel, problems, put, snapshot

WHEELHOUSE = Path("wheelhouse")


def findings(*words, expect=0):
    document = command("verify", "--target", "here", "--json", *words, expect=expect).json
    return [f"{each['status']} {each['check']}: {each['detail']}" for each in document["findings"]]


def having(start, found):
    return [line for line in found if line.startswith(start)]


def test_a_sound_wheelhouse_passes_with_both_installers_by_both_routes_and_is_not_touched():
    put(built("generic", metadata="Requires-Dist: dep\n"), built("v3", "x86-64-v3"), built("dep", name="dep"))
    before = snapshot(WHEELHOUSE)
    found = findings("--offline", "--cpu", "x86-64-v3")
    assert len(having("passed installers", found)) == 4
    assert [line for line in found if not line.startswith("passed")] == ["skipped public: offline"]
    assert snapshot(WHEELHOUSE) == before


def test_it_sees_the_real_installers_take_the_wrong_level():
    for directory in ("generic", "x86-64-v3"):
        marked_wheel(WHEELHOUSE / directory, directory)
    command("verify", "--rebuild", "--files-only")
    shutil.rmtree(WHEELHOUSE / "preferred")
    (WHEELHOUSE / "indexes/x86-64-v3/demo/index.html").write_text(
        (WHEELHOUSE / "indexes/x86-64-v2/demo/index.html").read_text()
    )
    failed = having("failed installers", findings("--offline", "--cpu", "x86-64-v3", expect=1))
    assert len(failed) == 4
    assert all("generic/demo" in line and "x86-64-v3/demo" in line for line in failed)


def test_dependencies_are_followed_through_extras_markers_and_levels(monkeypatch):
    monkeypatch.setattr("sitewheels.wheelhouse.verification.check_installers", lambda *_: [])
    needs = "Requires-Dist: hub[fast]>=1\nRequires-Dist: colorama; os_name == 'nt'\nRequires-Dist: x; extra == 'no'\n"
    put(built("demo", metadata=needs), built("hub", name="hub", metadata="Requires-Dist: xet; extra == 'fast'\n"))
    put(built("xet", "x86-64-v3", name="xet"))
    found = findings("--offline", "--cpu", "generic,x86-64-v3", expect=1)
    (failed,), (passed,) = having("failed", found), having("passed dependencies", found)
    assert failed.startswith("failed dependencies: demo 1.0+site")
    assert failed.endswith("generic) lacks xet")
    assert "x86-64-v3" in passed


def test_it_says_when_a_public_release_would_win_and_when_it_could_not_ask(monkeypatch):
    monkeypatch.setattr("sitewheels.wheelhouse.verification.check_installers", lambda *_: [])
    put(built("ours"), built("ours", name="level"))
    put(built("newer", version="1.1"), built("same", name="level", version="1.0"), root="public")
    with serving("public") as url:
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        for name, value in clean_environment(PIP_INDEX_URL=f"{url}/simple").items():
            monkeypatch.setenv(name, value)
        found = findings()
    assert "takes the public 1.1, not 1.0+site" in having("warning public", found)[0]
    assert having("passed public", found) == ["passed public: no public level is newer than 1.0+site"]
    assert having("skipped public", findings("demo"))


def test_a_target_that_cannot_be_used_is_no_pass():
    put(built("one"))
    Path("site.toml").write_text('[targets.gone]\npython = "/absent/python"\n')
    assert "skipped targets" in sitewheels("verify", "--offline", expect=3).out


@pytest.mark.parametrize(
    ("spoil", "said", "mended"),
    [
        (lambda entry: (WHEELHOUSE / entry.path).write_bytes(b"changed"), "has changed", False),
        (lambda entry: [(WHEELHOUSE / each).unlink() for each in (entry.path, entry.stored())], "is gone", False),
        (lambda entry: (WHEELHOUSE / entry.path).chmod(0o600), "users cannot read", False),
        (lambda entry: (WHEELHOUSE / entry.path).unlink(), "is missing", True),
        (lambda entry: (WHEELHOUSE / entry.stored()).unlink(), ".whl is missing", True),
        (lambda entry: (WHEELHOUSE / entry.record).write_text("{"), "is damaged", True),
        (lambda entry: (WHEELHOUSE / "projects/demo.json").write_text("[]"), "demo.json does not agree", True),
        (lambda entry: (WHEELHOUSE / "simple/demo/index.html").write_text(""), "does not agree", True),
        (lambda entry: marked_wheel(WHEELHOUSE / "generic", "by hand", name="stray"), "has no record", True),
    ],
)
def test_damage_is_found_and_a_rebuild_hides_none(spoil, said, mended):
    spoil(put(built("one"))[0].entry)
    assert any(said in line for line in having("failed", findings("--files-only", expect=1)))
    command("verify", "--rebuild", "--files-only", expect=0 if mended else 1)


def test_the_wheels_and_records_alone_give_back_the_same_tree():
    Path("site.toml").touch()  # what the gate requires comes back from here
    put(built("one"), built("two"), built("v3", "x86-64-v3"), built("other", name="other"))
    command("yank", "other==1.0", "--reason", "broken")
    before = {path: content for path, (_, content) in snapshot(WHEELHOUSE).items()}
    for path in before:
        if not (path.parts[1] == "files" and path.name.endswith((".whl", ".record.json"))):
            path.unlink()
    command("verify", "--rebuild", "--files-only")
    assert {path: content for path, (_, content) in snapshot(WHEELHOUSE).items()} == before


def test_a_moved_tree_gets_a_warning_until_its_pip_settings_are_written_again():
    put(built("one"))
    WHEELHOUSE.rename("moved")
    assert ["still name" in each for each in problems("moved")] == [True]
    command("verify", "--rebuild", "--files-only", "--wheelhouse", "moved")
    assert str(Path("moved/generic").absolute()) in Path("moved/settings/pip-generic.conf").read_text()
