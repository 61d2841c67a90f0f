"""The gate, what `publish` writes, adoption and `yank`."""

import configparser
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import command
from support.wheelhouse import BOTH, built, marked_wheel, names_in, problems, put, snapshot

from sitewheels.util.files import sha256_of
from sitewheels.wheel.record import record_path
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse.lookup import open_wheel, publication_of

WHEELHOUSE = Path("wheelhouse")
NAME = f"demo-1.0+site-cp38-abi3-{BOTH}.whl"


def publication(entry):
    return json.loads((WHEELHOUSE / entry.record).read_text())["publication"]


@pytest.mark.parametrize(
    ("results", "reason"),
    [
        ({}, "have not been tested"),
        ({"here": "passed"}, "has not been tested on glibc217"),
        ({"here": "passed", "glibc217": "failed"}, "it failed on glibc217"),
        ({"here": "passed", "glibc217": "not-run"}, "could not run on glibc217"),
        ({"here": "unfit", "glibc217": "unfit"}, "has passed on no target"),
    ],
)
def test_the_gate_refuses_and_writes_nothing(results, reason):
    assert reason in command("publish", built("one", results=results), expect=1).out
    assert not WHEELHOUSE.exists()


def test_a_target_that_could_not_install_it_or_is_not_required_is_only_a_warning():
    wheel = built("one", results={"here": "passed", "glibc217": "unfit", "extra": "failed"})
    (said,) = command("publish", wheel, "--json").json["wheels"]
    assert said["action"] == "published"
    assert len(said["warnings"]) == 2


def test_the_site_file_names_the_required_targets_the_wheelhouse_and_the_layer():
    Path("site.toml").write_text('[site]\nwheelhouse = "shared"\nlayer = "gentoo"\n[targets.legacy]\n')
    assert "not been tested on legacy" in command("publish", built("one"), expect=1).out
    command("publish", built("two", "x86-64-v3", results={"legacy": "passed"}))
    assert len(names_in("gentoo/x86-64-v3", "shared")) == 1
    assert Path("shared/indexes/gentoo-x86-64-v4/demo").exists()
    assert not Path("shared/indexes/x86-64-v4/demo").exists()


def test_a_wheel_changed_after_its_test_has_no_evidence():
    wheel = built("tested")
    marked_wheel(wheel.parent, "changed")
    assert "have not been tested" in command("publish", wheel, expect=1).out


def test_an_override_needs_a_reason_which_is_recorded_and_listed():
    wheel = built("one", results={"here": "passed"})
    for reason in (" ", wheel):
        command("publish", "--override", reason, wheel, expect=2)
    command("publish", wheel, "--override", "the old nodes are down")
    stored = json.loads(next(WHEELHOUSE.rglob("*.record.json")).read_text())["publication"]
    assert stored["override"] == stored["history"][0]["reason"] == "the old nodes are down"
    assert "here (override)" in command("avail").out


def test_with_no_argument_it_takes_all_beneath_dist_and_one_refusal_stops_no_other():
    built("generic", directory="dist")
    built("v3", "x86-64-v3", directory="dist/el7/x86-64-v3")
    built("bad", name="bad", directory="dist/el7", results={})
    wheels = command("publish", "--json", expect=1).json["wheels"]
    assert sorted(each["action"] for each in wheels) == ["published", "published", "refused"]
    assert (names_in("generic"), len(names_in("x86-64-v3"))) == ([NAME], 1)


def test_a_directory_is_searched_but_not_its_hidden_directories_or_wheelhouses():
    put(built("one", directory="out/deep"))
    marked_wheel(".venv", "not ours", name="pip")
    assert [each["wheel"] for each in command("publish", ".", "--json").json["wheels"]] == [f"out/deep/{NAME}"]


def test_the_same_bytes_again_change_nothing_and_a_rebuild_gets_the_next_build_tag():
    first = built("first")
    put(first)
    before = snapshot(WHEELHOUSE)
    assert "already there" in command("publish", first).out
    assert snapshot(WHEELHOUSE) == before
    assert f"will prefer to generic/{NAME}" in command("publish", built("second")).out
    put(built("third"))
    assert [name.split("-")[2] for name in names_in("generic")] == ["1", "2", "cp38"]
    assert sha256_of(WHEELHOUSE / "generic" / NAME) == sha256_of(first)


