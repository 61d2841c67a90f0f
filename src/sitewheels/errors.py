"""The few ways in which a command ends badly, each with its exit status."""

import difflib
import errno
import re
from collections.abc import Iterable
from pathlib import Path

INTERRUPTED = 130

_URL_SECRET = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=/t/)[\w-]{12,}(?=/)")
_NAMED_SECRET = re.compile(r"(?i)([?&][\w-]*(?:token|key|sig|signature|secret|password)=|authorization: )[^&\r\n'\"]+")
_ASSIGNED_SECRET = re.compile(
    r"""((?:_TOKEN|_KEY|SECRET|PASSWORD|\bpassword)["']? ?[=:] ?["']?|--(?:token|password)[= ]|\bBearer )[^\s'"]{4,}"""
)
_ISSUED_TOKEN = re.compile(r"\b(?:(?:hf|gh[opsu])_[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|pypi-Ag)[\w-]{20,})")


class SitewheelsError(Exception):
    """Says what happened, why (often a tool's own lines) and what to do."""

    status: int

    def __init__(self, what: str, *, why: str = "", cure: str = "", log: Path | None = None) -> None:
        self.what, self.why, self.cure, self.log = redact(what), redact(why), redact(cure), log
        super().__init__(f"{self.what}\n{self.why}".strip())

    def document(self) -> dict[str, object]:
        return {"what": self.what, "why": self.why, "cure": self.cure, "log": self.log}


class Refused(SitewheelsError):
    """The verdict is no."""

    status = 1


class BadInput(SitewheelsError):
    status = 2


class Unusable(SitewheelsError):
    """A stack or target cannot be used; this says nothing about the wheel."""

    status = 3


class BuildFailed(SitewheelsError):
    """Fetching or compiling failed."""

    status = 4


def missing_offline(what: str) -> BuildFailed:
    cure = "Run `sitewheels fetch` with the same arguments where there is a network, and copy the cache here."
    return BuildFailed(f"offline, and the cache lacks {what}", cure=cure)


def as_error(raised: SitewheelsError | OSError) -> SitewheelsError:
    if isinstance(raised, SitewheelsError):
        return raised
    where = f": {raised.filename}" if raised.filename else ""
    if raised.errno in (errno.ENOSPC, errno.EDQUOT):
        cure = "Free some space (`sitewheels cache --prune`), or set SITEWHEELS_CACHE to a roomier folder."
        return BuildFailed(f"the disk is full or over quota{where}", cure=cure)
    return BadInput(f"{raised.strerror or raised}{where}")


def redact(text: str) -> str:
    """Hide the credentials that URLs, headers and variables carry."""
    text = _ASSIGNED_SECRET.sub(r"\1****", _ISSUED_TOKEN.sub("****", text))
    return _NAMED_SECRET.sub(r"\1****", _URL_SECRET.sub("****", text))


def nearest(word: str, choices: Iterable[str]) -> str:
    """The cure for a misspelt name."""
    known = sorted(choices)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else ""
