import json
import os
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from support import ROOT

from sitewheels.config.site import load_site
from sitewheels.util.errors import BadInput


def validator(name):
    schema = json.loads((files("sitewheels") / "schemas" / f"{name}.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_reference_and_the_schemas_are_current():
    done = subprocess.run([sys.executable, ROOT / "tools" / "reference.py", "--check"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "pattern"), [("recipe", "recipes/*/recipe.toml"), ("site", "docs/examples/**/*.toml")]
)
def test_our_own_files_fit_the_schemas(name, pattern):
    found = list(ROOT.glob(pattern))
    assert found
    for file in found:
        validator(name).validate(tomllib.loads(file.read_text()))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('[site]\npython = 3.8\n[stacks.a]\nmodules = "gcc rust"\nslurm = { cpus = 8 }', True),
        ('[site]\nlable = "x"', False),
        ('[stacks.a]\nrpath = "sight"', False),
        ("[targets.a]\nslurm = { cpus = [8] }", False),
    ],
)
def test_the_site_schema_judges_as_the_loader_does(text, valid):
    Path("site.toml").write_text(text)
    with nullcontext() if valid else pytest.raises(BadInput):
        load_site(Path("site.toml"))
    assert validator("site").is_valid(tomllib.loads(text)) == valid


@pytest.mark.parametrize(
    ("line", "offered"),
    [("sitewheels do", "doctor"), ("sitewheels doctor --st", "--stack"), ("sitewheels build --profile p", "pgo")],
)
def test_bash_completes(line, offered):
    script = """
        eval "$(register-python-argcomplete sitewheels)"
        COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=9
        $(complete -p sitewheels | sed -E 's/.*-F ([^ ]+).*/\\1/') sitewheels
        echo "${COMPREPLY[@]}"
    """
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script, "bash", line], env=env, capture_output=True, text=True)
    assert done.stdout.split() == [offered], done.stderr
