"""An environment is layers that wrap a command, and a runner that starts it."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from sitewheels import probe, ui
from sitewheels.cache import Cache
from sitewheels.environments import process
from sitewheels.environments.process import Completed, Transcript
from sitewheels.errors import Unusable
from sitewheels.ui import Step

PROBE_PACKAGE = "sitewheels_probe"
QUESTION_TIMEOUT_SECONDS = 300
# How a layer's script, on whatever node, says why it gave up.
LAYER_MESSAGE = re.compile(r"^sitewheels-(error|cure|warning): (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    folder: Path  # where it runs: a scratch folder on the shared file system, which runners may write to
    label: str
    paths: tuple[Path, ...] = ()  # what else it must see
    timeout: float | None = None  # for running; time in a queue does not count
    heavy: bool = False  # a compile or a test, which needs the configured resources; not a quick question

    def behind(self, *prefix: str) -> "Command":
        return replace(self, argv=(*prefix, *self.argv))

    def script(self, name: str) -> str:
        """Where one of the probe's shell scripts is when the command runs."""
        return str(self.folder / PROBE_PACKAGE / name)


class Layer(Protocol):
    def wrap(self, command: Command) -> Command: ...


class Runner(Protocol):
    def run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        """Raise Unusable if the command never got to run, or was stopped from outside."""

    def describe(self, command: Command) -> str:
        """The exact command line or job script, for `--dry-run`."""


class Local:
    def run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        return process.run(command.argv, cwd=command.folder, timeout=command.timeout, transcript=transcript)

    def describe(self, command: Command) -> str:
        return shlex.join(command.argv)


@dataclass(frozen=True)
class Answer:
    result: dict[str, Any]
    output: str
    log: Path


@dataclass(frozen=True)
class Environment:
    label: str  # "stack el7", "target legacy"
    cache: Cache
    interpreter: tuple[str, ...]
    layers: tuple[Layer, ...]  # innermost first
    runner: Runner
    identity: Mapping[str, str] = field(default_factory=dict)  # what its keys in site.toml leave open: the image
    setup: tuple[Callable[[], object], ...] = ()

    @property
    def remote(self) -> bool:
        return not isinstance(self.runner, Local)

    def prepare(self) -> None:
        """Build its image and install what starts it, unless the cache has them. Until then it is only a plan."""
        for make in self.setup:
            make()

    def command(
        self, task: str, folder: Path, paths: Sequence[Path] = (), timeout: float | None = None, heavy: bool = False
    ) -> Command:
        argv = (*self.interpreter, "-B", str(folder / PROBE_PACKAGE), task)
        return self._wrap(Command(argv, folder, f"{task} on {self.label}", tuple(paths), timeout, heavy))

    def ask(
        self,
        task: str,
        request: Mapping[str, object],
        *,
        paths: Sequence[Path] = (),
        timeout: float | None = None,
        heavy: bool = False,
        step: Step | None = None,
        on_line: Callable[[str], None] | None = None,
        log: Path | None = None,
    ) -> Answer:
        """Run `main(request)` of the probe's module `task` there. With no answer, the environment is at fault."""
        transcript = Transcript(log := log or self.cache.new_log(f"{task}-{self.label}"), on_line)
        with self._workplace(task) as folder:
            (folder / "request.json").write_text(json.dumps(request, default=str), encoding="utf-8")
            done = self._run(self.command(task, folder, paths, timeout, heavy), transcript, step)
            try:
                return Answer(json.loads((folder / "result.json").read_bytes()), done.output, log)
            except (FileNotFoundError, ValueError):
                ending = f"no answer in {timeout:g} s" if done.timed_out else f"exit status {done.status}"
                raise Unusable(f"{self.label} cannot be used ({ending})", why=done.tail(), log=log) from None

    def question(self, task: str, request: Mapping[str, object] | None = None) -> dict[str, Any]:
        """A quick `ask`, which shows only if it has to travel and leaves a log only if it fails."""
        with ui.step(f"ask {self.label} for its {task}") if self.remote else nullcontext() as step:
            answer = self.ask(task, request or {}, timeout=QUESTION_TIMEOUT_SECONDS, step=step)
        answer.log.unlink()
        return answer.result

    def run(
        self, *argv: str, timeout: float | None = QUESTION_TIMEOUT_SECONDS, transcript: Transcript | None = None
    ) -> Completed:
        """Run a program there instead of the probe."""
        with self._workplace("run") as folder:
            command = self._wrap(Command(argv, folder, f"a command on {self.label}", timeout=timeout))
            return self._run(command, transcript or Transcript(), None)

    @contextmanager
    def _workplace(self, task: str) -> Iterator[Path]:
        self.prepare()
        with self.cache.scratch(task) as folder:
            shutil.copytree(probe.__path__[0], folder / PROBE_PACKAGE, ignore=shutil.ignore_patterns("__pycache__"))
            yield folder

    def _wrap(self, command: Command) -> Command:
        command = replace(command, paths=(self.cache.root, *command.paths))
        for layer in self.layers:
            command = layer.wrap(command)
        return command

    def _run(self, command: Command, transcript: Transcript, step: Step | None) -> Completed:
        done = self.runner.run(command, transcript, step)
        said = dict(LAYER_MESSAGE.findall(done.output))
        if "warning" in said and command.heavy:
            ui.warn(f"{self.label}: {said['warning']}")
        if "error" in said and done.status:
            lines = [line for line in LAYER_MESSAGE.sub("", done.output).splitlines() if line.strip()]
            what = f"{self.label} cannot be used: {said['error']}"
            raise Unusable(what, why="\n".join(lines[-12:]), cure=said.get("cure", ""), log=transcript.log)
        return done
