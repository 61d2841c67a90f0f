"""The errors that end a command, each with its exit status."""

import difflib
import errno
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

INTERRUPTED = 130

_URL_SECRET = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=/t/)[\w-]{12,}(?=/)")
_NAMED_SECRET = re.compile(r"(?i)([?&][\w-]*(?:token|key|sig|signature|secret|password)=|authorization: )[^&\r\n'\"]+")
_ASSIGNED_SECRET = re.compile(
    r"""((?:_TOKEN|_KEY|SECRET|PASSWORD|\bpassword)["']? ?[=:] ?["']?|--(?:token|password)[= ]|\bBearer )[^\s'"]{4,}"""
)
_ISSUED_TOKEN = re.compile(r"\b(?:(?:hf|gh[opsu])_[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|pypi-Ag)[\w-]{20,})")


class ErrorDocument(TypedDict):
    """An error under `--json`."""

    what: str
    why: str
    cure: str
    log: Path | None


class SitewheelsError(Exception):
    """An error for the user: `what` happened, `why` (often a tool's own lines), and a `hint` on how to fix it."""

    status: int

    def __init__(self, what: str, *, why: str = "", hint: str = "", log: Path | None = None) -> None:
        self.what, self.why, self.hint, self.log = redact(what), redact(why), redact(hint), log
        super().__init__(f"{self.what}\n{self.why}".strip())

    def document(self) -> ErrorDocument:
        return {"what": self.what, "why": self.why, "cure": self.hint, "log": self.log}


class Refused(SitewheelsError):
    """A wheel was refused, or a check failed."""

    status = 1


class BadInput(SitewheelsError):
    """The command line or a user's file is wrong."""

    status = 2


class Unusable(SitewheelsError):
    """A stack or target cannot be used; this says nothing about the wheel."""

    status = 3


class BuildFailed(SitewheelsError):
    """Fetching or compiling failed."""

    status = 4


def missing_offline(what: str) -> BuildFailed:
    hint = "Run `sitewheels fetch` with the same arguments where there is a network, and copy the cache here."
    return BuildFailed(f"offline, and the cache lacks {what}", hint=hint)


def as_error(raised: SitewheelsError | OSError) -> SitewheelsError:
    """Turn an OSError into the SitewheelsError with the right exit status."""
    if isinstance(raised, SitewheelsError):
        return raised
    where = f": {raised.filename}" if raised.filename else ""
    if raised.errno in (errno.ENOSPC, errno.EDQUOT):
        hint = "Free some space (`sitewheels cache --prune`), or set SITEWHEELS_CACHE to a directory with more space."
        return BuildFailed(f"the disk is full or over quota{where}", hint=hint)
    return BadInput(f"{raised.strerror or raised}{where}")


def redact(text: str) -> str:
    """Hide the credentials that URLs, headers and variables carry."""
    text = _ASSIGNED_SECRET.sub(r"\1****", _ISSUED_TOKEN.sub("****", text))
    return _NAMED_SECRET.sub(r"\1****", _URL_SECRET.sub("****", text))


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice of which `word` is probably a misspelling, if there is one."""
    return next(iter(difflib.get_close_matches(word.lower(), sorted(choices), n=1)), None)


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return the hint for an unknown name: the closest choice, or else all of them."""
    known = sorted(choices)
    if close := closest(word, known):
        return f"Did you mean {close!r}?"
    return f"Choose from: {', '.join(known)}." if known else ""
