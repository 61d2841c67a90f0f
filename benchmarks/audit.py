"""How `audit` scales with the wheelhouse. Times the whole command, Python's start included.

python benchmarks/audit.py [--wheels 10000 100000] [--advisories 1000]

Each project has two releases of five wheels. Each release has its own choice of 90 crates, as many as tokenizers links.
Only the files that `audit` reads are written: the projects' lists, and their indexes of components.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sitewheels.util.files import sha256_of_text
from sitewheels.wheelhouse.entries import Entry, event
from sitewheels.wheelhouse.layout import FORMAT

CRATES, VERSIONS, CRATES_IN_A_WHEEL = 2000, 20, 90
PYTHONS = ("cp39", "cp310", "cp311", "cp312", "cp313")


def write(path: Path, document: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def fill(root: Path, count: int) -> None:
    chance = random.Random(0)
    write(root / "wheelhouse.json", {"format": FORMAT})
    for name in (f"project{at}" for at in range(count // 10)):
        entries, groups = [], []
        for version in ("1.0+site", "1.1+site"):
            files = [f"{name}-{version}-{python}-{python}-linux_x86_64.whl" for python in PYTHONS]
            history = (event("published"),)
            entries += [Entry(name, version, "generic", each, sha256_of_text(each), history=history) for each in files]
            crates = chance.sample(range(CRATES), CRATES_IN_A_WHEEL)
            purls = [f"pkg:cargo/crate{each}@1.{chance.randrange(VERSIONS)}.0" for each in crates]
            groups.append({"wheels": list(map(sha256_of_text, files)), "purls": purls})
        write(
            root / "projects" / f"{name}.json", {"format": FORMAT, "wheels": [each.to_document() for each in entries]}
        )
        write(root / "files" / name / "components.json", {"format": FORMAT, "groups": groups})


def write_advisories(directory: Path, count: int) -> None:
    """One in ten is about a Python project. Each affects one version, so most wheels have a hit."""
    for at in range(count):
        ecosystem, name = ("crates.io", f"crate{at}") if at % 10 else ("PyPI", f"project{at}")
        ranges = [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.0.1"}]}]
        affected = [{"package": {"ecosystem": ecosystem, "name": name}, "ranges": ranges}]
        write(directory / f"A-{at}.json", {"id": f"A-{at}", "details": "text " * 400, "affected": affected})


def timed(work: Path, size: int) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    words = [sys.executable, "-m", "sitewheels", "audit", "--db", "db", "--wheelhouse", str(size)]
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(words, cwd=work, capture_output=True, text=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != 1 or f"{size} wheels, 0 unknown" not in done.stdout.replace(",000", "000"):
        sys.exit(f"audit did not read every wheel:\n{done.stdout[-500:]}{done.stderr}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheels", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--advisories", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        write_advisories(work / "db", args.advisories)
        for size in args.wheels:
            fill(work / str(size), size)
        runs = [[timed(work, size) for size in args.wheels] for _ in range(args.runs)]
    medians = [[statistics.median(each) for each in zip(*times, strict=True)] for times in zip(*runs, strict=True)]
    print(f"| median of {args.runs} (CPU time) |", *(f"{size:,} wheels |" for size in args.wheels), "ratio of CPU |")
    print("|---|" + "--:|" * (len(args.wheels) + 1))
    cells = (f"{wall:.2f} s ({cpu:.2f}) |" for wall, cpu in medians)
    print(f"| `audit`, {args.advisories:,} advisories |", *cells, f"{medians[-1][1] / medians[0][1]:.1f} |")


if __name__ == "__main__":
    main()
