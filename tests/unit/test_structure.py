"""Rules of the architecture that import-linter cannot express."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

SOURCE = ROOT / "src" / "sitewheels"


def code_outside(*packages):
    """Yield each source file's name and parsed code."""
    for file in SOURCE.rglob("*.py"):
        if not str(file.relative_to(SOURCE)).startswith(packages):
            yield str(file.relative_to(SOURCE)), ast.parse(file.read_text())


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        # config/ holds the keys of site.toml, and probe/ reads a job's environment variables on the node.
        (r"(?i)(?<!lib)slurm|sbatch|squeue", ("environments/", "config/", "probe/")),
        (r"cpython_tags|compatible_tags|sys_tags|(suffix|endswith)\('t'\)|with\('(many)?linux|\.99'", ("platform/",)),
        (r"(?<![.\w])print\(", ("cli.py", "probe/", "environments/conda/install.py")),
    ],
    ids=["schedulers", "tags and versions", "printing"],
)
def test_a_subject_stays_in_its_package(pattern, allowed):
    assert [name for name, code in code_outside(*allowed) if re.search(pattern, ast.unparse(code))] == []


def test_the_declared_dependencies_are_those_that_are_used():
    imported = set()
    for _, code in code_outside():
        for node in ast.walk(code):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    distributions = packages_distributions()
    used = {canonicalize_name(distributions[name][0]) for name in imported - sys.stdlib_module_names - {"sitewheels"}}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    run_or_imported_by_name = {"argcomplete", "auditwheel", "patchelf", "pip"}
    assert used | run_or_imported_by_name == {Requirement(each).name for each in declared}
