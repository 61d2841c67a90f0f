"""Time `sitewheels smoke` on tokenizers wheels, and count how often its answers repeat.

Each run is the whole command on one target. Exits with 1 if a run fails, differs from the first, or leaves a process.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Each with a Python that upstream has a wheel for.
RELEASES = {"0.10.3": "3.8", "0.13.3": "3.11", "0.22.2": "3.11", "0.23.3": "3.11", "1.0.0": "3.11"}
MARK = "SITEWHEELS_BENCHMARK"


@dataclass(frozen=True)
class Run:
    passed: bool
    hazards: tuple[str, ...]  # those present
    left_behind: int
    seconds: float
    cpu_seconds: float


def download(version: str, directory: Path) -> Path:
    options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={RELEASES[version]}"]
    options += ["--platform=manylinux2014_x86_64", f"--dest={directory}"]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, f"tokenizers=={version}"], check=True)
    return next(directory.glob(f"tokenizers-{version}-*.whl"))


def run_once(wheel: Path, target: str) -> Run:
    command = [sys.executable, "-m", "sitewheels", "smoke", str(wheel), "--target", target, "--json"]
    started, cpu_before = time.monotonic(), sum(os.times()[2:4])
    done = subprocess.run(command, env={**os.environ, MARK: str(wheel)}, capture_output=True, text=True)
    seconds, cpu_seconds = time.monotonic() - started, sum(os.times()[2:4]) - cpu_before
    if done.returncode not in (0, 1):
        sys.exit(done.stderr + done.stdout)
    (result,) = json.loads(done.stdout)["wheels"][0]["results"]
    present = tuple(hazard["name"] for hazard in result["hazards"] if hazard["status"] == "present")
    print(wheel.name, result["status"], f"{seconds:.1f} s", *present, result["detail"], file=sys.stderr, flush=True)
    return Run(not done.returncode, present, count_processes(f"{MARK}={wheel}\0"), seconds, cpu_seconds)


def count_processes(variable: str) -> int:
    count = 0
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            count += variable.encode() in path.read_bytes()
    return count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="*", type=Path, help=f"default: upstream's {', '.join(RELEASES)}")
    parser.add_argument("--target", default="glibc217")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print("| release | passed | same hazards | processes left | median | slowest | CPU time |\n" + "|---" * 7 + "|")
    steady = True
    with tempfile.TemporaryDirectory() as directory:
        copies = [
            Path(shutil.copy(wheel, directory)) for wheel in args.wheels
        ]  # so that no record of the user's changes
        for wheel in copies or [download(version, Path(directory)) for version in RELEASES]:
            first = run_once(wheel, args.target)  # may set the target up, so it is not timed
            runs = [run_once(wheel, args.target) for _ in range(args.runs)]
            passed, same = sum(run.passed for run in runs), sum(run.hazards == first.hazards for run in runs)
            left, seconds = sum(run.left_behind for run in runs), [run.seconds for run in runs]
            times = statistics.median(seconds), max(seconds), statistics.median(run.cpu_seconds for run in runs)
            cells = [wheel.name.split("-")[1], f"{passed} of {len(runs)}", f"{same} of {len(runs)}", str(left)]
            print("|", " | ".join([*cells, *(f"{each:.1f} s" for each in times)]), "|", flush=True)
            steady = steady and passed == same == len(runs) and not left
    return int(not steady)


if __name__ == "__main__":
    sys.exit(main())
