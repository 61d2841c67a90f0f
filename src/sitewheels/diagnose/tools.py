"""Checks of patchelf, Apptainer, Slurm and the wheelhouse."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from sitewheels.config.site import Place
from sitewheels.diagnose.check import Check, from_output
from sitewheels.environments import process
from sitewheels.environments.catalogue import version_order
from sitewheels.environments.container import PROGRAMS
from sitewheels.environments.environment import Environment
from sitewheels.environments.slurm import Slurm
from sitewheels.environments.slurm_queue import client
from sitewheels.errors import Unusable
from sitewheels.patchelf import find_patchelf

OLDEST_PATCHELF = [0, 14, 5]
PATCHELF_CURE = "Run `pip install 'patchelf>=0.17.2,!=0.18.*'`, or load a module with 0.14.5 or later."


def check_patchelf() -> Check:
    try:
        done = process.run([program := find_patchelf(), "--version"], timeout=60)
    except Unusable as error:
        return Check("patchelf", "failed", error.what, PATCHELF_CURE, error.why)
    if done.status or not (found := re.search(r"patchelf (\d+(\.\d+)+)", done.output)):
        return from_output("patchelf", f"{program} does not run", done.output, PATCHELF_CURE)
    if version_order(found[1]) < OLDEST_PATCHELF:
        return Check("patchelf", "failed", f"{program} is {found[1]}, which writes wrong RPATHs", PATCHELF_CURE)
    if found[1].startswith("0.18."):
        return Check("patchelf", "warning", f"{program} is {found[1]}, which may misalign a library", PATCHELF_CURE)
    return Check("patchelf", "passed", found[0])


def check_apptainer(places: Sequence[Place]) -> Check:
    """Only starting a container tells, and on the node that it is meant for: the stack's or target's `start` does."""
    if not any(place.container for place in places):
        return Check("Apptainer", "skipped", "no chosen stack or target is a container")
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        return Check("Apptainer", "skipped", "not on PATH; `start` below tries the site's module or conda-forge's")
    done = process.run([program, "--version"], timeout=60)
    if done.status:
        return from_output("Apptainer", f"{program} does not run", done.output, "Load the site's Apptainer module.")
    return Check("Apptainer", "passed", done.tail(1))


def check_slurm(places: Sequence[Place]) -> Check:
    if not any(place.slurm for place in places):
        return Check("Slurm", "skipped", "no chosen stack or target is a job")
    if not (shutil.which("sbatch") and shutil.which("sinfo")):
        cure = "Run this on a login node, or take `slurm` out of site.toml."
        return Check("Slurm", "failed", "there is no sbatch or no sinfo on PATH", cure)
    done = client("sinfo", "--noheader", "--format=%R")
    if done.status:
        return from_output("Slurm", "Slurm does not answer", done.output, "Run this on a login node, or try later.")
    return Check("Slurm", "passed", f"partitions {', '.join(dict.fromkeys(done.output.split()))}")


def check_job(environment: Environment, folder: Path) -> Iterator[Check]:
    """Our questions are small jobs. Would Slurm take one of the configured size?"""
    if isinstance(environment.runner, Slurm) and shutil.which("sbatch"):
        done = environment.runner.trial(environment.command("checkup", folder, heavy=True))
        if done.status:
            yield from_output(
                "job", "Slurm would refuse the full-size job", done.output, "Correct `slurm` in site.toml."
            )
        else:
            yield Check("job", "passed", "Slurm would take the full-size job")


def check_wheelhouse(wheelhouse: Path) -> Check:
    path = Path(os.path.realpath(wheelhouse))
    existing = [each for each in (path, *path.parents) if os.path.exists(each)]
    nearest = existing[0]
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        reason = "you cannot write in" if nearest.is_dir() else "a file is in the way:"
        cure = "Join the group that owns it (`ls -ld`), or set `wheelhouse` under [site] to a folder of yours."
        return Check("wheelhouse", "failed", f"cannot publish to {path}: {reason} {nearest}", cure)
    # Publishing opens the wheelhouse itself to all, and nothing above it.
    closed = [each for each in existing if each != path and not each.stat().st_mode & stat.S_IXOTH]
    if closed:
        folders = shlex.join(map(str, reversed(closed)))
        cure = f"Run `chmod o+x {folders}`, or set `wheelhouse` under [site] to a shared folder."
        return Check(
            "wheelhouse", "warning", f"other users cannot reach {path}, as {closed[-1]} is closed to them", cure
        )
    return Check("wheelhouse", "passed", f"you can publish to {path}, and everyone can reach it")
