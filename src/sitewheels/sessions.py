"""A Nox session for each command. Like cli.py, this imports nothing but nox and the standard library."""

import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import nox

from sitewheels.cli import COMMANDS, main


def register(source: Path | None = None) -> None:
    """Add the sessions to the calling noxfile.

    With `source`, a checkout of sitewheels, they install it first if the Python that runs nox lacks what it needs.
    """
    installed = source is None or all(map(find_spec, ("auditwheel", "cattrs", "unearth")))
    for name, summary in COMMANDS.items():
        session = _session(name, None if installed else source)
        session.__doc__ = summary
        nox.session(session, name=name, python=False if installed else None, reuse_venv=True, default=False)


def _session(name: str, source: Path | None) -> Callable[[nox.Session], None]:
    def run(session: nox.Session) -> None:
        words: Sequence[str] = [name, *session.posargs]
        if source and not (Path(session.bin) / "sitewheels").exists():
            session.install("--editable", str(source))
        # Paths on the command line are the user's, and nox has moved to the noxfile's folder.
        site = Path("site.toml").absolute()
        if site.exists() and not any(word.startswith("--site") for word in words):
            words = [name, "--site", str(site), *session.posargs]
        with session.chdir(session.invoked_from) if Path.cwd() != Path(session.invoked_from) else nullcontext():
            # Not `session.run` and `session.error`, which would turn every exit status into 1.
            if status := _call(Path(session.bin, "sitewheels"), words) if source else main(words):
                sys.exit(status)

    return run


def _call(program: Path, words: Sequence[str]) -> int:
    """Wait for the command even when interrupted: it may have jobs to cancel."""
    with subprocess.Popen([program, *words]) as child:
        # Ctrl-C reaches it from the terminal; a second interrupt would cut its cleaning up short.
        interrupt = signal.signal(signal.SIGINT, lambda *_: None)
        terminate = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        try:
            return child.wait()
        finally:
            signal.signal(signal.SIGINT, interrupt)
            signal.signal(signal.SIGTERM, terminate)
