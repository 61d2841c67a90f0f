"""Several users and umasks on one wheelhouse."""

import os
import stat
import tempfile
from pathlib import Path

import pytest
from support.wheelhouse import built, marked_wheel, names_in, problems, put
from support.wheelhouse_storm import ended, start

from sitewheels.util.errors import BadInput
from sitewheels.wheelhouse.yank import yank

WHEELHOUSE = Path("wheelhouse")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_all_can_read_and_the_group_can_write_whatever_the_umask():
    wheel = built("one", "x86-64-v3")
    assert ended(start(lambda: (os.umask(0o077), put(wheel)))) == 0
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [WHEELHOUSE, *WHEELHOUSE.rglob("*")]}
    assert modes == {(True, 0o2775), (False, 0o664)}


@pytest.mark.root
def test_colleagues_in_one_group_take_over_from_each_other_and_a_stranger_is_told_why_not():
    staff = 54320

    def as_user(user, work, groups=(staff,), **more):
        def become():
            os.setgroups(groups), os.setgid(user), os.setuid(user), os.umask(0o077)
            work()

        return ended(start(become, **more))

    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o755)
        os.chdir(shared)
        one, two, three = (built(mark, directory=mark) for mark in ("one", "two", "three"))
        # Load all that is needed while we are root: these users may not be able to read this Python or checkout.
        marked_wheel("warm-up/generic", "old", name="old")
        put(one, root="warm-up")
        old = marked_wheel(WHEELHOUSE / "generic", "root's", name="old")
        for directory in (WHEELHOUSE, WHEELHOUSE / "generic"):
            os.chown(directory, 0, staff)
            directory.chmod(0o2775)
        assert as_user(54321, lambda: put(one)) == 0
        assert as_user(54321, lambda: put(two), die_at=4, events=["os.rename"]) < 0
        assert as_user(54322, lambda: put(two, three)) == 0
        assert as_user(54323, lambda: yank(WHEELHOUSE, ["demo>0", "old>0"], [], "", undo=False, dry_run=False)) == 0
        assert names_in("generic") == []
        assert as_user(54322, lambda: yank(WHEELHOUSE, ["demo>0", "old>0"], [], "", undo=True, dry_run=False)) == 0
        assert (len(names_in("generic")), old.exists(), problems()) == (4, True, [])

        def stranger():
            with pytest.raises(BadInput, match="cannot change"):
                put(one)

        assert as_user(54324, stranger, groups=()) == 0
