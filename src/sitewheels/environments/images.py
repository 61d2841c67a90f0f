"""Container images: finding a definition, and building it once for each content."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sitewheels import ui
from sitewheels.config.site import Place
from sitewheels.config.text import read_text
from sitewheels.context import Context
from sitewheels.environments.conda import SUBDIR, conda_prefix, python_specs
from sitewheels.environments.container import find_runtime
from sitewheels.environments.environment import Environment, Local
from sitewheels.environments.process import Transcript
from sitewheels.environments.rootfs import make_root
from sitewheels.environments.variables import Variables
from sitewheels.errors import BadInput, Unusable, missing_offline, nearest
from sitewheels.files import key_of, replacing, sha256_of

LOCAL_SOURCES = ("scratch", "localimage")
# Definitions name their files relative to their own folder.
BUILD = 'cd "$1" && shift && exec "$(command -v apptainer || command -v singularity)" build "$@"'
FALLBACKS = {
    # The user has a subuid entry, as useradd gives everyone, and the system lacks the helpers that use it.
    r"new[ug]idmap": "--ignore-subuid",
    # With no subuid entry Apptainer brings in the host's fakeroot, which an older glibc cannot run.
    r"faked|libfakeroot": "--ignore-fakeroot-command",
}
# The first that matches Apptainer's complaint.
CURES = {
    r"user namespace|subuid|fakeroot|capabilit": "Ask the administrator for user namespaces and an /etc/subuid entry, "
    "or use a definition with no %post, such as glibc217.",
    r"dial tcp|conveyor failed to get": "If no registry can be reached from here, build the image elsewhere and name "
    "its .sif file, or use a definition that needs no registry, such as glibc217.",
    r"no space left|quota": "Set APPTAINER_TMPDIR to a roomier folder.",
}


@dataclass(frozen=True)
class Image:
    """An image that exists already, or a definition and the sandbox in the cache that it becomes."""

    context: Context
    place: Place
    source: Path
    python: str

    @property
    def is_definition(self) -> bool:
        return self.source.suffix == ".def"

    @property
    def path(self) -> Path:
        return self.context.cache.root / "images" / self.name / "root" if self.is_definition else self.source

    @cached_property
    def name(self) -> str:
        """Changes with the content. A finished image can be gigabytes, so its size and time stand for that."""
        if self.is_definition:
            content: object = [self._text, self._packages, self._arguments, list(map(_fingerprint, self._inputs()))]
        else:
            content = [(stat := self.source.stat()).st_size, stat.st_mtime_ns]
        return f"{self.source.stem}-{key_of(content)}"

    def directive(self, key: str) -> str:
        """The value of a `#: key: value` comment; several such lines add up."""
        return " ".join(re.findall(rf"(?m)^#: *{key}: *(.*?)\s*$", self._text))

    def build(self) -> Path:
        if self.is_definition:
            self.context.cache.entry("images", self.name, self._make)
        return self.path

    def save(self, file: Path) -> None:
        """Write it as one SIF file."""
        source = self.build()
        with ui.step(f"write {file}"), replacing(file.absolute()) as partial:
            self._apptainer_build(partial, source)

    @cached_property
    def _text(self) -> str:
        return read_text(self.source) if self.is_definition else ""

    @cached_property
    def _packages(self) -> list[str]:
        specs = [
            spec.strip() for line in re.findall(r"(?m)^#: *conda-forge:(.*)", self._text) for spec in line.split(",")
        ]
        expanded = [python_specs(self.python) if spec == "python {python}" else [spec] for spec in specs if spec]
        return [spec.replace("{subdir}", SUBDIR) for group in expanded for spec in group]

    @cached_property
    def _arguments(self) -> list[str]:
        """`{{ NAME }}` takes its value from SITEWHEELS_NAME, or else from the definition's %arguments."""
        options = []
        for name in dict.fromkeys(re.findall(r"\{\{ *(\w+) *\}\}", self._text)):
            if value := os.environ.get(f"SITEWHEELS_{name}"):
                options.append(f"--build-arg={name}={value}")
            elif not re.search(rf"(?m)^\s*{name}=", self._text):
                cure = f"Set SITEWHEELS_{name}; the definition's comments say what to."
                raise Unusable(f"{self.source} needs a value for {name}", cure=cure)
        return options

    def _inputs(self) -> Iterator[Path]:
        """The files that it copies or starts from."""
        names = re.findall(r"(?im)^from: *(.+?)\s*$", self._text) if self._bootstrap() == {"localimage"} else []
        for section in re.findall(r"(?ms)^%files[ \t]*$(.*?)(?=^%|\Z)", self._text):
            try:
                names += [words[0] for line in section.splitlines() if (words := shlex.split(line, comments=True))]
            except ValueError as error:
                raise BadInput(f"{self.source}: cannot read %files", why=str(error)) from error
        for pattern in (self.source.parent / name for name in names):
            for found in [pattern] if pattern.exists() else sorted(Path("/").glob(str(pattern).lstrip("/"))):
                yield from (file for file in [found, *sorted(found.rglob("*"))] if file.is_file())

    def _bootstrap(self) -> set[str]:
        return {name.lower() for name in re.findall(r"(?im)^bootstrap: *(\S+)", self._text)}

    def _make(self, folder: Path) -> None:
        if self.context.offline and not self._bootstrap() <= set(LOCAL_SOURCES):
            raise missing_offline(f"the image {self.source.stem}")
        prefix = conda_prefix(self.context, f"image-{self.source.stem}", self._packages) if self._packages else None
        with ui.step(f"build the image {self.source.stem}"):
            if prefix:
                make_root(prefix, folder / "conda")
            options = ["--sandbox", "--fix-perms", *self._arguments]
            self._apptainer_build(*options, folder / "root", self.source, conda=folder / "conda")
            shutil.rmtree(folder / "conda", ignore_errors=True)

    def _apptainer_build(self, *arguments: str | Path, conda: Path | None = None) -> None:
        cache, runtime = self.context.cache, find_runtime(self.context, self.place, isolated=False)
        log = cache.new_log(f"image-{self.source.stem}")
        with cache.scratch("image") as temporary:
            # Not /tmp or the home folder, which are small. A site's binds have no mount point in a new image.
            variables = {"APPTAINER_TMPDIR": str(temporary), "APPTAINER_CACHEDIR": str(cache.root / "apptainer")}
            variables = {name: os.environ.get(name, value) for name, value in variables.items()}
            variables |= {"APPTAINER_BIND": "", "APPTAINER_BINDPATH": "", "SITEWHEELS_ROOT": str(conda or "")}
            layers = (Variables(variables), *runtime.layers)
            builder = Environment("Apptainer", cache, (), layers, Local(), setup=runtime.setup)
            options: list[str] = []
            while True:
                words = [BUILD, "sh", str(self.source.parent), "--force", *options, *map(str, arguments)]
                done = builder.run("/bin/sh", "-c", *words, timeout=None, transcript=Transcript(log))
                more = [
                    each for sign, each in FALLBACKS.items() if re.search(sign, done.output) and each not in options
                ]
                if not done.status or not more:
                    break
                options += more
        if done.status:
            cure = next((cure for sign, cure in CURES.items() if re.search(sign, done.tail(3))), "")
            raise Unusable(f"the image {self.source} cannot be built", why=done.tail(), cure=cure, log=log)


def definitions(context: Context) -> dict[str, Path]:
    folders = reversed(context.site.data_folders("containers"))
    return dict(sorted({file.stem: file for folder in folders for file in folder.glob("*.def")}.items()))


def find_image(context: Context, place: Place, python: str) -> Image:
    known, text = definitions(context), place.container.replace("{python}", python)
    source = known.get(text) or context.site.folder / text
    if not source.exists():
        is_path = "/" in text or text.endswith((".sif", ".def"))
        cure = "Name a definition in containers/, or a .def file, .sif file or sandbox." if is_path else ""
        raise Unusable(f"there is no container {text!r}", cure=cure or nearest(text, known))
    return Image(context, place, source, python)


def portable_glibc(context: Context, place: Place, python: str = "") -> str:
    """For an image that leaves the compilers and Python to the portable stack, the glibc to link against."""
    return find_image(context, place, python).directive("portable") if place.container else ""


def _fingerprint(file: Path) -> object:
    stat = file.stat()
    return [file.name, sha256_of(file) if stat.st_size < 100_000_000 else (stat.st_size, stat.st_mtime_ns)]
