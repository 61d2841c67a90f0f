"""Which checks a package gets. Scripts are read here and never run here."""

import ast
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from sitewheels import probe
from sitewheels.config.recipe import find_recipe
from sitewheels.config.site import Site
from sitewheels.config.text import read_text
from sitewheels.environments.environment import PROBE_PACKAGE
from sitewheels.errors import BadInput
from sitewheels.files import key_of, sha256_of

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
    scripts: tuple[Path, ...]  # each a file, or a folder of them
    imports: tuple[str, ...]

    def key(self) -> str:
        return key_of(self.imports, [_digest(script) for script in (PROBE / "smoke", *self.scripts)])


@dataclass(frozen=True)
class Staged:
    calls: tuple[Call, ...]
    work: tuple[str, ...]  # the modules that have a `work` function
    path: tuple[Path, ...]


def find_suite(site: Site, name: str) -> Suite:
    """A site's script runs besides ours, so that a recipe of its own never costs it our checks."""
    recipe = find_recipe(site, name)
    if recipe.smoke and not (recipe.smoke.is_dir() or (recipe.smoke.is_file() and recipe.smoke.suffixes == [".py"])):
        cure = "Give the path, from the recipe's folder, of a file NAME.py or of a folder of them."
        raise BadInput(f"{recipe.folder}/recipe.toml: smoke: there is no script {recipe.smoke}", cure=cure)
    folders = [*(folder / name for folder in reversed(site.data_folders("recipes"))), *filter(None, [recipe.folder])]
    scripts = [path for folder in folders for path in (folder / "smoke", folder / "smoke.py") if path.exists()]
    scripts += filter(None, [recipe.smoke])
    return Suite(tuple({(script.name, _digest(script)): script for script in scripts}.values()), recipe.imports)


def stage_suite(suite: Suite, folder: Path, files: Mapping[str, Path]) -> Staged:
    """Copy the scripts to where targets see them. A function that takes an argument is called for each of `files`."""
    calls = _calls(_functions(PROBE / "smoke" / "standard.py"), STANDARD, files)
    work, path = [], [folder]
    for number, script in enumerate(suite.scripts):
        package = folder / f"sitewheels_suite{number}"
        for name, file in _files(script).items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, package / name)
        found: list[Call] = []
        for source in sorted(script.glob("*.py")) if script.is_dir() else [script]:
            module, functions = f"{package.name}.{source.stem}", _functions(source)
            has_work = any(function.name == "work" for function in functions)
            work += [module] * has_work
            found += _calls(functions, module, files)
            if not script.is_dir() and not has_work and not any(map(_is_call, functions)):
                found.append(Call("script", STANDARD, "run_script", (str(package / source.name),)))
        path += [] if script.is_dir() else [package]
        for call in found:
            while call.name in {known.name for known in calls} | {"install", "tags"}:
                call = replace(call, name=f"site-{call.name}")
            calls.append(call)
    return Staged(tuple(calls), tuple(work), tuple(path))


def _files(script: Path) -> dict[Path, Path]:
    """A script takes along the helpers and data beside it, if its folder is a recipe's and not just anywhere."""
    folder = script if script.is_dir() else script.parent
    alone = script.is_file() and folder.parent.name != "recipes"
    files = {file.relative_to(folder): file for file in ([script] if alone else sorted(folder.rglob("*")))}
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