def test_the_published_file_is_a_copy_that_a_later_build_cannot_change():
    wheel = built("first")
    put(wheel)
    wheel.write_bytes(b"overwritten in place")
    assert problems() == []


def test_a_dry_run_names_what_a_real_run_does_and_writes_nothing():
    wheels = [built("first"), built("second"), built("v4", "x86-64-v4")]
    planned = command("publish", *wheels, "--dry-run", "--json").json["wheels"]
    assert not WHEELHOUSE.exists()
    assert planned == command("publish", *wheels, "--json").json["wheels"]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda wheel: wheel.write_bytes(wheel.read_bytes()[:100]) and wheel, NAME),
        (lambda wheel: wheel.rename(wheel.with_name(NAME.replace("1.0", "2.0"))), "is misnamed"),
        (lambda wheel: wheel.rename("notes.whl"), "not named like a wheel"),
        (lambda wheel: wheel.with_name("absent.whl"), "there is no wheel"),
        (lambda wheel: record_path(wheel).write_text("{") and wheel, "not a valid record"),
        (lambda wheel: tempfile.mkdtemp(dir="."), "there are no wheels"),
    ],
)
def test_bad_input_stops_the_whole_command_before_any_change(spoil, said):
    assert said in command("publish", built("fine", name="fine"), spoil(built("one")), expect=2).err
    assert not WHEELHOUSE.exists()


def test_a_directory_with_someone_elses_index_is_left_alone():
    WHEELHOUSE.mkdir()
    (WHEELHOUSE / "index.html").write_text("the site's own page")
    assert "already has index.html" in command("publish", built("one"), expect=2).err
    assert os.listdir(WHEELHOUSE) == ["index.html"]


def test_text_from_metadata_and_reasons_stays_text_in_the_index():
    put(built("one", metadata='Requires-Python: >=3.8"><script>\n'))
    command("yank", "demo==1.0", "--reason", '"><script>')
    page = (WHEELHOUSE / "simple/demo/index.html").read_text()
    assert "<script" not in page
    assert 'data-yanked="&quot;&gt;&lt;script&gt;"' in page


def alliance_tree():
    for directory in ("generic", "gentoo2020/generic", "gentoo2020/avx2"):
        marked_wheel(WHEELHOUSE / directory, directory, version="1.0+computecanada", tag="cp311-cp311-linux_x86_64")
    (WHEELHOUSE / "gentoo2020/x86-64-v3").symlink_to("avx2")
    return snapshot(WHEELHOUSE)


def test_adoption_moves_changes_and_adds_no_file_in_the_sites_directories():
    before = alliance_tree()
    assert "gentoo2020" in command("avail", "--all").out
    assert "--rebuild" in command("verify", expect=1).err
    assert snapshot(WHEELHOUSE) == before
    command("verify", "--rebuild", "--files-only")
    theirs = {path: state for path, state in snapshot(WHEELHOUSE).items() if path.parts[1] in ("generic", "gentoo2020")}
    assert theirs == before
    assert [each["adopted"] for each in command("avail", "--all", "--json").json["wheels"]] == [True] * 3


def test_a_site_that_says_avx2_gets_its_new_wheels_there_and_avail_wheels_sees_only_wheels():
    alliance_tree()
    Path("site.toml").write_text('[site]\nlayer = "gentoo2020"\n')
    (decision,) = put(built("new", "x86-64-v3", name="new"))
    assert decision.entry.directory == "gentoo2020/avx2"
    settings = configparser.ConfigParser()
    settings.read(WHEELHOUSE / "settings/pip-gentoo2020-x86-64-v3.conf")
    walked = [path for directory in settings["wheel"]["find-links"].split() for path in Path(directory).rglob("*")]
    assert [path.suffix for path in walked] == [".whl"] * 4


def test_a_wheel_that_an_older_tool_dropped_in_is_never_replaced():
    put(built("other", name="other"))
    theirs = marked_wheel(WHEELHOUSE / "generic", "theirs").read_bytes()
    (decision,) = put(built("ours"))
    assert (WHEELHOUSE / "generic" / NAME).read_bytes() == theirs
    assert decision.entry.wheel.build == (1, "")
    assert problems() == []


