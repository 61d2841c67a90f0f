"""The cheap part of `doctor`, which `build` runs first."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sitewheels import ui
from sitewheels.context import Context
from sitewheels.diagnose.check import Check
from sitewheels.diagnose.machine import check_own_folder, judge_folder, judge_limits
from sitewheels.diagnose.samples import compile_samples
from sitewheels.diagnose.stack import judge_sample
from sitewheels.diagnose.tools import check_patchelf
from sitewheels.environments.stacks import Stack
from sitewheels.errors import BuildFailed, Unusable
from sitewheels.files import code_key, key_of
from sitewheels.probe.checkup import limits


def preflight(context: Context, stacks: Sequence[str]) -> None:
    """Milliseconds, and nothing leaves this node."""
    checks = [*check_own_folder(context.cache.root), check_patchelf()]
    if any(not (config.slurm or config.launcher) for config in map(context.site.stacks.__getitem__, stacks)):
        checks += judge_limits(limits())
    _enforce(checks)


def check_proc_macros(context: Context, stack: Stack) -> None:
    """Two seconds now, rather than a failure in the middle of the compile. Only a pass is remembered."""

    def attempt(_: object) -> None:
        with context.cache.scratch("samples") as folder:
            samples = compile_samples(stack, folder, ["Rust"])
        there = judge_folder(context.cache.root, samples.checkup.folder) if stack.environment.remote else ()
        _enforce([*there, judge_sample(samples, "Rust")], f"stack {stack.name}: ")

    toolchain = replace(stack.toolchain, facts=replace(stack.toolchain.facts, node=""))
    code = code_key("diagnose/samples.py", "diagnose/sources")
    context.cache.entry("checked", key_of(toolchain, stack.config, stack.environment.identity, code), attempt)


def _enforce(checks: Iterable[Check], where: str = "") -> None:
    for check in checks:
        if check.status == "failed":
            kind = BuildFailed if check.name in ("space", "inodes") else Unusable  # as when a disk fills midway
            raise kind(f"{where}{check.detail}", why=check.evidence, cure=check.cure)
        if check.status == "warning":
            ui.warn(f"{where}{check.detail}. {check.cure}")
