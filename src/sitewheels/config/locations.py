"""The URLs of sources and wheels, as pip spells them."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from sitewheels.util.errors import BadInput

DOWNLOAD_SCHEMES = ("https", "http", "file")
GIT_SCHEMES = ("git+https", "git+http", "git+ssh", "git+git", "git+file", "git")
HASHES = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")
ESCAPING = "In a user name or password, write / as %2F, # as %23, ? as %3F and [ as %5B, as pip also requires."


class BareURL(Requirement):
    """A URL that was given with no name. Its `name` is only a guess from the URL."""


@dataclass(frozen=True)
class Location:
    """A git repository, a source archive or a wheel. As text it has no credentials."""

    url: str = field(repr=False)  # for git or HTTP: with credentials, and with no `git+`, ref or fragment
    is_git: bool = False
    ref: str = ""
    subdirectory: str = ""
    hashes: tuple[tuple[str, str], ...] = ()  # each an algorithm and a digest
    egg: str = ""

    @classmethod
    def parse(cls, text: str) -> "Location":
        try:
            parts = urlsplit(text)
            _ = parts.port  # raises unless it is a number
        except ValueError:
            hint = f"{ESCAPING}\nWrite an SSH address like git+ssh://git@example.org/group/project.git."
            raise BadInput("a URL is not valid", hint=hint) from None
        if parts.scheme not in (*DOWNLOAD_SCHEMES, *GIT_SCHEMES):
            hint = "Use a git+https, git+ssh, https or file URL, or check it out and give its path."
            raise BadInput(f"cannot fetch from a {parts.scheme or 'relative'} URL", hint=hint)
        is_file = parts.scheme.endswith("file")
        if "@" in parts.fragment or not (parts.path if is_file else parts.hostname):
            raise BadInput("a URL is not valid", hint=ESCAPING)
        options = {
            name: unquote(value) for name, _, value in (each.partition("=") for each in parts.fragment.split("&"))
        }
        subdirectory = PurePosixPath(options.get("subdirectory", ""))
        if subdirectory.is_absolute() or ".." in subdirectory.parts:
            raise BadInput(f"the subdirectory {subdirectory} is outside the source")
        is_git, path, ref = parts.scheme in GIT_SCHEMES, parts.path, ""
        if is_git and "@" in path:
            path, _, ref = path.rpartition("@")
            if not re.fullmatch(r"[^-\s*?\[:^~\\][^\s*?\[:^~\\]*", ref := unquote(ref)):
                raise BadInput(f"{ref!r} cannot name a tag, branch or commit")
        if "\0" in unquote(text):
            raise BadInput("a URL cannot hold a zero byte")
        url = f"{parts.scheme.removeprefix('git+')}://{parts.netloc}{path}{'?' if parts.query else ''}{parts.query}"
        if not is_git and not is_file and path.endswith(".git"):
            raise BadInput(f"{shown_url(url)} is a git repository", hint="Write git+ before its URL.")
        hashes = tuple((name, options[name].lower()) for name in HASHES if name in options)
        return cls(url, is_git, ref, "/".join(subdirectory.parts), hashes, options.get("egg", ""))

    def __str__(self) -> str:
        text = f"git+{self.public_url}" if self.is_git else self.public_url
        if self.ref:
            text += f"@{self.ref}"
        return f"{text}#subdirectory={self.subdirectory}" if self.subdirectory else text

    @property
    def anonymous_url(self) -> str:
        """The URL without a user name and password. Its query may be a signature, so only hash it."""
        return re.sub(r"(?<=://)[^/]*@", "", self.url, count=1)

    @property
    def public_url(self) -> str:
        return self.anonymous_url.partition("?")[0]

    @property
    def filename(self) -> str:
        name = PurePosixPath(unquote(urlsplit(self.url).path)).name
        return "download" if name in ("", "..") else name

    @property
    def is_wheel(self) -> bool:
        return not self.is_git and self.filename.endswith(".whl")

    @property
    def path(self) -> Path | None:
        """The file or directory that a `file:` URL names."""
        return Path(unquote(urlsplit(self.url).path)) if self.url.startswith("file:") else None


def describe_request(request: Requirement | Path) -> str:
    """Return a requirement or path as text with no credentials."""
    if isinstance(request, Path) or not request.url:
        return str(request)
    try:
        location = str(Location.parse(request.url))
    except BadInput:
        location = shown_url(request.url)
    return location if isinstance(request, BareURL) else f"{request.name} @ {location}"


def shown_url(url: str) -> str:
    """Return a URL, even a malformed one, without its credentials, query and fragment. A query may be a signature."""
    return re.split(r"[?#]", re.sub(r"(?<=://).*@", "", url))[0]
