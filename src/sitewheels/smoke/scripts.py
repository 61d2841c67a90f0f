"""Reading a site's smoke scripts without running them. Each check in them is either run or refused."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sitewheels.util.errors import BadInput
from sitewheels.util.text import read_text

Function = ast.FunctionDef | ast.AsyncFunctionDef
CHECK_PREFIXES = ("check_", "test_", "hazard_")
# The shipped checks of a site's tokenizer files. Unlike a site's own check, they are not missed where it has none.
FOR_ANY_FILES = (("site_files.py", "check_file"), ("with_others.py", "check_transformers_load"))
TOP_LEVEL = "Define it once, with `def` at the top level of a script, or rename it if it is a helper."


@dataclass(frozen=True)
class Script:
    """One parsed file of a suite."""

    path: Path
    text: str
    tree: ast.Module

    @classmethod
    def read(cls, path: Path) -> "Script":
        text = read_text(path)
        try:
            return cls(path, text, ast.parse(text))
        except SyntaxError as error:
            raise BadInput(f"{path}, line {error.lineno}, is not valid Python", why=error.msg) from error

    @cached_property
    def checks(self) -> list[Function]:
        """The top-level functions that are named as checks or hazards."""
        return [each for each in self._functions if each.name.startswith(CHECK_PREFIXES)]

    @property
    def has_work(self) -> bool:
        return any(function.name == "work" for function in self._functions)

    @property
    def is_plain(self) -> bool:
        """Whether it does its checking when it is run as a program."""
        guarded = any(isinstance(node, ast.If) and "__main__" in ast.dump(node.test) for node in self.tree.body)
        only_tests = all(function.name.startswith("test_") for function in self.checks)
        return not self.has_work and (not self.checks or (only_tests and guarded))

    @cached_property
    def used_names(self) -> set[str]:
        nodes = list(ast.walk(self.tree))
        loaded = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        return loaded | {node.attr for node in nodes if isinstance(node, ast.Attribute)}

    @cached_property
    def imported_names(self) -> set[str]:
        dotted = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                dotted += [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
        return {part for name in dotted for part in name.split(".")}

    @property
    def _functions(self) -> list[Function]:
        return [node for node in self.tree.body if isinstance(node, Function)]


def required_arguments(function: Function) -> int:
    arguments = function.args
    return len(arguments.posonlyargs) + len(arguments.args) - len(arguments.defaults)


def takes_a_file(function: Function) -> bool:
    """Return whether it is called once for each tokenizer file."""
    return required_arguments(function) == 1 and not function.name.startswith("test_")


def refuse_unrun_checks(scripts: Sequence[Script], others: Iterable[Path], *, has_files: bool) -> None:
    """Raise BadInput for anything that looks like a check and would not be run.

    `others` are the files nearby that look like scripts and are not among `scripts`.
    """
    used = set().union(*(script.used_names for script in scripts))
    for script in scripts:
        for line, name, why, hint in _unrun(script, scripts, has_files):
            if name not in used:
                raise BadInput(f"{script.path}, line {line}: {name} would not be run", why=why, hint=hint)
    for path in others:
        if not any(re.search(rf"\b{re.escape(path.stem)}\b(?<!smoke)|{re.escape(path.name)}", s.text) for s in scripts):
            hint = "Checks are Python files: recipes/NAME/smoke.py, or any number directly in recipes/NAME/smoke/."
            raise BadInput(f"{path} would not be run", hint=hint)


def _unrun(script: Script, scripts: Sequence[Script], has_files: bool) -> Iterator[tuple[int, str, str, str]]:
    """Yield the line, name, reason and hint for each check of a script that sitewheels cannot call."""
    last = {function.name: function for function in script.checks}
    for function in script.checks:
        where = function.lineno, function.name
        if last[function.name] is not function:
            yield *where, "A later function has the same name.", TOP_LEVEL
        elif (required_arguments(function) or None in function.args.kw_defaults) and not (
            takes_a_file(function) and (has_files or (script.path.name, function.name) in FOR_ANY_FILES)
        ):
            why = "It takes an argument. Only a tokenizer file can be passed, from site.toml or --tokenizer."
            yield *where, why, "Remove the argument, or give it a default."
    has_own_runner = script.is_plain and "main" in script.used_names  # such as unittest.main()
    elsewhere = {function.name for each in scripts for function in each.checks}
    for node in ast.walk(script.tree):
        if isinstance(node, Function) and node not in script.checks and not has_own_runner:
            names, why = [node.name], "It is inside a class, a function or a block."
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda | ast.Call | ast.Name):
            names, why = [each.id for each in node.targets if isinstance(each, ast.Name)], "It is a variable."
            names = names if node in script.tree.body else []
        elif isinstance(node, ast.ImportFrom) and script.path.with_name(f"{node.module}.py").exists():
            names, why = [each.name for each in node.names if each.name not in elsewhere], "It is only imported."
        else:
            continue
        yield from ((node.lineno, name, why, TOP_LEVEL) for name in names if name.startswith(CHECK_PREFIXES))
