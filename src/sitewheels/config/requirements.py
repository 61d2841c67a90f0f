"""Requirements as people write them: on the command line, and in pip's requirements files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from sitewheels.config.locations import BareURL, Location, describe_request, shown_url
from sitewheels.config.values import expand_path
from sitewheels.util import ui
from sitewheels.util.errors import BadInput, nearest
from sitewheels.util.text import plain, read_text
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
PIP_LIST_HEADER = re.compile(r"Package\s+Version|-{3,}\s+-{3,}")

FOLLOWED = {"-r": "-r", "--requirement": "-r", "-c": "-c", "--constraint": "-c", "-e": "-e", "--editable": "-e"}
NOT_HONOURED = {
    "the index is the one that pip's own settings name (PIP_INDEX_URL, pip.conf)": (
        "-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index", "--trusted-host",
    ),
    "a download is checked against the index's own hash": ("--hash", "--require-hashes"),
    "pin a pre-release, or write --pre, to get one": ("--all-releases", "--only-final"),
    "the recipe decides how a package is built": (
        "--no-binary", "--only-binary", "--prefer-binary", "--use-feature", "-C", "--config-settings",
        "--global-option", "--install-option",
    ),
}  # fmt: skip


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
        return _from_path(location, marker, directory)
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


def read_requirements(file: Path) -> list[Requirement | Path]:
    """Read a requirements file and those it includes, and apply their constraints. Markers are not evaluated."""
    reader = _RequirementsReader()
    reader.read(Path(os.path.expanduser(file)), (), constraints=False)
    named = [each for each in reader.wanted if isinstance(each, Requirement)]
    for where, constraint in reader.constraints:
        matching = [each for each in named if each.name == constraint.name]
        if not matching:
            reader.warn_once(where, "a constraint holds only for the packages that the requirements name")
        for each in matching:
            if constraint.marker and constraint.marker != each.marker:
                hint = f"Move `{constraint}` into the requirements."
                raise BadInput(f"{where}: a constraint cannot have a marker of its own", hint=hint)
            if constraint.url and each.url not in (None, constraint.url):
                raise BadInput(f"{where}: the requirements have another URL for {each.name}")
            each.url = each.url or constraint.url
            each.specifier = SpecifierSet() if each.url else each.specifier & constraint.specifier
    if reader.prereleases:
        allow_prereleases(named)
    if not reader.wanted:
        raise BadInput(f"{file} names no package", hint="Write one requirement a line, like tokenizers==0.10.3.")
    return list(dict.fromkeys(reader.wanted))


def allow_prereleases(requests: Iterable[Requirement | Path]) -> None:
    for request in requests:
        if isinstance(request, Requirement):
            request.specifier.prereleases = True


@dataclass
class _RequirementsReader:
    wanted: list[Requirement | Path] = field(default_factory=list)
    constraints: list[tuple[str, Requirement]] = field(default_factory=list)
    warned: set[str] = field(default_factory=set)
    prereleases: bool = False

    def read(self, file: Path, parents: tuple[Path, ...], *, constraints: bool) -> None:
        if os.path.realpath(file) in map(str, parents):
            raise BadInput(f"{file} includes itself")
        for number, line in _logical_lines(read_text(file)):
            where = f"{file}:{number}"
            try:
                text, *options = re.split(r"(?:^|\s+)(?=--[a-z]|-[rceifC])", line)
                asked = [parse_request(text, file.parent)] if text else []
                for flag, value in map(_option, options):
                    if FOLLOWED.get(flag) == "-e":
                        is_url = URL_LINE.fullmatch(value)
                        asked.append(
                            parse_request(value, file.parent) if is_url else _from_path(value, "", file.parent)
                        )
                        shown = describe_request(asked[-1]) if is_url else value
                        ui.warn(f"{where}: {shown} is built as an ordinary wheel, not an editable one")
                    elif flag == "--pre":
                        self.prereleases = True
                    elif flag in FOLLOWED:
                        inner = constraints or FOLLOWED[flag] == "-c"
                        self.read(
                            _local(value, file.parent), (*parents, Path(os.path.realpath(file))), constraints=inner
                        )
                    else:
                        self.warn_once(where, f"{flag} is not used: {_why_unused(flag)}")
                if constraints and any(isinstance(each, Path) for each in asked):
                    raise BadInput("a constraint cannot be a path")
            except BadInput as error:
                raise BadInput(f"{where}: {error.what}", why=error.why, hint=error.hint) from error
            if constraints:
                self.constraints += [(where, each) for each in asked if isinstance(each, Requirement)]
            else:
                self.wanted += asked

    def warn_once(self, where: str, message: str) -> None:
        if message not in self.warned:
            self.warned.add(message)
            ui.warn(f"{where}: {message}")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, without comments, and with continuation lines joined."""
    pending, first = "", 1
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", plain(line)).rstrip()
        pending += line.removesuffix("\\")
        if not line.endswith("\\"):
            if pending.strip() and not PIP_LIST_HEADER.fullmatch(pending.strip()):
                yield first, re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), pending.strip())
            pending, first = "", number + 1


def _option(text: str) -> tuple[str, str]:
    flag = text[:2] if text[1] != "-" else re.split(r"[=\s]", text)[0]
    value = text.removeprefix(flag).removeprefix("=").strip().strip("\"'")
    if flag in FOLLOWED and not value:
        raise BadInput(f"{flag} needs a path")
    return flag, value


def _why_unused(flag: str) -> str:
    reasons = {each: reason for reason, flags in NOT_HONOURED.items() for each in flags}
    if flag not in reasons:
        raise BadInput(f"unknown option {flag}", hint=nearest(flag, [*FOLLOWED, *reasons, "--pre"]))
    return reasons[flag]


def _local(location: str, directory: Path) -> Path:
    if "\0" in unquote(location):
        raise BadInput("a path cannot hold a zero byte")
    if location.startswith("file:"):
        path = re.sub(r"^file:(//[^/]*)?|[?#].*", "", location)
        return Path(os.path.abspath(directory / unquote(path)))
    if "://" in location:
        raise BadInput(f"{shown_url(location)} is a URL", hint="Download it, and give its path.")
    return expand_path(location, directory)


def _from_path(location: str, marker: str, directory: Path) -> Requirement | Path:
    name, extras = location, ""
    if found := re.fullmatch(r"(.+)(\[[\w, .-]*\])", location):
        name, extras = found.groups()
    path = _local(name, directory)
    source = _source(path)
    return _direct("", path.as_uri(), extras, marker) if extras or marker else source


def _from_url(name: str, url: str, marker: str, directory: Path) -> Requirement | Path:
    if url.startswith("file:"):
        path, fragment = _local(url, directory), url.partition("#")[2]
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
    public = SpecifierSet(re.sub(r"(==[^,+]+)\+[\w.-]+", r"\1", str(requirement.specifier)))
    if public != requirement.specifier:
        ui.note(f"reading {requirement.name}{requirement.specifier} as {public}: the label is the site's to add")
    requirement.name, requirement.specifier = canonicalize_name(requirement.name), public
    return requirement
