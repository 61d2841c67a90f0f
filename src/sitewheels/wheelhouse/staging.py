"""Staged trees, as for CVMFS or rsync: the site's commands around a change, and the path that users see.

A command may lock the wheelhouse several times, from several threads. All of that is one transaction, which begins at
the first change. So a command that changes nothing runs none of the site's commands.
"""

import shlex
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sitewheels.config.context import Context
from sitewheels.config.site import Staging
from sitewheels.util import process, ui
from sitewheels.util.cache_kinds import LOCKS
from sitewheels.util.errors import Unusable
from sitewheels.util.files import key_of


class Transaction:
    """The changes that one command makes to the site's wheelhouse."""

    def __init__(self, context: Context) -> None:
        self._context, self._settings = context, context.site.staging
        self._held = ExitStack()
        self._guard = threading.Lock()
        self._begun = False
        self._error: Unusable | None = None  # why it cannot be committed

    def covers(self, root: Path) -> bool:
        site = self._context.site
        return site.has_file and root.resolve() == site.wheelhouse.resolve()

    @contextmanager
    def changing(self) -> Iterator[Staging]:
        """Begin the transaction unless it has begun, and remember if the block fails, whoever catches the error."""
        with self._guard:
            if self._error:
                raise self._error
            if not self._begun:
                self._begin()
        try:
            yield self._settings
        except BaseException:
            if self._settings.after or self._settings.on_failure:
                self._error = Unusable("a change of the wheelhouse failed, so staging.after was not run")
            raise

    def commit(self) -> None:
        if self._error:
            raise self._error
        if self._begun:
            self._run("after", self._settings.after)

    def abort(self) -> None:
        try:
            if self._begun:
                self._run("on_failure", self._settings.on_failure)
        except Unusable as error:  # the first error is the one to end with
            ui.warn(str(error))

    def close(self) -> None:
        self._held.close()

    def _begin(self) -> None:
        settings, site = self._settings, self._context.site
        if settings.before or settings.after or settings.on_failure:
            # Not the wheelhouse's own lock: the tree may be read-only until `before` has run.
            self._held.enter_context(self._context.cache.lock(LOCKS, f"staging-{key_of(site.wheelhouse.resolve())}"))
        try:
            self._run("before", settings.before)
        except Unusable as error:  # `on_failure` is not run, as it could abort someone else's transaction
            self._error = error
            raise
        self._begun = True
        if settings.on_failure:
            in_directory = ["/bin/sh", "-c", 'cd "$1" && shift && exec "$@"', "sh", str(site.directory)]
            self._held.enter_context(process.if_killed([*in_directory, *settings.on_failure]))

    def _run(self, key: str, argv: Sequence[str]) -> None:
        if not argv:
            return
        log = self._context.cache.new_log(f"staging-{key}")
        with ui.step(f"run staging.{key}"):
            done = process.run(argv, cwd=self._context.site.directory, transcript=process.Transcript(log))
            if done.status:
                hint = f"Correct that, or `{key}` under [staging] in site.toml, and run the command again."
                raise Unusable(
                    f"`{shlex.join(argv)}` ended with status {done.status}", why=done.tail(), hint=hint, log=log
                )


_open: list[Transaction] = []


@contextmanager
def transaction(context: Context) -> Iterator[None]:
    """Make all changes to the site's wheelhouse within the block one transaction. An exception aborts it."""
    _open.append(own := Transaction(context))
    try:
        yield
        own.commit()
    except BaseException:
        own.abort()
        raise
    finally:
        _open.remove(own)
        own.close()


@contextmanager
def changing(root: Path) -> Iterator[Staging | None]:
    """Join the running command's transaction, and yield the site's settings; or None, for another wheelhouse."""
    if own := next((each for each in _open if each.covers(root)), None):
        with own.changing() as settings:
            yield settings
    else:
        yield None
