"""The child process that drives py-rattler: solve once, keep the solution, download and link."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError

from sitewheels.environments.conda.prefixes import NO_SOLUTION
from sitewheels.util.errors import redact
from sitewheels.util.files import write_json

# Solved as if on CentOS 7, whatever this machine is, so that a prefix runs on the oldest node too.
OLDEST_SYSTEM = {"__glibc": "2.17", "__linux": "3.10", "__unix": "0"}
MEGABYTE = 1_000_000


class Reporter(rattler.InstallerReporter):
    def __init__(self, total: int) -> None:
        self.total = total
        self.downloads: list[int] = []
        self.shown = 0

    def on_download_start(self, cache_entry: int) -> int:
        self.downloads.append(0)
        return len(self.downloads) - 1

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self.downloads[download_idx] = progress
        if (done := sum(self.downloads) // MEGABYTE) >= self.shown + 5:
            self.shown = done
            print(f"{done} of {self.total // MEGABYTE} MB downloaded", flush=True)


async def install(channel: str, subdir: str, cache: str, solution: Path, prefix: str, specs: list[str]) -> None:
    if solution.exists():
        records = [_record(entry) for entry in json.loads(solution.read_bytes())]
    else:
        system = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in OLDEST_SYSTEM.items()
        ]
        gateway = rattler.Gateway(cache_dir=Path(cache, "repodata"))
        platforms = [rattler.Subdir(subdir), rattler.Subdir("noarch")]
        records = await rattler.solve([channel], specs, gateway=gateway, platforms=platforms, virtual_packages=system)
    reporter = Reporter(sum(record.size or 0 for record in records))  # type: ignore[abstract]
    await rattler.install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False, reporter=reporter)
    # Written last: a solution on disk means that its packages are there too.
    write_json(solution, [json.loads(redact(record.to_json())) for record in records])


def _record(entry: dict[str, Any]) -> rattler.RepoDataRecord:
    package = rattler.PackageRecord(
        entry["name"], entry["version"], rattler.BuildString(entry["build"]), entry["build_number"], entry["subdir"],
        noarch=entry.get("noarch"), depends=entry["depends"], sha256=bytes.fromhex(entry["sha256"]), size=entry["size"],
        python_site_packages_path=entry.get("python_site_packages_path"),
    )  # fmt: skip
    return rattler.RepoDataRecord(package, entry["fn"], entry["url"], entry["channel"])


def main(channel: str, subdir: str, cache: str, solution: str, prefix: str, *specs: str) -> int:
    try:
        asyncio.run(install(channel, subdir, cache, Path(solution), prefix, list(specs)))
    except Exception as error:  # rattler's errors share no base class
        print(error, flush=True)
        return NO_SOLUTION if isinstance(error, SolverError) else 1
    return 0


if __name__ == "__main__":
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(main(*sys.argv[1:]))
