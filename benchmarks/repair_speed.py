"""Compare `sitewheels check` with the real loaders over published wheels, and time it against `auditwheel show`."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from tables import print_table

from sitewheels.config.context import Context, open_context
from sitewheels.environments.targets import open_target
from sitewheels.platform.python import PythonVersion
from sitewheels.util.cache_kinds import DOWNLOADS
from sitewheels.util.files import key_of
from sitewheels.wheel.archive import unpack

PYTHON = "3.11"
ROUNDS = 7
REQUIREMENTS = """
    tokenizers==0.23.3 bcrypt==5.1.0 cffi==2.1.1 contourpy==1.3.3 cryptography==51.0.1 duckdb==2.0.1 greenlet==3.5.6
    grpcio==1.86.1 h5py==3.16.0 hf-xet==1.8.2 kiwisolver==1.5.1 llvmlite==0.50.0 lxml==6.2.1 markupsafe==3.0.4
    matplotlib==3.11.2 mpi4py==4.1.2 msgpack==1.2.4 netcdf4==1.7.6 numba==0.68.1 numexpr==2.14.2 numpy==2.4.6
    orjson==3.13.0 pandas==3.1.2 pillow==13.0.0 polars-runtime-32==2.2.0 psutil==7.2.2 psycopg2-binary==2.9.13
    pyarrow==27.0.0 pydantic-core==2.50.5 pyyaml==6.0.5 pyzmq==27.3.0 regex==2026.12.23 rpds-py==2026.9.1
    safetensors==0.8.0 scikit-learn==1.9.1 scipy==1.17.1 sentencepiece==0.2.3 shapely==2.2.0 tiktoken==0.14.0
    zstandard==0.26.0
"""
# Each extension module in a process of its own, with every symbol bound, as Python's import does.
LOAD_ALL = """
import ctypes, os, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.so"):
    if ".abi3." in path.name or ".cpython-" in path.name or path.name == "libllvmlite.so":
        if not os.fork():
            ctypes.CDLL(str(path), os.RTLD_NOW)
            os._exit(0)
        if os.wait()[1]:
            sys.exit(1)
"""
CASES = {"--target=here": "here", "--target=glibc217": "glibc217", "--glibc=2.17": "glibc217"}
OUTCOMES = {
    (True, True): "both yes",
    (False, False): "both no",
    (False, True): "only check says no",
    (True, False): "only the loader says no",
}


def download(context: Context) -> list[Path]:
    options = ["-q", "--no-deps", "--only-binary=:all:", "--python-version", PYTHON]

    def fill(directory: Path) -> None:
        subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, "-d", str(directory), *REQUIREMENTS.split()], check=True
        )

    return sorted(context.cache.entry(DOWNLOADS, f"agreement-{key_of(REQUIREMENTS)}", fill).glob("*.whl"))


def sitewheels(*arguments: object) -> Any:
    command = [sys.executable, "-m", "sitewheels", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True).stdout)["wheels"]


def loaders_say(context: Context, wheel: Path) -> dict[str, bool]:
    with context.cache.scratch("agreement") as directory:
        unpack(wheel, directory)
        places = {
            name: open_target(context, name, PythonVersion.parse(PYTHON)).environment for name in set(CASES.values())
        }
        return {
            name: not place.run(*place.interpreter, "-Sc", LOAD_ALL, str(directory)).status
            for name, place in places.items()
        }


def compare(context: Context, files: list[Path]) -> None:
    loaded = {wheel.name: loaders_say(context, wheel) for wheel in files}
    rows = {}
    for flag, target in CASES.items():
        outcomes: dict[str, list[str]] = {outcome: [] for outcome in OUTCOMES.values()}
        for found in sitewheels("check", *files, flag):
            name = Path(found["wheel"]).name
            yes = all(obstacle["kind"] == "tag" for obstacle in found["targets"][0]["obstacles"])  # pip's affair
            outcomes[OUTCOMES[yes, loaded[name][target]]].append(name.partition("-")[0])
        rows[f"`{flag}`"] = [
            f"{len(names)} ({', '.join(names)})" if names and "only" in outcome else str(len(names))
            for outcome, names in outcomes.items()
        ]
    print_table(f"{len(files)} wheels", list(OUTCOMES.values()), rows)


def repair_failures(context: Context, files: list[Path]) -> None:
    results: dict[str, list[str]] = {}
    for wheel in (each for each in files if not loaders_say(context, each)["glibc217"]):
        with context.cache.scratch("agreement") as out:
            (done,) = sitewheels("repair", wheel, "--out", out)
            if "error" in done:
                result = "refused"
            else:
                tag = "manylinux" if "manylinux" in Path(done["wheel"]).name else "linux_x86_64"
                result = (
                    f"loads on both, as {tag}"
                    if all(loaders_say(context, Path(done["wheel"])).values())
                    else "does not load"
                )
        results.setdefault(result, []).append(wheel.name.partition("-")[0])
    print_table(
        "after `repair`",
        ["wheels", "which"],
        {result: [str(len(names)), ", ".join(names)] for result, names in sorted(results.items())},
    )


def time_against_auditwheel(wheel: Path) -> None:
    commands = ["auditwheel show", "sitewheels check --glibc 2.17", "sitewheels check --target here"]
    times: dict[str, list[float]] = {command: [] for command in commands}
    for _ in range(ROUNDS):
        for command, seconds in times.items():
            started = time.perf_counter()
            subprocess.run([sys.executable, "-m", *command.split(), str(wheel)], capture_output=True, check=True)
            seconds.append(time.perf_counter() - started)
    medians = {command: statistics.median(seconds) for command, seconds in times.items()}
    rows = {
        f"`{command}`": [f"{median:.2f}", f"{median / medians['auditwheel show']:.2f}"]
        for command, median in medians.items()
    }
    print_table(wheel.name.partition("-cp")[0], ["seconds", "ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["agreement", "repair", "speed"])
    parser.add_argument("wheels", nargs="*", type=Path, help="instead of the usual ones")
    args, context = parser.parse_args(), open_context()
    files = args.wheels or download(context)
    if args.part == "speed":
        time_against_auditwheel(next((each for each in files if each.name.startswith("tokenizers")), files[0]))
    else:
        (compare if args.part == "agreement" else repair_failures)(context, files)


if __name__ == "__main__":
    main()
