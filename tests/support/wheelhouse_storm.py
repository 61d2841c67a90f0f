"""Publishers that are killed, on a disk that fills up, while readers install. Prints what happened as JSON.

    unshare --map-root-user --mount python -m support.wheelhouse_storm EMPTY_DIRECTORY KILLS [SEED]

The disk is a small tmpfs, which only this mount namespace sees.
"""

import hashlib
import json
import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import time
import zipfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from sitewheels.util.errors import Unusable
from sitewheels.util.files import sha256_of
from support.wheelhouse import built, by_index, by_links, installed, problems, put

PUBLISHERS = 8
LEVELS = ("generic", "x86-64-v3", "x86-64-v4")
ROOT = Path("disk/wheelhouse")
DISK_FULL = Unusable.status
CHANGES = ("os.rename", "os.link", "os.symlink", "os.mkdir", "os.remove", "os.rmdir", "os.chmod")
forking = multiprocessing.get_context("fork")


def start(work, *, die_at=0, events=CHANGES):
    """Run `work` in a child, which gets SIGKILL just before its `die_at`th change to the file system."""

    def child():
        left = die_at

        def count(event, _):
            nonlocal left
            if event in events and (left := left - 1) == 0:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        try:
            work()
        except Unusable as error:
            sys.exit(DISK_FULL if "is full or over quota" in error.what else 1)

    process = forking.Process(target=child)
    process.start()
    return process


def ended(process):
    process.join()
    return process.exitcode


def crawl(root):
    """Follow every link and open every wheel, as installers would. Returns the hashes met by find-links."""
    for listing in [root / "simple/index.html", *root.glob("indexes/*/index.html")]:
        for project in re.findall(r'href="([^"]+)"', listing.read_text()):
            page = listing.parent / project / "index.html"
            links = re.findall(r'href="([^"#]+)#sha256=(\w+)" data-core-metadata="sha256=(\w+)"', page.read_text())
            assert links, page
            for link, digest, metadata in links:
                assert sha256_of(page.parent / unquote(link)) == digest, link
                assert sha256_of(page.parent / f"{unquote(link)}.metadata") == metadata, link
    offered = []
    for wheel in (wheel for level in LEVELS for wheel in root.glob(f"{level}/*")):
        with zipfile.ZipFile(wheel) as archive:
            assert archive.testzip() is None
        offered.append(hashlib.sha256(wheel.read_bytes()).hexdigest())
    return offered


@contextmanager
def nearly_full(pages):
    """Leave so many pages free."""
    filler = Path("disk/filler")
    with filler.open("wb") as file:
        disk = os.statvfs(filler)
        os.posix_fallocate(file.fileno(), 0, (disk.f_bavail - pages) * disk.f_frsize)
    yield
    filler.unlink()


def reader(stop, count, read):
    def work():
        sys.stdout = open("readers.log", "a")  # noqa: SIM115
        while not stop.is_set():
            read(count.value)
            count.value += 1
            time.sleep(0.05)

    return start(work)


def install(turn):
    # uv refuses a directory that does not exist, and the first install may come before the first publisher.
    directories = [each for each in ("generic", "x86-64-v3") if (ROOT / each).is_dir()]
    route = by_index("x86-64-v3", ROOT) if turn % 2 else by_links(*directories, root=ROOT)
    marks = installed("pip" if turn // 2 % 2 else "uv", *route, "p0", "p1", "p2")
    assert marks, Path("readers.log").read_text()[-2000:]


def round_of_publishers(chance, serial, kept, seen, wanted_kills):
    """Some die at a random step of their work, some at a random time, and the others must get through."""
    wheels = [
        built(f"{serial}-{each}", chance.choice(LEVELS), name=f"p{chance.randrange(6)}",
              version=f"1.{chance.randrange(3)}+site", padding=chance.randrange(60_000))
        for each in range(PUBLISHERS)
    ]  # fmt: skip
    fates = [chance.choice(["step", "step", "step", "time", "spared"]) for _ in wheels]
    fates = [fate if seen["killed"] + at < wanted_kills else "spared" for at, fate in enumerate(fates)]
    running = [
        start(lambda wheel=wheel: put(wheel, root=ROOT), die_at=chance.randint(1, 50) if fate == "step" else 0)
        for wheel, fate in zip(wheels, fates, strict=True)
    ]
    for process, fate in zip(running, fates, strict=True):
        if fate == "time":
            time.sleep(chance.random() / 5)
            process.kill()
    for wheel, process in zip(wheels, running, strict=True):
        outcome = {0: "published", -signal.SIGKILL: "killed", DISK_FULL: "disk full"}[ended(process)]
        seen[outcome] += 1
        kept[wheel] = outcome == "published"


def storm(kills, seed):
    chance, seen, wheels = random.Random(seed), Counter(), {}
    put(*(built("first", name=f"p{each}") for each in range(3)), root=ROOT)
    stop, crawls, installs = forking.Event(), forking.Value("i"), forking.Value("i")
    readers = [reader(stop, crawls, lambda _: crawl(ROOT)), reader(stop, installs, install)]
    try:
        serial, offered = 0, set()
        while seen["killed"] < kills or not seen["disk full"] or (installs.value < 4 and readers[1].is_alive()):
            serial += 1
            if serial % 3:
                round_of_publishers(chance, serial, wheels, seen, kills)
            else:
                with nearly_full(chance.randrange(60)):
                    round_of_publishers(chance, serial, wheels, seen, kills)
            earlier, offered = offered, set(crawl(ROOT))
            assert earlier | {sha256_of(wheel) for wheel, published in wheels.items() if published} <= offered
        # Whoever failed tries again, and each wheel must then be there exactly once.
        put(*wheels, root=ROOT)
    finally:
        stop.set()
        statuses = [ended(each) for each in readers]
    assert statuses == [0, 0]
    final = Counter(crawl(ROOT))
    assert all(final[sha256_of(wheel)] == 1 for wheel in wheels)
    assert problems(ROOT) == []
    assert not list(ROOT.glob(".*"))
    return {**seen, "wheels": len(wheels), "crawls": crawls.value, "installs": installs.value}


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    os.mkdir("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", "disk"], check=True)
    print(json.dumps(storm(int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0)))
