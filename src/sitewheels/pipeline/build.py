"""The stages after fetching."""

from collections.abc import Callable, Sequence
from pathlib import Path

from sitewheels.compile.stage import compile_wheel, find_compiled
from sitewheels.context import Context
from sitewheels.environments.facts import Facts, runs_on_python
from sitewheels.environments.process import in_parallel
from sitewheels.pipeline.finish import finish_compiled, finish_upstream
from sitewheels.pipeline.model import Item, Order
from sitewheels.smoke.stage import smoke_wheel
from sitewheels.smoke.trial import Options
from sitewheels.wheels import parse_name


def build(
    context: Context, order: Order, items: Sequence[Item], target_facts: Callable[[str], list[Facts]], out: Path
) -> None:
    """Take each item as far as it goes."""

    def make(item: Item) -> None:
        if not item.inputs:
            with item.stage("repair"):
                assert item.upstream
                item.wheel = finish_upstream(context, item.upstream, target_facts(item.python), out)
            return
        with item.stage("compile"):
            item.reused = find_compiled(context, item.inputs) is not None
            compiled = compile_wheel(context, item.inputs)
        if not item.error:
            with item.stage("repair"):
                targets = _able(target_facts(item.python), compiled.wheel)
                item.wheel = finish_compiled(context, item.inputs, compiled, targets, _folder(order, item, out))

    ready = [item for item in items if not item.error]
    jobs = [item for item in ready if item.inputs and item.inputs.stack.environment.remote]
    # One Python of each release goes first: if that gives an abi3 wheel, the others have nothing to compile.
    first = list({(item.label, item.inputs and item.inputs.stack.name): item for item in reversed(jobs)}.values())
    in_parallel(make, first)
    in_parallel(make, [item for item in jobs if item not in first])
    for item in ready:
        if item not in jobs:
            make(item)
    _smoke(context, order, [item for item in ready if item.wheel])


def _smoke(context: Context, order: Order, items: Sequence[Item]) -> None:
    def smoke(wheel: Path) -> None:
        first, *others = sharing = [item for item in items if item.wheel == wheel]
        with first.stage("smoke"):
            pythons = list(dict.fromkeys(item.python for item in sharing))
            first.results = smoke_wheel(context, wheel, order.targets, pythons=pythons, reuse=True, options=options)
        for item in others:
            item.results, item.error = first.results, first.error

    wheels = tuple(dict.fromkeys(item.wheel for item in items if item.wheel))
    options = Options(companions=wheels)
    queued = any(context.site.targets[name].slurm for name in order.targets)
    in_parallel(smoke, wheels, most=8 if queued else 1)


def _able(targets: Sequence[Facts], wheel: Path) -> Sequence[Facts]:
    """A target that could never install the wheel has no say in how it is repaired."""
    tags = parse_name(wheel.name).tags
    machines = {tag.platform.removeprefix("linux_") for tag in tags}
    return [each for each in targets if runs_on_python(tags, each.python) and each.machine in machines] or targets


def _folder(order: Order, item: Item, out: Path) -> Path:
    """Neither the stack nor the CPU level shows in a file name."""
    assert item.inputs
    if len(order.stacks) > 1:
        out /= item.inputs.stack.name
    return out if order.cpu == "generic" else out / order.cpu
