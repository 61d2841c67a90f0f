"""One wheel, installed once into a temporary directory and tested on any number of targets."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from sitewheels.config.context import Context
from sitewheels.environments.targets import Target
from sitewheels.platform.cpu import CpuLevel
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PYTHONS
from sitewheels.platform.tags import ANY, architectures_of, pythons_accepting
from sitewheels.probe import protocol
from sitewheels.smoke.install import find_contents, install_wheel, serves_without_code, validate
from sitewheels.smoke.suite import Call, Suite, stage_suite
from sitewheels.util.errors import Refused, Unusable, redact
from sitewheels.util.findings import Finding
from sitewheels.util.ui import Step
from sitewheels.wheel.compatibility import incompatibilities, meant_for_another
from sitewheels.wheel.record import Hazard, Result
from sitewheels.wheel.wheel import Wheel

DEFAULT_TIMEOUT_SECONDS = 60.0
CLEANUP_SECONDS = 15


@dataclass(frozen=True)
class SmokeOptions:
    files: tuple[Path, ...] = ()  # tokenizer files besides the site's own; these must load
    extras: tuple[Requirement, ...] = ()  # to install next to the wheel
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    companions: tuple[Path, ...] = ()  # wheels that may meet its dependencies, besides those in its directory


class Attempt(NamedTuple):
    result: Result
    lacked_module: bool  # a check failed to import a module that is not the wheel's


@dataclass(frozen=True)
class SmokeRun:
    """An installed wheel and its checks, ready to be run on targets."""

    wheel: Wheel
    directory: Path
    install: Finding
    calls: tuple[Call, ...]
    settings: protocol.CheckSettings
    skip_reason: str | None = None  # why no check can run

    def run(self, target: Target, step: Step, dependencies: Sequence[Path] = ()) -> Attempt:
        """Run the checks as one job on a target. `dependencies` are more directories to import from."""
        calls = () if self.skip_reason else self.calls
        settings = self.settings.copy()
        settings["path"] = [*settings["path"], *map(str, dependencies)]
        settings["installed"] = [*settings["installed"], *map(str, dependencies)]
        answer = target.environment.run_probe(
            protocol.SMOKE,
            protocol.SmokeRequest(
                acceptable=_acceptable(self.wheel), checks=list(map(_check_call, calls)), settings=settings
            ),
            timeout=(settings["timeout"] + CLEANUP_SECONDS) * (len(calls) + 4),
            heavy=True,
            step=step,
        )
        platform, outcomes = Platform.from_facts(answer.reply["facts"]), answer.reply["outcomes"]
        incompatible = incompatibilities(self.wheel, platform)
        if unfit := meant_for_another(incompatible):
            result = Result(target.name, platform.python, "unfit", now(), unfit[0].detail, platform=platform)
        elif outcomes is None:
            raise Unusable(f"{target.environment.label} ran no check on a wheel that fits it", log=answer.log)
        else:
            result = self._result(target.name, platform, outcomes, tag_accepted=not incompatible)
        if result.status != "failed":
            answer.log.unlink(missing_ok=True)
        return Attempt(result, result.status == "failed" and any(each.get("lacks_module") for each in outcomes or ()))

    def _result(
        self, target: str, platform: Platform, outcomes: Sequence[protocol.CheckOutcome], *, tag_accepted: bool
    ) -> Result:
        checks, hazards = [self.install], []
        not_reached: protocol.CheckOutcome = {"status": "skipped", "detail": self.skip_reason or "the import failed"}
        for number, call in enumerate(self.calls):
            outcome = outcomes[number] if number < len(outcomes) else not_reached
            if call.hazard:
                hazards.append(self._hazard(call, outcome))
            else:
                checks.append(self._check(call, outcome))
        # After the import check, whose own message says more.
        checks.insert(2, self._tags_check(platform, tag_accepted))
        failed = [check for check in checks if check.status == "failed"]
        warnings = dict.fromkeys(self._cleaned(text) for each in outcomes for text in each.get("warnings", ()))
        return Result(
            target,
            platform.python,
            "failed" if failed else "passed",
            now(),
            detail=f"{failed[0].name} on {platform.node}: {failed[0].detail.splitlines()[0]}" if failed else "",
            platform=platform,
            checks=tuple(checks),
            hazards=tuple(hazards),
            warnings=tuple(warnings),
        )

    def _check(self, call: Call, outcome: protocol.CheckOutcome) -> Finding:
        status, detail, seconds = outcome["status"], self._cleaned(outcome["detail"]), outcome.get("seconds", 0.0)
        if status == "passed" or status == "skipped":
            return Finding(call.name, status, detail, seconds=seconds)
        return Finding(call.name, "failed", self._with_symbols(detail), seconds=seconds)

    def _hazard(self, call: Call, outcome: protocol.CheckOutcome) -> Hazard:
        status, detail = outcome["status"], self._cleaned(outcome["detail"])
        if status == "passed" or status == "failed":  # an unforeseen error says nothing either way
            return Hazard(call.name, "skipped", f"could not be tried: {detail}", call.advice)
        return Hazard(call.name, status, detail, call.advice)

    def _tags_check(self, platform: Platform, accepted: bool) -> Finding:
        if accepted:
            return Finding("tags", "passed", str(platform.best_tag(self.wheel.tags)))
        offered, best = ", ".join(self.wheel.name.platform_tags), platform.platform_tags()[0]
        return Finding("tags", "failed", f"pip on {platform.node} refuses {offered}: the best it takes is {best}")

    def _cleaned(self, text: str) -> str:
        """Remove the temporary directory's name and credentials from a check's output, and escape control codes."""
        text = redact(text.replace(f"{self.directory}/wheel/site-packages/", "").replace(f"{self.directory}/", ""))
        return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)

    def _with_symbols(self, detail: str) -> str:
        """Add the symbols that need a missing version to the loader's message, which names only the version."""
        versions = set(re.findall(r"version [`']([\w.]+)' not found", detail))
        symbols = self.wheel.binaries(self.directory).imports_with(versions) if versions else []
        return f"{detail}\nThe wheel needs it for {', '.join(symbols)}." if symbols else detail


