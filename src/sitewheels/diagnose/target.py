"""Would what the stacks compile load on this target?"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from sitewheels.context import Context
from sitewheels.diagnose.check import Check, from_error
from sitewheels.diagnose.machine import judge_folder
from sitewheels.diagnose.samples import Samples, load_samples, repair_samples
from sitewheels.diagnose.tools import check_job
from sitewheels.environments.environment import Environment
from sitewheels.environments.facts import Facts
from sitewheels.environments.targets import open_target
from sitewheels.errors import SitewheelsError

OTHERWISE = "Use a stack that was made for this target, or `--stack portable`."
ONLY_REPAIRED = (
    "`sitewheels build` makes that repair, and `--stack portable` needs none.\n"
    "What a user compiles with this stack through `pip install` will fail at import there."
)


def examine_target(context: Context, name: str, python: str, built: Sequence[Samples], folder: Path) -> list[Check]:
    checks: list[Check] = []
    try:
        environment = open_target(context, name, python).environment
        checks += check_job(environment, folder)
        files = {_name(each, language): file for each in built for language, file in each.files.items()}
        checkup = load_samples(environment, folder, files)
        facts = checkup.facts
        refuses = "" if facts.manylinux else "; its pip refuses manylinux, so wheels get the tag linux"
        detail = f"Python {facts.python} on glibc {facts.glibc} on {facts.node} ({facts.cpu}){refuses}"
        checks.append(Check("start", "passed", detail))
        if environment.remote:
            checks += [each for each in judge_folder(context.cache.root, checkup.folder) if each.status == "failed"]
        checks += _loading(context, environment, facts, built, checkup.errors, folder)
    except (SitewheelsError, OSError) as error:
        checks.append(from_error("start", error))
    return checks


def _loading(
    context: Context,
    environment: Environment,
    facts: Facts,
    built: Sequence[Samples],
    raw: dict[str, str],
    folder: Path,
) -> Iterator[Check]:
    """What does not load as it was linked gets the repair that `build` would give it, and a second try."""
    if not any(samples.files for samples in built):
        yield Check("load", "skipped", "no stack compiled anything")
    for samples in built:
        stack, machine = samples.stack.name, samples.checkup.facts.machine
        if machine != facts.machine:
            yield Check("load", "failed", f"stack {stack} is for {machine}, and this is {facts.machine}", OTHERWISE)
            continue
        broken = {language: raw[key] for language in samples.files if (key := _name(samples, language)) in raw}
        if sound := [language for language in samples.files if language not in broken]:
            yield Check("load", "passed", f"{', '.join(sound)} from stack {stack} loaded and ran")
        repaired = {}
        for language, output in broken.items():
            try:
                work = Path(tempfile.mkdtemp(dir=folder))
                repaired[language] = repair_samples(context, samples, language, facts, work)
            except SitewheelsError as error:
                detail = f"{language} from stack {stack} does not load, and cannot be repaired: {error.what}"
                yield Check("load", "failed", detail, OTHERWISE, f"{_last(output)}\n{error.why}".strip())
        errors = load_samples(environment, folder, repaired).errors if repaired else {}
        for language, output in errors.items():
            detail = f"{language} from stack {stack} does not load, even repaired"
            yield Check("load", "failed", detail, OTHERWISE, _last(output))
        if mended := [language for language in repaired if language not in errors]:
            detail = f"{', '.join(mended)} from stack {stack} loaded only after repair"
            yield Check("load", "warning", detail, ONLY_REPAIRED, "\n".join(_last(broken[each]) for each in mended))


def _last(output: str) -> str:
    """The loader's words, which end Python's traceback."""
    return output.splitlines()[-1]


def _name(samples: Samples, language: str) -> str:
    return f"{language},{samples.stack.name}"
