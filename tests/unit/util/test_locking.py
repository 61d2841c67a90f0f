"""The directory lock."""

import os
import pwd
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.wheelhouse_storm import ended, start

from sitewheels.util import locking
from sitewheels.util.locking import locked

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_the_lock_lets_one_process_in_at_a_time():
    counter = Path("counter")
    counter.write_text("0")

    def work():
        for _ in range(20):
            with locked(Path("lock")):
                value = int(counter.read_text())
                time.sleep(0.001)
                counter.write_text(str(value + 1))

    assert [ended(each) for each in [start(work) for _ in range(6)]] == [0] * 6
    assert counter.read_text() == "120"
    assert os.listdir() == ["counter"]


def test_a_holder_on_another_node_keeps_the_lock_while_it_beats_and_loses_it_after(monkeypatch):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 1.0)
    claim = Path("lock/othernode-1-1-1")
    claim.mkdir(parents=True)
    taken = threading.Event()

    def wait_for_it():
        with locked(Path("lock")):
            taken.set()

    waiter = threading.Thread(target=wait_for_it)
    waiter.start()
    for beat in range(40):
        os.utime(claim, (beat, beat))  # that node's clock is decades behind
        assert not taken.wait(0.05)
    waiter.join(60)
    assert taken.is_set()


def test_a_waiter_is_told_the_holders_user_host_and_process():
    told = []
    with ExitStack() as holder:
        holder.enter_context(locked(Path("lock")))
        with locked(Path("lock"), lambda who: (told.append(who), holder.close())):
            user = pwd.getpwuid(os.getuid()).pw_name
            assert told == [f"{user} on {os.uname().nodename}, process {os.getpid()}"]
