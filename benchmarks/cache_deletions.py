"""Delete one file from the cache, build again, and compare the wheel, in seeded trials over all kinds of entry.

Each trial also prunes what was made from the damaged entry, since the build would otherwise not read it.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "tests" / "projects" / "tiny-mixed"
SITE = '[targets.image]\ncontainer = "runtime"\n'
COMPILE = ("compiled", "repaired")
# By kind, what to prune so that the next build needs it.
MADE_FROM_IT = {
    ".sitewheels": (),
    "backends": COMPILE,
    "builds": COMPILE,
    "cargo": ("prepared", "builds", *COMPILE),
    "checked": (),
    "compiled": ("repaired",),
    "conda": ("prefixes",),
    "downloads": ("backends", *COMPILE),
    "facts": (),
    "images": (),
    "logs": (),
    "pins": ("prepared",),
    "prefixes": COMPILE,
    "prepared": COMPILE,
    "repaired": (),
    "sources": ("prepared", *COMPILE),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--conda", type=Path, help="another cache's conda/, whose packages are linked and not fetched")
    args = parser.parse_args()
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        (work / "site.toml").write_text(SITE)
        status, expected = first_build(work, args.conda)
        if status:
            sys.exit(expected)
        kinds = [kind for kind in MADE_FROM_IT if files_in(work / "cache" / kind)]
        for seed in range(args.first_seed, args.first_seed + args.trials):
            outcomes[trial(work, kinds[seed % len(kinds)], seed, expected)] += 1
    print(dict(outcomes))
    return int("wrong" in outcomes)


def first_build(work: Path, conda: Path | None) -> tuple[int, str]:
    if conda:
        shutil.copytree(conda / "solutions", work / "cache/conda/solutions")
        subprocess.run(["cp", "-al", conda / "packages", work / "cache/conda"], check=True)
        for lock in (work / "cache/conda/packages").glob("*.lock"):  # these are written in place
            content = lock.read_bytes()
            lock.unlink()
            lock.write_bytes(content)
    return build(work, "--target", "here,image")


def trial(work: Path, kind: str, seed: int, expected: str) -> str:
    generator = random.Random(seed)
    victim = generator.choice(candidates(work / "cache", kind))
    victim.unlink()
    if kind == "conda":  # only the prefixes that hold the package, to save time
        package = victim.relative_to(work / "cache/conda/packages").parts[0]
        for record in (work / "cache/prefixes").glob(f"*/conda-meta/{package}.json"):
            shutil.rmtree(record.parents[1])
    elif MADE_FROM_IT[kind]:
        sitewheels(work, "cache", "--prune", *MADE_FROM_IT[kind]).check_returncode()
    target = ["--target", "image" if kind == "images" else "here"]
    offline = generator.random() < 0.5 and "prepared" not in MADE_FROM_IT[kind]  # which needs the network
    status, answer = build(work, *target, *(["--offline"] if offline else []))
    outcome = "the same wheel"
    if offline and status == 3 and "the cache has lost files" in answer:
        outcome = "exit 3 offline, then the same wheel"
        status, answer = build(work, *target)
    if (status, answer) != (0, expected):
        outcome = "wrong"
        print(f"exit {status}: {answer}", flush=True)
    print(seed, "offline" if offline else "online", victim.relative_to(work), outcome, sep=" | ", flush=True)
    return outcome


def candidates(cache: Path, kind: str) -> list[Path]:
    if kind != "conda":
        return files_in(cache / kind)
    used = {
        record.stem
        for pattern in ("toolchain", "python")
        for record in cache.glob(f"prefixes/{pattern}*/conda-meta/*.json")
    }
    return [file for package in sorted(used) for file in files_in(cache / "conda/packages" / package)]


def files_in(directory: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(directory) for name in names)


def build(work: Path, *options: str) -> tuple[int, str]:
    """Build into an empty directory. Return the exit status, and the wheel's sha256 or else the error."""
    shutil.rmtree(work / "dist", ignore_errors=True)
    done = sitewheels(work, "build", str(PROJECT), "--python", "3.11", "--json", *options)
    if done.returncode:
        return done.returncode, done.stderr
    return 0, json.loads(done.stdout)["wheels"][0]["record"]["sha256"]


def sitewheels(work: Path, *args: str) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "SITEWHEELS_CACHE": str(work / "cache")}
    return subprocess.run(
        [sys.executable, "-m", "sitewheels", *args], cwd=work, env=env, capture_output=True, text=True
    )


if __name__ == "__main__":
    sys.exit(main())
