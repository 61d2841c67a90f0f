"""Finding the checks that a package gets. Their scripts are parsed here, and run only on targets."""

import ast
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from sitewheels import probe
from sitewheels.config.recipe import find_recipe
from sitewheels.config.site import Site
from sitewheels.environments.command import PROBE_PACKAGE
from sitewheels.util.errors import BadInput
from sitewheels.util.files import key_of, sha256_of
from sitewheels.util.text import read_text

PROBE = Path(probe.__path__[0])
STANDARD = f"{PROBE_PACKAGE}.smoke.standard"
NOT_FOR_SCRIPTS = {"__pycache__", ".git", "locks", "patches", "recipe.toml"}


@dataclass(frozen=True)
class Call:
    """One check or hazard: a function to call in a process of its own."""

    name: str
    module: str
    function: str
    arguments: tuple[str, ...] = ()
    hazard: bool = False
    advice: str = ""


@dataclass(frozen=True)
class Suite:
    """A package's smoke scripts, and the modules that its recipe says to import."""

    scripts: tuple[Path, ...]  # each a file, or a directory of them
    imports: tuple[str, ...]

    def key(self) -> str:
        return key_of(self.imports, [_digest(script) for script in (PROBE / "smoke", *self.scripts)])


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
    directories = [
        *(directory / name for directory in reversed(site.data_directories("recipes"))),
        *filter(None, [recipe.directory]),
    ]
    scripts = [
        path for directory in directories for path in (directory / "smoke", directory / "smoke.py") if path.exists()
    ]
    scripts += filter(None, [recipe.smoke])
    return Suite(tuple({(script.name, _digest(script)): script for script in scripts}.values()), recipe.imports)


def stage_suite(suite: Suite, directory: Path, files: Mapping[str, Path]) -> StagedSuite:
    """Copy the scripts to where targets see them. A function that takes an argument is called for each of `files`."""
    calls = _calls(_functions(PROBE / "smoke" / "standard.py"), STANDARD, files)
    work, path = [], [directory]
    for number, script in enumerate(suite.scripts):
        package = directory / f"sitewheels_suite{number}"
        for name, file in _files(script).items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, package / name)
        found: list[Call] = []
        for source in sorted(script.glob("*.py")) if script.is_dir() else [script]:
            module, functions = f"{package.name}.{source.stem}", _functions(source)
            has_work = any(function.name == "work" for function in functions)
            if has_work:
                work.append(module)
            found += _calls(functions, module, files)
            if not script.is_dir() and not has_work and not any(map(_is_call, functions)):
                found.append(Call("script", STANDARD, "run_script", (str(package / source.name),)))
        if not script.is_dir():
            path.append(package)
        for call in found:
            while call.name in {known.name for known in calls} | {"install", "tags"}:
                call = replace(call, name=f"site-{call.name}")
            calls.append(call)
    return StagedSuite(tuple(calls), tuple(work), tuple(path))


def _files(script: Path) -> dict[Path, Path]:
    """Return the files to copy for a script, by relative name. A script in a recipe brings its neighbours along."""
    directory = script if script.is_dir() else script.parent
    alone = script.is_file() and directory.parent.name != "recipes"
    files = {file.relative_to(directory): file for file in ([script] if alone else sorted(directory.rglob("*")))}
    return {name: file for name, file in files.items() if file.is_file() and NOT_FOR_SCRIPTS.isdisjoint(name.parts)}


def _digest(script: Path) -> str:
    return key_of([(name, sha256_of(file)) for name, file in _files(script).items()])


def _functions(source: Path) -> list[ast.FunctionDef]:
    try:
        return [node for node in ast.parse(read_text(source)).body if isinstance(node, ast.FunctionDef)]
    except SyntaxError as error:
        raise BadInput(f"{source}, line {error.lineno}, is not valid Python", why=error.msg) from error


def _is_call(function: ast.FunctionDef) -> bool:
    return function.name.startswith(("check_", "hazard_"))


def _calls(functions: list[ast.FunctionDef], module: str, files: Mapping[str, Path]) -> list[Call]:
    calls = []
    for function in filter(_is_call, functions):
        kind, name = function.name.replace("_", "-").split("-", 1)
        advice = " ".join((ast.get_docstring(function) or "").split()) if kind == "hazard" else ""
        cases: dict[str, tuple[str, ...]] = {name: ()}
        if len(function.args.args) > len(function.args.defaults):
            cases = {f"{name}:{label}": (str(file),) for label, file in files.items()}
        calls += [Call(label, module, function.name, given, kind == "hazard", advice) for label, given in cases.items()]
    return calls
