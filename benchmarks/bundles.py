"""What a bundle costs: planning against pip and uv, testing, an unchanged rerun, and growth with its size.

python benchmarks/bundles.py ticket FILE [--python 3.11]    run it in a directory where that file has been built
python benchmarks/bundles.py growth [--packages 50 500]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from sitewheels.util.files import write_text
from sitewheels.wheel.archive import pack

SITEWHEELS = (sys.executable, "-m", "sitewheels")


def measure(label: str, *words: str | Path, **env: str) -> float:
    """Print a command's seconds by the clock and of CPU, and return the latter."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(words, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **env}, check=True, capture_output=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"| {label} | {wall:.1f} s | {cpu:.1f} s |", flush=True)
    return cpu


def ticket(file: Path, python: str, work: Path) -> None:
    build: tuple[str | Path, ...] = (*SITEWHEELS, "build", "-r", file, "--with-deps", "--python", python)
    pip: tuple[str | Path, ...] = (sys.executable, "-m", "pip", "download", "-r", file, "--dest", work / "pip")
    uv: tuple[str | Path, ...] = (sys.executable, "-m", "uv", "pip", "compile", file, "--python-version", python)
    for warm_up in (pip, uv, build):
        subprocess.run(warm_up, env={**os.environ, "PYTHONDONTWRITEBYTECODE": ""}, check=True, capture_output=True)
    measure("`build --dry-run`", *build, "--dry-run")
    measure("`pip download`", *pip)
    measure("`uv pip compile`", *uv)
    measure("`build`, unchanged", *build)
    measure("`build`, with every test on one target", *build, "--target", "glibc217", "--out", work / "dist")


def growth(sizes: Sequence[int], work: Path) -> None:
    """Use tiny packages, each of which needs two others."""
    for number in range(max(sizes)):
        name, tree = f"package{number}", work / "trees" / str(number)
        needs = "".join(f"Requires-Dist: package{each}\n" for each in {number // 2, number // 3} - {number})
        write_text(tree / f"{name}.py", "value = 1\n")
        write_text(tree / f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{needs}")
        write_text(tree / f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        pack(tree, wheel := work / "index" / name / f"{name}-1-py3-none-any.whl")
        write_text(wheel.with_name("index.html"), f'<a href="{wheel.name}">{wheel.name}</a>')
    env = {
        "PIP_INDEX_URL": (work / "index").as_uri(),
        "PIP_EXTRA_INDEX_URL": "",
        "SITEWHEELS_CACHE": str(work / "cache"),
    }
    for size in sizes:
        write_text(file := work / f"{size}.txt", "".join(f"package{number}\n" for number in range(size)))
        build: tuple[str | Path, ...] = (*SITEWHEELS, "build", "-r", file, "--with-deps", "--target", "here")
        subprocess.run([*build, "--dry-run"], env={**os.environ, **env}, check=True, capture_output=True)
        measure(f"planning {size} packages", *build, "--dry-run", **env)
        measure(f"planning and testing {size}", *build, "--stack", "host", "--out", work / str(size), **env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["ticket", "growth"])
    parser.add_argument("file", nargs="?", type=Path, default=Path("ticket.txt"))
    parser.add_argument("--python", default="3.11")
    parser.add_argument("--packages", type=int, nargs="+", default=[50, 500])
    args = parser.parse_args()
    print("| | clock | CPU |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as work:
        if args.what == "ticket":
            ticket(args.file, args.python, Path(work))
        else:
            growth(args.packages, Path(work))


if __name__ == "__main__":
    main()
