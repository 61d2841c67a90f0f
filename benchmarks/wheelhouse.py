"""How `publish` and `avail` scale with the wheelhouse. Times whole commands, Python's start included.

python benchmarks/wheelhouse.py [--wheels 10000 100000] [--directory DIR]
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

from sitewheels.config.context import open_context
from sitewheels.config.site import BUILT_IN_TARGETS
from sitewheels.platform.python import PythonVersion
from sitewheels.smoke.checks import now
from sitewheels.smoke.evidence import Evidence
from sitewheels.util.files import sha256_of
from sitewheels.wheel.record import Record, Result, save_record

DIRECTORIES = ("generic", "gentoo2023/generic", "gentoo2023/x86-64-v3", "gentoo2023/x86-64-v4")
PYTHONS = ("cp39", "cp310", "cp311", "cp312", "cp313")
LARGE_PROJECT = 500  # wheels; every other project has 10
NEW_WHEEL_BYTES = 3_500_000  # about a tokenizers wheel


def write_wheel(directory: Path, name: str, version: str, python: str, payload: bytes = b"") -> Path:
    wheel = directory / f"{name}-{version}-{python}-{python}-linux_x86_64.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{name}.so", payload)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: >=3.9\n"
        archive.writestr(f"{name}-{version}.dist-info/METADATA", metadata)
    return wheel


def fill(root: Path, count: int) -> None:
    """A site's existing wheelhouse. The large project has each version at every level, as equal file names."""
    for directory in DIRECTORIES:
        (root / directory).mkdir(parents=True)
    for at in range(count):
        if at < LARGE_PROJECT:
            name, version, directory = "large", at // 20, DIRECTORIES[at // 5 % 4]
        else:
            name, version, directory = f"project{at // 10}", at // 5 % 2, DIRECTORIES[at // 10 % 4]
        write_wheel(root / directory, name, f"1.{version}+site", PYTHONS[at % 5])


def passed_wheel(directory: Path, name: str, version: int) -> str:
    wheel = write_wheel(directory, name, f"2.{version}+site", "cp311", random.randbytes(NEW_WHEEL_BYTES))
    evidence, python = Evidence(open_context()), PythonVersion.parse("3.11")
    results = tuple(
        Result(target, python, "passed", now(), basis=evidence.basis(wheel.name, target, python))
        for target in BUILT_IN_TARGETS
    )
    save_record(wheel, Record(sha256_of(wheel), results=results))
    return str(wheel)


def timed(work: Path, *words: str) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    # With bytecode, as an installed package has, even in a checkout where writing it is turned off.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work.parent / "bytecode")}
    subprocess.run([sys.executable, "-m", "sitewheels", *words], cwd=work, env=env, check=True, capture_output=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(directory: Path, sizes: Sequence[int], runs: int) -> dict[str, dict[int, list[tuple[float, float]]]]:
    times: dict[str, dict[int, list[tuple[float, float]]]] = {}

    def take(label: str, size: int, *words: str) -> None:
        times.setdefault(label, {}).setdefault(size, []).append(timed(directory / str(size), *words))

    for size in sizes:
        if not (directory / str(size)).exists():
            fill(directory / str(size) / "wheelhouse", size)
            take("adopting the tree (once)", size, "verify", "--rebuild", "--files-only", "large")
    os.sync()  # or the first publish would wait for the whole tree to reach the disk
    for _ in range(runs):
        serial = time.time_ns()
        for size in sizes:  # in turn, so that a busy moment falls on every size
            new, large = passed_wheel(directory, f"new{serial}", 0), passed_wheel(directory, "large", serial)
            take("`publish`, a new project", size, "publish", new)
            take(f"`publish`, a project of {LARGE_PROJECT} wheels", size, "publish", large)
            take("`avail NAME`, a project of 10 wheels", size, "avail", f"project{LARGE_PROJECT // 10}")
            take(f"`avail NAME`, a project of {LARGE_PROJECT} wheels", size, "avail", "large")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheels", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--directory", type=Path, help="keep the trees here, and use them again (default: temporary)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        times = measure((args.directory or Path(temporary)).absolute(), args.wheels, args.runs)
    print(f"| median of {args.runs} (CPU time) |", *(f"{size:,} wheels |" for size in args.wheels), "ratio |")
    print("|---|" + "--:|" * (len(args.wheels) + 1))
    for label, by_size in times.items():
        medians = [[statistics.median(each) for each in zip(*runs, strict=True)] for runs in by_size.values()]
        cells = (f"{wall:.2f} s ({cpu:.2f}) |" for wall, cpu in medians)
        print(f"| {label} |", *cells, f"{medians[-1][0] / medians[0][0]:.1f} |")


if __name__ == "__main__":
    main()
