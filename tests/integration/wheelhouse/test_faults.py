"""Publishers that race, die and run out of space."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT
from support.wheelhouse import built, marked_wheel, names_in, problems, put
from support.wheelhouse_storm import crawl, ended, start

from sitewheels.util.errors import BadInput
from sitewheels.util.files import sha256_of
from sitewheels.wheelhouse.editing import editing
from sitewheels.wheelhouse.yank import yank

WHEELHOUSE = Path("wheelhouse")
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# Playwright and xdist leave idle threads behind, which the children never touch.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.mark.namespaces
def test_eight_publishers_with_kills_and_a_full_disk_lose_nothing_while_readers_install():
    command = [*OWN_MOUNTS, sys.executable, "-m", "support.wheelhouse_storm", ".", "40"]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONPATH": str(ROOT / "tests")}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["killed"] == 40
    assert min(seen["published"], seen["disk full"], seen["crawls"], seen["installs"]) > 0


def after_a_kill_at_each_rename(work):
    """Only renames change what readers see, so these are all the states that a dead publisher can leave."""
    WHEELHOUSE.mkdir(exist_ok=True)
    subprocess.run(["cp", "-a", WHEELHOUSE, "before"], check=True)
    for step in itertools.count(1):
        status = ended(start(work, die_at=step, events=["os.rename"]))
        if status == 0:
            break
        assert status == -signal.SIGKILL
        yield
        shutil.rmtree(WHEELHOUSE)
        subprocess.run(["cp", "-a", "before", WHEELHOUSE], check=True)
    assert step > 10


def test_the_next_publisher_finishes_or_forgets_a_publish_that_died_anywhere():
    first, second, other = built("first"), built("second", "x86-64-v3"), built("other", name="other")
    put(first, other)
    outcomes = set()
    for _ in after_a_kill_at_each_rename(lambda: put(second)):
        assert sha256_of(first) in crawl(WHEELHOUSE)
        put(other)
        assert problems() == []
        outcomes.add(put(second)[0].action)
        assert crawl(WHEELHOUSE).count(sha256_of(second)) == 1
    assert outcomes == {"published", "unchanged"}


def test_a_dead_publishers_wheel_is_not_taken_for_a_yanked_one_when_another_wants_its_name():
    first, dead, rival = built("first", version="0.9"), built("dead"), built("rival")
    put(first)
    for _ in after_a_kill_at_each_rename(lambda: put(dead)):
        put(rival)
        put(dead)
        assert sorted(crawl(WHEELHOUSE)) == sorted(map(sha256_of, [first, dead, rival]))


def test_a_yank_that_died_anywhere_loses_nothing():
    good, bad = built("good", version="0.9"), built("bad")
    put(good, bad)

    def withdraw(undo=False):
        yank(WHEELHOUSE, ["demo==1.0"], [], "", undo=undo, dry_run=False)

    for _ in after_a_kill_at_each_rename(withdraw):
        put(good)
        assert problems() == []
        withdraw(undo=True)
        assert sorted(crawl(WHEELHOUSE)) == sorted(map(sha256_of, [good, bad]))


def test_an_adoption_that_died_anywhere_is_finished_by_the_next_publisher():
    old, new = marked_wheel(WHEELHOUSE / "generic", "old", name="old"), built("new")
    old.parent.chmod(0o775)
    digests = sorted(map(sha256_of, [old, new]))
    for _ in after_a_kill_at_each_rename(lambda: put(new)):
        put(new)
        assert sorted(crawl(WHEELHOUSE)) == digests
        assert problems() == []


def test_eight_first_publishers_of_one_name_each_get_a_build_tag():
    wheels = [built(str(each)) for each in range(8)]
    assert [ended(each) for each in [start(lambda wheel=wheel: put(wheel)) for wheel in wheels]] == [0] * 8
    assert sorted(crawl(WHEELHOUSE)) == sorted(map(sha256_of, wheels))
    assert problems() == []


def test_publishing_calls_neither_flock_nor_lockf():
    def work():
        sys.addaudithook(lambda event, _: event in ("fcntl.flock", "fcntl.lockf") and os._exit(9))
        put(built("one"))

    assert ended(start(work)) == 0


def test_a_publisher_that_was_taken_for_dead_can_change_nothing():
    put(built("one"))
    before = names_in("generic")

    def wake_up_too_late():
        with editing(WHEELHOUSE) as editor:
            editor.change.write(WHEELHOUSE / "generic" / "late.whl", "late")
            editor.change.remove(WHEELHOUSE / "generic" / before[0])
            shutil.rmtree(WHEELHOUSE / ".lock")
            editor.change.commit()

    with pytest.raises(BadInput, match="lost the lock"):
        wake_up_too_late()
    assert names_in("generic") == before
