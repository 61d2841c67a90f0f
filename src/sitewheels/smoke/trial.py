"""One wheel, installed once into a throwaway folder and tried on any number of targets."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import cattrs
from packaging.requirements import Requirement

from sitewheels.context import Context
from sitewheels.environments.facts import Facts
from sitewheels.environments.targets import Target
from sitewheels.errors import Refused, redact
from sitewheels.record import Check, Hazard, Result
from sitewheels.repair.judge import symbols_behind
from sitewheels.smoke.fit import Fit, check_tags
from sitewheels.smoke.install import find_contents, install_wheel, serves_without_code, validate
from sitewheels.smoke.suite import Call, Suite, stage_suite
from sitewheels.ui import Step
from sitewheels.wheels import parse_name

DEFAULT_TIMEOUT_SECONDS = 60.0
CLEANUP_SECONDS = 15


@dataclass(frozen=True)
class Options:
    files: tuple[Path, ...] = ()  # besides the site's own; these must load
    extras: tuple[Requirement, ...] = ()  # to install beside the wheel
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    companions: tuple[Path, ...] = ()  # wheels that may meet its dependencies, besides those in its folder


@dataclass(frozen=True)
class Trial:
    wheel: Path
    fit: Fit
    folder: Path
    install: Check
    calls: tuple[Call, ...]
    shared: dict[str, Any]  # what every check is told
    obstacle: str = ""  # why no check can run

    def run(self, target: Target, step: Step, beside: Sequence[Path] = ()) -> tuple[Result, bool]:
        """The result of one job on the target, and whether a check lacked a module that is not the wheel's."""
        calls = () if self.obstacle else self.calls
        shared = {**self.shared, **{name: [*self.shared.get(name, ()), *beside] for name in ("path", "installed")}}
        answer = target.environment.ask(
            "smoke",
            {"accepts": self.fit.accepts(), "checks": [asdict(call) for call in calls], "shared": shared},
            timeout=(self.shared["timeout"] + CLEANUP_SECONDS) * (len(calls) + 4),
            heavy=True,
            step=step,
        )
        facts, outcomes = cattrs.structure(answer.result["facts"], Facts), answer.result["outcomes"]
        result = Result(target.name, facts.python, "unfit", now(), self.fit.objection(facts), facts=facts)
        if not result.detail:
            result = self._judge(result, facts, outcomes)
        if result.status != "failed":
            answer.log.unlink(missing_ok=True)
        return result, result.status == "failed" and any(each.get("lacks_module") for each in outcomes)

    def _judge(self, result: Result, facts: Facts, outcomes: list[dict[str, Any]]) -> Result:
        checks, hazards = [self.install], []
        not_reached = {"status": "skipped", "detail": self.obstacle or "the import failed"}
        for number, call in enumerate(self.calls):
            outcome: dict[str, Any] = outcomes[number] if number < len(outcomes) else not_reached
            status, detail = outcome["status"], self._plain(outcome["detail"])
            if call.hazard and status == "failed":  # in some unforeseen way, which says nothing either way
                hazards.append(Hazard(call.name, "skipped", f"could not be tried: {detail}", call.advice))
            elif call.hazard:
                hazards.append(Hazard(call.name, status, detail, call.advice))
            else:
                detail = self._with_symbols(detail) if status == "failed" else detail
                checks.append(Check(call.name, status, detail, outcome.get("seconds", 0.0)))
        checks.insert(2, check_tags(self.wheel, facts))  # after the import, whose own words say more
        failed = [check for check in checks if check.status == "failed"]
        warnings = dict.fromkeys(self._plain(text) for each in outcomes for text in each.get("warnings", ()))
        return replace(
            result,
            status="failed" if failed else "passed",
            detail=f"{failed[0].name} on {facts.node}: {failed[0].detail.splitlines()[0]}" if failed else "",
            checks=tuple(checks),
            hazards=tuple(hazards),
            warnings=tuple(warnings),
        )

    def _plain(self, text: str) -> str:
        """Without the throwaway folder's name, credentials, or characters that would steer a terminal."""
        text = redact(text.replace(f"{self.folder}/wheel/site-packages/", "").replace(f"{self.folder}/", ""))
        return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)

    def _with_symbols(self, detail: str) -> str:
        """The loader names only the version that it lacks; the cure depends on what asks for it."""
        symbols = symbols_behind(self.wheel, detail) if "' not found" in detail else []
        return f"{detail}\nThe wheel needs it for {', '.join(symbols)}." if symbols else detail


def set_up(context: Context, wheel: Path, fit: Fit, suite: Suite, options: Options, folder: Path) -> Trial:
    files = _copy_files([*context.site.settings.tokenizers, *options.files], folder / "files")
    staged = stage_suite(suite, folder / "suites", dict(files.values()))
    shared: dict[str, Any] = {"timeout": options.timeout}
    try:
        validate(wheel)
        site = install_wheel(wheel, folder / "wheel")
        contents = find_contents(site)
        imports = suite.imports or tuple(dict.fromkeys(contents.packages + contents.extensions))
        if not contents.packages and (imports or suite.scripts or not serves_without_code(wheel, folder / "wheel")):
            raise Refused("it holds no code to import")
    except Refused as refusal:
        install = Check("install", "failed", refusal.what)
        return Trial(wheel, fit, folder, install, staged.calls, shared, "it was not installed")
    by_name = parse_name(wheel.name).name.replace("-", "_")
    shared |= {
        "imports": imports,
        # A script imports the package by name, and must not find the target's copy where the wheel has none.
        "owns": sorted({*contents.packages, *suite.imports, *([by_name] if suite.scripts else [])}),
        "installed": [site],
        "path": [site, *staged.path],
        "work": staged.work,
        "originals": {str(copy): file for file, (_, copy) in files.items()},
        "required_files": [files[file][1] for file in options.files],
    }
    install = Check("install", "passed", ", ".join(imports))
    return Trial(wheel, fit, folder, install, staged.calls, shared, "" if imports else "it has no Python code")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _copy_files(files: Sequence[Path], folder: Path) -> dict[Path, tuple[str, Path]]:
    """For each file a short label, and a copy that nodes and containers can see."""
    labels = {file: "/".join(file.parts[-2:]) for file in files}
    unique = len(set(labels.values())) == len(labels)
    copies = {}
    for number, (file, label) in enumerate(labels.items()):
        (folder / str(number)).mkdir(parents=True)
        copies[file] = (label if unique else str(file), shutil.copyfile(file, folder / str(number) / file.name))
    return copies
