"""The process that runs one check. It writes its outcome to a file, so the wheel's output cannot imitate one."""

from __future__ import annotations

import faulthandler
import importlib
import json
import os
import resource
import signal
import site
import sys
import types
from typing import TYPE_CHECKING

from . import kit

if TYPE_CHECKING:
    from ..protocol import CheckJob, CheckOutcome

# At import, so that spawned workers show their stacks and honour the wheel's .pth files too.
faulthandler.enable()
faulthandler.register(signal.SIGUSR1)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for installed in kit.job()["installed"]:
    site.addsitedir(installed)


def answer(job: CheckJob) -> CheckOutcome:
    try:
        function = getattr(importlib.import_module(job["module"]), job["function"])
        returned = _to_its_end(function(*job["arguments"]))
        kit.refuse_other_copies()
    except BaseException as error:  # SystemExit and PyO3's PanicException are not Exceptions
        if kit.is_skip(error):
            return {"status": "skipped", "detail": str(error)}
        return {"status": "failed", "detail": kit.describe(error), "lacks_module": lacks_module(error, job)}
    if job["hazard"]:
        return {"status": "present" if returned else "absent", "detail": str(returned or "")}
    if returned is False:
        return {"status": "failed", "detail": "it returned False"}
    return {"status": "passed", "detail": returned if isinstance(returned, str) else ""}


def _to_its_end(returned: object) -> object:
    """Run the body of an `async def` or a generator, which calling it has not done."""
    if isinstance(returned, types.CoroutineType):
        import asyncio

        return asyncio.run(returned)
    if isinstance(returned, types.GeneratorType):
        return all(each is not False for each in list(returned))
    if isinstance(returned, types.AsyncGeneratorType):
        raise kit.Failed("an `async def` check cannot yield")
    return returned


def _loaded_files(job: CheckJob) -> list[str]:
    if job["name"] != "import" and job["module"].endswith(".standard") and job["function"] != "run_script":
        return []  # it has loaded no more than the import did
    from ..facts import loaded_files

    prefix = os.path.realpath(job["prefix"]) + os.sep
    return [path[len(prefix) :] for path in loaded_files() if path.startswith(prefix)]


def lacks_module(error: BaseException, job: CheckJob) -> bool:
    """Return whether an error means that another package is absent or too old, which dependencies might fix."""
    cause = error.__cause__ or error.__context__
    error = cause if isinstance(cause, ImportError) else error
    if not isinstance(error, ImportError) or (error.path or "").startswith(job["installed"][0]):
        return False
    return not f"{error.name}.".startswith(tuple(f"{name}." for name in job["owns"]))


def main() -> None:
    job, pid = kit.job(), os.getpid()
    outcome = answer(job)
    if os.getpid() != pid:  # the wheel forked, and this is the child process
        os._exit(0)
    with open(os.path.join(job["directory"], "answer.json"), "w", encoding="utf-8") as file:
        json.dump({**outcome, "warnings": kit.WARNINGS, "loaded": _loaded_files(job)}, file)
    sys.exit(0)


if __name__ == "__main__":
    main()