def test_a_broken_wheel_in_an_adopted_tree_is_named_and_left_out():
    alliance_tree()
    (WHEELHOUSE / "generic/broken-1-py3-none-any.whl").write_text("no zip")
    assert "broken-1-py3-none-any.whl is left out of the index" in command("publish", built("one")).err
    assert not (WHEELHOUSE / "simple/broken").exists()


def test_a_yank_keeps_the_bytes_and_the_history_and_publishing_again_does_not_undo_it():
    wheel = built("one")
    (decision,) = put(wheel)
    command("yank", wheel, "--reason", "wrong ids")
    assert "it is yanked (wrong ids)" in command("publish", wheel).out
    assert names_in("generic") == []
    said = command("yank", "demo==1.0").out
    assert "already yanked" in said
    assert "the same command" not in said
    command("yank", NAME, "--undo")
    assert sha256_of(WHEELHOUSE / decision.entry.path) == sha256_of(wheel)
    history = [(each["action"], each["reason"]) for each in publication(decision.entry)["history"]]
    assert history == [("published", ""), ("yanked", "wrong ids"), ("restored", "")]


def test_a_yanked_name_is_never_used_again():
    put(built("first"))
    command("yank", "demo==1.0")
    assert put(built("second"))[0].entry.filename != NAME


def test_yank_takes_one_level_and_refuses_what_is_vague_or_absent():
    put(built("generic"), built("v3", "x86-64-v3"))
    before = snapshot(WHEELHOUSE)
    assert "does not say which wheels" in command("yank", "demo", expect=2).err
    assert "no wheel" in command("yank", "demo==1.0", "demo==2.0", expect=2).err
    assert command("yank", "demo==1.0", "--dry-run").out.count("would yank") == 2
    assert snapshot(WHEELHOUSE) == before
    command("yank", "demo==1.0", "--arch", "x86-64-v3")
    assert (names_in("generic"), names_in("x86-64-v3")) == ([NAME], [])


def test_a_yank_holds_in_a_copy_of_the_tree_that_lost_its_hard_links():
    put(built("one"))
    shutil.copytree(WHEELHOUSE, "copy")
    command("yank", "demo==1.0", "--wheelhouse", "copy")
    assert (names_in("generic", "copy"), problems("copy")) == ([], [])


def test_a_wheel_inside_the_wheelhouse_is_known_by_its_stored_record():
    wheel = built("one", "x86-64-v3")
    (decision,) = put(wheel)
    record = open_wheel(WHEELHOUSE / decision.entry.path).record
    assert (record.cpu, len(record.results), publication_of(Wheel(wheel))) == ("x86-64-v3", 2, None)


def test_the_install_commands_come_with_what_they_still_lack():
    needs = "Requires-Dist: Helper_Lib>=1\nRequires-Dist: optional; extra == 'more'\n"
    assert "has no helper-lib, so" in command("publish", built("demo", metadata=needs)).out
    again = command("publish", built("demo", metadata=needs), built("helper", name="helper_lib"))
    assert "--no-deps" not in again.out


@pytest.mark.parametrize("damage", [lambda path: path.write_text("{"), Path.unlink])
def test_a_yanked_wheel_whose_record_is_damaged_stays_yanked_and_keeps_its_name(damage):
    (first,) = put(built("one"))
    command("yank", "demo==1.0")
    damage(WHEELHOUSE / first.entry.record)
    command("verify", "--rebuild", "--files-only")
    (second,) = put(built("two"))
    assert names_in("generic") == [second.entry.filename] != [first.entry.filename]
    assert (sha256_of(WHEELHOUSE / first.entry.stored()), problems()) == (first.entry.sha256, [])


@pytest.mark.parametrize("places", [["path"], ["stored"], ["path", "stored"]])
def test_publishing_again_restores_a_deleted_file(places):
    wheel = built("one")
    (decision,) = put(wheel)
    for place in places:
        (WHEELHOUSE / (decision.entry.path if place == "path" else decision.entry.stored())).unlink()
    assert "was missing, and is restored" in command("publish", wheel).out
    assert (names_in("generic"), problems()) == ([NAME], [])
