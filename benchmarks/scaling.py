"""How single commands grow: `smoke` with a wheel's size, `publish` with the versions, `status` with the wheelhouse.

python benchmarks/scaling.py smoke [--sizes 100 1000]            megabytes
python benchmarks/scaling.py publish [--sizes 100 1000]          versions of one project
python benchmarks/scaling.py status [--sizes 10000 100000]       wheels, each with a real record
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from sitewheels.util.files import write_text
from sitewheels.wheel.archive import pack
from sitewheels.wheelhouse.entries import listed_entries
from sitewheels.wheelhouse.layout import FORMAT, open_wheelhouse

SITE = '[site]\ntargets = ["here"]\n'
DEFAULT_SIZES = {"smoke": [100, 1000], "publish": [100, 1000], "status": [10_000, 100_000]}


def run(work: Path, *words: str) -> str:
    """Run a command, and describe its time and the peak memory of its largest process."""
    env, began = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}, time.perf_counter()
    argv = [sys.executable, "-m", "sitewheels", *words]
    child = subprocess.Popen(argv, cwd=work, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"`sitewheels {' '.join(words)}` failed")
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.perf_counter() - began:.1f} s | {cpu:.1f} s | {usage.ru_maxrss / 1000:.0f} MB"


def make_wheel(work: Path, version: int, megabytes: int = 0) -> str:
    tree, name = work / "trees" / str(version), f"demo-{version}"
    write_text(tree / "demo.py", "value = 1\n")
    write_text(tree / f"{name}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: demo\nVersion: {version}\n")
    write_text(tree / f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    with (tree / "weights.bin").open("wb") as file:
        for _ in range(megabytes):
            file.write(os.urandom(10_000) * 100)  # it packs well enough for a small disk, but is no archive bomb
    pack(tree, work / "dist" / f"{name}-py3-none-any.whl")
    return f"dist/{name}-py3-none-any.whl"


def smoke(work: Path, size: int) -> str:
    return run(work, "smoke", make_wheel(work, 1, size))


def publish(work: Path, size: int) -> str:
    for version in range(size):
        make_wheel(work, version)
    return run(work, "publish", "--override", "a benchmark")


def status(work: Path, size: int) -> str:
    """Publish one tested wheel, and copy its list and record under other names, ten wheels to a project."""
    run(work, "smoke", make_wheel(work, 1))
    run(work, "publish")
    root = work / "wheelhouse"
    (entry,) = listed_entries(open_wheelhouse(root), "demo")
    record = (root / entry.record).read_text()
    for project in (f"project{number}" for number in range(size // 10)):
        own = [
            replace(entry, name=project, version=str(version), filename=f"{project}-{version}-py3-none-any.whl")
            for version in range(10)
        ]
        (root / own[0].record).parent.mkdir(parents=True)
        for each in own:
            (root / each.record).write_text(record.replace(entry.filename, each.filename))
        listed = {"format": FORMAT, "wheels": [each.to_document() for each in own]}
        (root / "projects" / f"{project}.json").write_text(json.dumps(listed))
    return run(work, "status", "--offline")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=DEFAULT_SIZES)
    parser.add_argument("--sizes", type=int, nargs="+")
    args = parser.parse_args()
    print("| size | clock | CPU | memory |\n|--:|--:|--:|--:|")
    for size in args.sizes or DEFAULT_SIZES[args.what]:
        with tempfile.TemporaryDirectory() as work:
            write_text(Path(work, "site.toml"), SITE)
            measured = {"smoke": smoke, "publish": publish, "status": status}[args.what](Path(work), size)
            print(f"| {size:,} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