def set_up(context: Context, wheel: Wheel, suite: Suite, options: SmokeOptions, directory: Path) -> SmokeRun:
    """Install a wheel, its suite and the tokenizer files into `directory`, where targets can see them."""
    files = _copy_files([*context.site.settings.tokenizers, *options.files], directory / "files")
    staged = stage_suite(suite, directory / "suites", dict(files.values()))
    settings: protocol.CheckSettings = {
        "timeout": options.timeout,
        "imports": [],
        "owns": [],
        "installed": [],
        "path": [],
        "work": list(staged.work),
        "originals": {str(copy): str(file) for file, (_, copy) in files.items()},
        "required_files": [str(files[file][1]) for file in options.files],
    }
    try:
        validate(wheel)
        site = install_wheel(wheel.path, directory / "wheel")
        contents = find_contents(site)
        imports = list(suite.imports or dict.fromkeys(contents.packages + contents.extensions))
        needs_code = imports or suite.scripts or not serves_without_code(wheel, directory / "wheel")
        if needs_code and not contents.packages:
            raise Refused("it holds no code to import")
    except Refused as refusal:
        install = Finding("install", "failed", refusal.what)
        return SmokeRun(wheel, directory, install, staged.calls, settings, "it was not installed")
    owned = {*contents.packages, *suite.imports}
    if suite.scripts:  # a script imports the package by name, and must not find the target's copy instead
        owned.add(wheel.name.project.replace("-", "_"))
    path = [str(each) for each in (site, *staged.path)]
    settings.update({"imports": imports, "owns": sorted(owned), "installed": [str(site)], "path": path})
    install = Finding("install", "passed", ", ".join(imports))
    return SmokeRun(wheel, directory, install, staged.calls, settings, None if imports else "it has no Python code")


def now() -> str:
    """Return the time as records store it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _acceptable(wheel: Wheel) -> protocol.Acceptable:
    """Describe a superset of the platforms that a wheel fits, so that the probe does not run checks in vain."""
    platform_tags, pythons = wheel.name.platform_tags, pythons_accepting(wheel.tags)
    return {
        "python": [str(python) for python in PYTHONS if python in pythons],
        "cpu": [str(level) for level in CpuLevel if level.can_run(wheel.cpu)],
        "machine": [] if ANY in platform_tags else sorted(map(str, architectures_of(platform_tags))),
    }


def _check_call(call: Call) -> protocol.CheckCall:
    return {
        "name": call.name,
        "module": call.module,
        "function": call.function,
        "arguments": list(call.arguments),
        "hazard": call.hazard,
    }


def _copy_files(files: Sequence[Path], directory: Path) -> dict[Path, tuple[str, Path]]:
    """Copy files to where nodes and containers can see them. Return a short label and the copy for each."""
    labels = {file: "/".join(file.parts[-2:]) for file in files}
    unique = len(set(labels.values())) == len(labels)
    copies = {}
    for number, (file, label) in enumerate(labels.items()):
        (directory / str(number)).mkdir(parents=True)
        copies[file] = (label if unique else str(file), shutil.copyfile(file, directory / str(number) / file.name))
    return copies
