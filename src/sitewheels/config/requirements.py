"""One requirement, URL or path, as people write it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from sitewheels.config.locations import BareURL, Location, shown_url
from sitewheels.config.values import expand_path
from sitewheels.util import ui
from sitewheels.util.errors import BadInput
from sitewheels.util.text import plain
from sitewheels.wheel.name import parse_name

ARCHIVES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")
FILES = (*ARCHIVES, ".whl")
NAME = r"[A-Za-z0-9][\w.-]*(?:\s*\[[^\]]*\])?"
# conda's `=` (with or without a build string), `pip list`'s columns, npm's `@`, a module's `/`, a file name's `-`.
LOOSE_PIN = re.compile(rf"({NAME}?)(?:\s*=\s*|\s+|\s*@\s*|/|-(?=\d+\.\d))v?(\d[\w.*+!]*)(?:=\w+)?")
# As in pip, a semicolon belongs to the URL unless there is a space next to it.
URL_LINE = re.compile(
    rf"(?:(?P<name>{NAME})\s*@\s*)?(?P<url>(?:[A-Za-z][\w+]*://|file:)(?:[^\s;]|;(?=\S))*)(?:\s*;\s*(?P<marker>.*))?"
)


def parse_request(text: str, directory: Path | None = None) -> Requirement | Path:
    """Parse a requirement, a URL, or the path of an existing sdist, wheel or source directory relative to `directory`.

    A local wheel, and a path with extras or a subdirectory, becomes a requirement with a `file:` URL.
    """
    directory = directory or Path.cwd()
    text = text.strip()
    if text and os.path.exists(directory / text) and ("/" in text or text.startswith(".") or text.endswith(FILES)):
        return _source(Path(os.path.abspath(directory / text)))
    text = re.sub(r"""^(["'])(.*)\1$""", r"\2", plain(text).strip())
    if found := URL_LINE.fullmatch(text):
        return _from_url(found["name"] or "", found["url"], found["marker"] or "", directory)
    wanted, semicolon, marker = (part.strip() for part in text.partition(";"))
    location = re.sub(rf"^{NAME}\s*@\s*(?=[\w+]+:|[./~$])", "", wanted)
    pin = LOOSE_PIN.fullmatch(wanted)
    if re.match(r"(git\+)?[\w.-]+@[\w.-]+:", location) or "://" in location:
        hint = "Write it like NAME @ git+ssh://git@example.org/group/project.git@TAG, with no spaces in the URL."
        raise BadInput("a URL is not valid", hint=hint)
    if pin and not wanted.endswith(FILES):
        wanted = f"{pin[1]}=={pin[2]}"
    elif "/" in location or location.startswith((".", "~", "$")) or location.endswith((*FILES, ".txt")):
        return parse_path(location, marker, directory)
    wanted = wanted.replace("≥", ">=").replace("≤", "<=").replace("=>", ">=").replace("=<", "<=")
    try:
        requirement = Requirement(f"{wanted}; {marker}" if semicolon and marker else wanted)
    except (ValueError, RecursionError) as error:
        hint = "Write it like tokenizers==0.10.3, or give the path or URL of a source or wheel."
        raise BadInput(f"{text!r} is not a requirement", why=str(error), hint=hint) from error
    if requirement.url:
        raise BadInput(f"{text!r} is not a requirement", hint=f"Write it like {requirement.name}==1.0.")
    if any(os.path.isfile(directory / text / name) for name in ("pyproject.toml", "setup.py")):
        ui.note(f"{text} means the published package; write ./{text} for the directory of that name")
    return _public(requirement)


def allow_prereleases(requests: Iterable[Requirement | Path]) -> None:
    for request in requests:
        if isinstance(request, Requirement):
            request.specifier.prereleases = True


def local_path(location: str, directory: Path) -> Path:
    if "\0" in unquote(location):
        raise BadInput("a path cannot hold a zero byte")
    if location.startswith("file:"):
        path = re.sub(r"^file:(//[^/]*)?|[?#].*", "", location)
        return Path(os.path.abspath(directory / unquote(path)))
    if "://" in location:
        raise BadInput(f"{shown_url(location)} is a URL", hint="Download it, and give its path.")
    return expand_path(location, directory)


def parse_path(location: str, marker: str, directory: Path) -> Requirement | Path:
    name, extras = location, ""
    if found := re.fullmatch(r"(.+)(\[[\w, .-]*\])", location):
        name, extras = found.groups()
    path = local_path(name, directory)
    source = _source(path)
    return _direct("", path.as_uri(), extras, marker) if extras or marker else source


def _from_url(name: str, url: str, marker: str, directory: Path) -> Requirement | Path:
    if url.startswith("file:"):
        path, fragment = local_path(url, directory), url.partition("#")[2]
        source = _source(path)
        if isinstance(source, Path) and not (fragment or marker or "[" in name):
            return source
        url = f"{path.as_uri()}#{fragment}" if fragment else path.as_uri()
    return _direct(name, url, "", marker)


def _direct(name: str, url: str, extras: str, marker: str) -> Requirement:
    """Return a requirement with a URL. With no `name`, it is taken from `#egg=` or a wheel's name, or else guessed."""
    location = Location.parse(url)
    if location.is_wheel:
        project = parse_name(location.filename).project
        name = name or project
    # The `pip freeze` of old wrote a version into the egg.
    egg = re.match(r"[A-Za-z0-9][\w.-]*?(\[[^\]]*\])?(?=-\d+\.\d|==|$)", location.egg)
    name = name or (egg[0] if egg else "")
    guess = re.match(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z][A-Za-z0-9]*)*", location.filename)
    text = f"{name or (guess[0] if guess else 'source')}{extras} @ {url}" + (f" ; {marker}" if marker else "")
    try:
        requirement = Requirement(text) if name else BareURL(text)
    except (ValueError, RecursionError) as error:  # its message would quote the URL
        raise BadInput(f"the name or marker of {location} is not valid") from error
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def _source(path: Path) -> Requirement | Path:
    if not os.path.exists(path):
        hint = "A conda environment's `pip freeze` writes such paths; `pip list --format=freeze` gives versions."
        raise BadInput(f"there is no {path}", hint=hint if path.name == "work" else "")
    if path.is_file() and not path.name.endswith(FILES):
        raise BadInput(
            f"{path} is not an sdist, a wheel or a source directory", hint="A requirements file goes after -r."
        )
    return _direct("", path.as_uri(), "", "") if path.is_file() and path.suffix == ".whl" else path


def _public(requirement: Requirement) -> Requirement:
    """Normalise a requirement's name and remove a local version label, as in `0.10.3+site`, which no index has."""
    public = SpecifierSet(re.sub(r"(==[^,+=]+)\+[\w.-]+", r"\1", str(requirement.specifier)))
    if public != requirement.specifier:
        ui.note(f"reading {requirement.name}{requirement.specifier} as {public}: the label is the site's to add")
    requirement.name, requirement.specifier = canonicalize_name(requirement.name), public
    return requirement
