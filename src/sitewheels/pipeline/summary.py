"""What a build prints at its end."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sitewheels import ui
from sitewheels.context import Context, Outcome
from sitewheels.pipeline.model import Item, Order, worst_error
from sitewheels.record import load_record, to_document
from sitewheels.smoke.stage import verdict
from sitewheels.wheels import parse_name


def summarise(order: Order, items: Sequence[Item], out: Path) -> Outcome:
    statuses = [_status(order, item) for item in items]
    groups: dict[object, list[Item]] = {}
    for item in items:
        groups.setdefault(item.wheel or id(item), []).append(item)
    blocks = [_block(group) for group in groups.values() if group[0].inputs or not _passed(order, group[0])]
    if taken := [group[0].label for group in groups.values() if group[0].upstream and _passed(order, group[0])]:
        blocks.append(f"Published wheels that passed too: {', '.join(taken)}")
    if not any(statuses):
        blocks.append(f"Next: sitewheels publish{'' if out == Path('dist') else ' ' + shlex.quote(str(out))}")
    return Outcome(
        "\n\n".join(blocks), {"wheels": [_document(order, item) for item in items]}, max(statuses, default=0)
    )


def summarise_fetch(context: Context, items: Sequence[Item]) -> Outcome:
    rows = [[item.label, item.python, item.error.what if item.error else "fetched"] for item in items]
    text = f"{ui.table(['package', 'python', 'result'], rows)}\n\nThe cache is {context.cache.root}"
    fetched = [{"label": item.label, "python": item.python, "error": _error(item)} for item in items]
    return Outcome(text, {"cache": context.cache.root, "fetched": fetched}, worst_error(items))


def _block(group: Sequence[Item]) -> str:
    item = group[0]
    rows = [["failed", item.error.what]] if item.error else []
    if item.wheel:
        record = load_record(item.wheel)
        rows.append(["tags", " ".join(sorted(map(str, parse_name(item.wheel.name).tags)))])
        rows += [["glibc", f"{record.glibc} or later"]] if record.glibc else []
        if build := record.build:
            rust = " ".join(build.toolchain.get("rustc", "").split()[:2])
            choices = [f"stack {build.stack}", rust, f"profile {build.profile}", f"cpu {record.cpu}"]
            rows.append(["built", ", ".join(filter(None, choices))])
    for result in item.results:
        first, *more = f"{result.status} on Python {result.python}: {result.detail}".removesuffix(": ").splitlines()
        rows += [[result.target, first], *(["", line] for line in [*more, *result.warnings])]
    seconds = {stage: sum(each.seconds.get(stage, 0) for each in group) for stage in item.seconds}
    times = {stage: ui.duration(spent) for stage, spent in seconds.items()}
    times |= {"compile": "cached"} if all(each.reused for each in group) else {}
    rows.append(["time", ", ".join(f"{stage} {spent}" for stage, spent in times.items())])
    return f"{item.wheel or item}\n" + ui.table(["", ""], [[f"  {name}", text] for name, text in rows])


def _document(order: Order, item: Item) -> dict[str, Any]:
    return {
        "label": item.label,
        "python": item.python,
        "status": _status(order, item),
        "wheel": item.wheel and item.wheel.absolute(),
        "record": item.wheel and to_document(load_record(item.wheel)),
        "compiled": bool(item.inputs and item.wheel) and not item.reused,
        "seconds": item.seconds,
        "error": _error(item),
    }


def _status(order: Order, item: Item) -> int:
    return item.error.status if item.error else verdict(item.results, named=order.named_targets)


def _passed(order: Order, item: Item) -> bool:
    return not _status(order, item)


def _error(item: Item) -> dict[str, object] | None:
    return item.error.document() if item.error else None
