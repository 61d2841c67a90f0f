"""`sync`: build, test and publish what `status` asks for. It never deletes or yanks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sitewheels.config.context import Context
from sitewheels.pipeline.build import build, status_of
from sitewheels.pipeline.declared_bundles import declared_request
from sitewheels.pipeline.errors import reported
from sitewheels.pipeline.jobs import JobResult, Plan, describe_job
from sitewheels.pipeline.publish import publish_wheels
from sitewheels.pipeline.smoke import make_tester, smoke_and_record
from sitewheels.pipeline.status import NEEDS_WORK, Item, status
from sitewheels.platform.python import PythonVersion
from sitewheels.util import ui
from sitewheels.util.cache_kinds import WORK
from sitewheels.util.errors import SitewheelsError
from sitewheels.util.files import key_of
from sitewheels.wheelhouse.editing import PENDING, editing
from sitewheels.wheelhouse.entries import Entry
from sitewheels.wheelhouse.layout import open_wheelhouse
from sitewheels.wheelhouse.lookup import open_wheel
from sitewheels.wheelhouse.pages import STATUS, status_script

TO_TEST = ("untested", "stale")


@dataclass(frozen=True)
class Task:
    """A declared bundle to take through the pipeline, or else a wheel to test again where it is."""

    items: Sequence[Item]  # that ask for it
    bundle: str = ""
    entry: Entry | None = None
    published: Sequence[str] = ()
    problems: Sequence[str] = ()


@dataclass(frozen=True)
class Synced:
    tasks: list[Task]
    remaining: list[Item]  # what still needs work


def sync(
    context: Context, names: Sequence[str], targets: Sequence[str], show: Callable[[Plan], None], *, dry_run: bool
) -> Synced:
    """Bring these bundles up to date, or with no `names` all bundles and every other wheel on offer."""
    root, all_targets = context.site.wheelhouse, context.site.target_names(targets)

    def survey() -> list[Item]:
        with ui.only_problems():
            return status(context, open_wheelhouse(root), names, all_targets)

    if dry_run:
        items = survey()
        return Synced(_tasks(items), [item for item in items if item.state == "failing"])
    # A second run waits, and then finds nothing to do. One with another cache is kept safe by the wheelhouse's lock.
    with context.cache.lock(WORK, f"sync-{key_of(root.resolve())}"):
        wheelhouse = open_wheelhouse(root)
        if (root / PENDING).exists() or (wheelhouse.directories and not wheelhouse.description):
            with editing(root):  # this finishes an interrupted change, and adopts a tree that has no index
                pass
        items = survey()
        tasks = [_run(context, task, show) for task in _tasks(items)]
        items = survey() if tasks else items
        if not names and not targets:
            _show_in_catalogue(context, items)
    return Synced(tasks, [item for item in items if item.state in NEEDS_WORK])


def _tasks(items: Sequence[Item]) -> list[Task]:
    bundles: dict[str, list[Item]] = {}
    wheels: dict[str, list[Item]] = {}
    for item in items:
        if item.is_declared and (item.state in ("missing", *TO_TEST) or item.newer):
            bundles.setdefault(item.bundle, []).append(item)
        elif item.entry and item.state in TO_TEST:
            wheels.setdefault(item.entry.path, []).append(item)
    tasks = [Task(own, bundle=name) for name, own in bundles.items()]
    return tasks + [Task(own, entry=own[0].entry) for own in wheels.values()]


def _run(context: Context, task: Task, show: Callable[[Plan], None]) -> Task:
    try:
        return _retest(context, task, task.entry) if task.entry else _build(context, task, show)
    except (SitewheelsError, OSError) as raised:
        return replace(task, problems=[reported(raised).what])


def _build(context: Context, task: Task, show: Callable[[Plan], None]) -> Task:
    request = declared_request(context, task.bundle)
    # Every required target is planned for, and one that has a current pass gets no job.
    request = replace(request, targets=list(dict.fromkeys([*request.targets, *(item.target for item in task.items)])))
    with context.cache.scratch("sync") as out:
        built = build(context, request, out, show)
        problems = [_problem(each) for each in built.results if status_of(request, each)]
        decisions = publish_wheels(context, context.site.wheelhouse, [out]).wheels
    problems = problems or [f"{each.wheel.name}: {each.reasons[0]}" for each in decisions if each.action == "refused"]
    published = [each.entry.path for each in decisions if each.action == "published"]
    return replace(task, published=published, problems=list(dict.fromkeys(problems)))


def _problem(result: JobResult) -> str:
    tests = (
        f"{each.status} on {each.target}: {each.reason}" for each in result.smoke_results if each.status != "passed"
    )
    return f"{describe_job(result.job)}: {result.error.what if result.error else next(tests, 'it was not tested')}"


def _retest(context: Context, task: Task, entry: Entry) -> Task:
    tester, wheel = make_tester(context), open_wheel(context.site.wheelhouse / entry.path)
    places: dict[PythonVersion | None, list[str]] = {}
    for item in task.items:
        places.setdefault(item.python, []).append(item.target)
    results = [
        result
        for python, targets in places.items()
        for result in smoke_and_record(tester, wheel, targets, [python] if python else ())
    ]
    return replace(task, problems=[f"{each.target}: {each.reason}" for each in results if each.status == "not-run"])


def _show_in_catalogue(context: Context, items: Sequence[Item]) -> None:
    rows = [
        [item.bundle, item.project, item.entry.version if item.entry else "", item.place, item.state, item.newer]
        for item in items
        if item.state in NEEDS_WORK or item.newer
    ]
    root, script = context.site.wheelhouse, status_script(rows)
    if open_wheelhouse(root).description and not ((root / STATUS).exists() and (root / STATUS).read_text() == script):
        with editing(root) as editor:
            editor.begin("")
            editor.change.write(root / STATUS, script)
            editor.end()
