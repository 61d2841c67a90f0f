"""The kinds of node that a Slurm cluster has, for `init`."""

import shutil

from sitewheels.environments.runners.base import NodeKind, Scheduler
from sitewheels.environments.runners.slurm_queue import client

SMOKE_TEST_SIZE: dict[str, str | int] = {"cpus": 2, "memory": "2G", "time": "30"}


def find_node_kinds(scheduler: type[Scheduler]) -> list[NodeKind]:
    """Return each set of node features once, in the first partition that takes a job for it. GPU nodes come last."""
    groups = _partitions_and_features()
    kinds: dict[object, NodeKind] = {}
    for partition, features in groups:
        siblings = [other for name, other in groups if name == partition and other != features]
        # A node that only adds features to another's, such as more memory, runs the same software.
        if any(other and other < features for other in siblings):
            continue
        kind = features or partition
        if kind in kinds and not kinds[kind].refusal:
            continue
        selection = {"partition": partition}
        if features and any(not features < other for other in siblings):
            selection["constraint"] = "&".join(sorted(features))
        flags = [f"--{name}={value}" for name, value in selection.items()]
        test = client("sbatch", "--test-only", "--time=5", *flags, "--wrap=true")
        refusal = test.tail(1) if test.status else ""
        options = {**selection, **SMOKE_TEST_SIZE}
        kinds[kind] = NodeKind(partition, selection.get("constraint", ""), refusal, scheduler, options)
    return list(kinds.values())


def _partitions_and_features() -> list[tuple[str, frozenset[str]]]:
    if not shutil.which("sinfo") or not shutil.which("sbatch"):
        return []
    listing = client("sinfo", "--noheader", "--format=%P|%f|%G")
    if listing.status:
        return []
    rows = [line.split("|") for line in listing.output.splitlines() if line.count("|") == 2]
    rows.sort(key=lambda row: ("gpu" in row[2], not row[0].endswith("*")))  # `*` marks the default partition
    groups = [(name.rstrip("*"), frozenset(features.split(",")) - {"(null)"}) for name, features, _ in rows]
    return list(dict.fromkeys(groups))
