"""Finding the checks that a package gets. Their scripts are parsed here, and run only on targets."""

import shutil
from ast import get_docstring
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from sitewheels import probe
from sitewheels.config.recipe import find_recipe, recipe_directories
from sitewheels.config.site import Site
from sitewheels.environments.command import PROBE_PACKAGE
from sitewheels.smoke.scripts import Script, refuse_unrun_checks, required_arguments, takes_a_file
from sitewheels.util.errors import BadInput
from sitewheels.util.files import code_key, key_of, sha256_of

STANDARD = f"{PROBE_PACKAGE}.smoke.standard"
NOT_FOR_SCRIPTS = {"__pycache__", ".git", "locks", "patches", "recipe.toml"}
SCRIPT_SUFFIXES = (".py", ".sh", ".bash")
OWN_CHECKS = ("install", "tags", "binaries")  # made on this machine, not by a call on the target


@dataclass(frozen=True)
class Call:
    """One check or hazard: a function to call in a process of its own."""

    name: str
    module: str
    function: str
    arguments: tuple[str, ...] = ()
    hazard: bool = False
    advice: str = ""
    skip_reason: str = ""  # why it is not to be run


@dataclass(frozen=True)
class Suite:
    """A package's smoke scripts, and the modules that its recipe says to import."""

    scripts: tuple[Path, ...]  # each a file, or a directory of them
    imports: tuple[str, ...]
    directories: tuple[Path, ...] = ()  # the package's recipe directories
    files: tuple[Path, ...] = ()  # the recipe's, for the checks that take a file

    @cached_property
    def parsed(self) -> dict[Path, list[Script]]:
        return {
            script: list(map(Script.read, _visible(script, "*.py") if script.is_dir() else [script]))
            for script in self.scripts
        }

    @property
    def uses_files(self) -> bool:
        """Whether a check is called for each file."""
        return any(takes_a_file(each) for group in self.parsed.values() for one in group for each in one.checks)

    def key(self) -> str:
        return key_of(
            self.imports, code_key("probe/smoke"), list(map(_digest, self.scripts)), *map(sha256_of, self.files)
        )

    def refuse_unrun_checks(self, *, has_files: bool) -> None:
        """Raise BadInput if a check would be left out."""
        scripts = [each for group in self.parsed.values() for each in group]
        nearby = [path for each in self.directories for path in _visible(each, "smoke*")]
        nearby += [path for script in self.scripts if script.is_dir() for path in _visible(script, "**/*")]
        run = {sha256_of(each.path) for each in scripts}
        others = [path for path in nearby if path.suffix in SCRIPT_SUFFIXES and sha256_of(path) not in run]
        refuse_unrun_checks(scripts, others, has_files=has_files)


@dataclass(frozen=True)
class StagedSuite:
    calls: tuple[Call, ...]
    work: tuple[str, ...]  # the modules that have a `work` function
    path: tuple[Path, ...]


def find_suite(site: Site, name: str) -> Suite:
    """Return a package's suite. A site's scripts run in addition to the shipped ones, and never replace them."""
    recipe = find_recipe(site, name)
    if recipe.smoke and not (recipe.smoke.is_dir() or (recipe.smoke.is_file() and recipe.smoke.suffixes == [".py"])):
        hint = "Give the path, from the recipe's directory, of a file NAME.py or of a directory of them."
        raise BadInput(f"{recipe.directory}/recipe.toml: smoke: there is no script {recipe.smoke}", hint=hint)
    for file in recipe.smoke_files:
        if not file.is_file():
            raise BadInput(f"{recipe.directory}/recipe.toml: smoke_files: there is no file {file}")
    directories = recipe_directories(site, name)[::-1]
    scripts = [
        path for directory in directories for path in (directory / "smoke", directory / "smoke.py") if path.exists()
    ]
    scripts += filter(None, [recipe.smoke])
    distinct: dict[tuple[str, str], Path] = {}
    for script in scripts:
        distinct.setdefault((script.name, _digest(script)), script)
    return Suite(tuple(distinct.values()), recipe.imports, tuple(directories), recipe.smoke_files)


def stage_suite(suite: Suite, directory: Path, files: Mapping[str, Path]) -> StagedSuite:
    """Copy the scripts to where targets see them. A function that takes an argument is called for each of `files`."""
    calls = list(_calls(_standard_script(), STANDARD, files))
    work, path = [], [directory]
    for number, (source, scripts) in enumerate(suite.parsed.items()):
        package = directory / f"sitewheels_suite{number}"
        for name, file in _files(source).items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, package / name)
        found: list[Call] = []
        for script in scripts:
            module = f"{package.name}.{script.path.stem}"
            if script.has_work:
                work.append(module)
            found += _calls(script, module, files)
            if script.is_plain and not _is_helper(script, scripts):
                label = f"script:{script.path.stem}" if source.is_dir() else "script"
                found.append(Call(label, STANDARD, "run_script", (str(package / script.path.name),)))
        if not source.is_dir():
            path.append(package)
        for call in found:
            while call.name in {*OWN_CHECKS, *(known.name for known in calls)}:
                call = replace(call, name=f"site-{call.name}")
            calls.append(call)
    return StagedSuite(tuple(calls), tuple(work), tuple(path))


@cache
def _standard_script() -> Script:
    return Script.read(Path(probe.__path__[0], "smoke", "standard.py"))


def _is_helper(script: Script, scripts: Sequence[Script]) -> bool:
    """Return whether a script's top level is run anyway, as part of another."""
    stem = script.path.stem
    if stem == "__init__":
        return len(scripts) > 1
    return any(stem in other.imported_names for other in scripts if other is not script)


def _visible(directory: Path, pattern: str) -> list[Path]:
    """List files, without those that editors and macOS hide beside them."""
    found = sorted(path for path in directory.glob(pattern) if path.is_file())
    return [path for path in found if not any(part.startswith(".") for part in path.relative_to(directory).parts)]


def _files(script: Path) -> dict[Path, Path]:
    """Return the files to copy for a script, by relative name. A script in a recipe brings its neighbours along."""
    directory = script if script.is_dir() else script.parent
    alone = script.is_file() and directory.parent.name != "recipes"
    files = {file.relative_to(directory): file for file in ([script] if alone else sorted(directory.rglob("*")))}
    return {name: file for name, file in files.items() if file.is_file() and NOT_FOR_SCRIPTS.isdisjoint(name.parts)}


def _digest(script: Path) -> str:
    return key_of([(name, sha256_of(file)) for name, file in _files(script).items()])


def _calls(script: Script, module: str, files: Mapping[str, Path]) -> Iterator[Call]:
    for function in script.checks:
        kind, name = function.name.replace("_", "-").split("-", 1)
        advice = " ".join((get_docstring(function) or "").split()) if kind == "hazard" else ""
        cases: dict[str, tuple[str, ...]] = {} if required_arguments(function) else {name: ()}
        if takes_a_file(function):
            cases = {f"{name}:{label}": (str(file),) for label, file in files.items()}
        for label, arguments in cases.items():
            yield Call(label, module, function.name, arguments, kind == "hazard", advice)
