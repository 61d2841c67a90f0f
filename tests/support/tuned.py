"""Building tests/projects/tiny-mixed under a site's own recipe, and calling it."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from sitewheels.wheel.archive import unpack
from support import PROJECTS, sitewheels

PROJECT = PROJECTS / "tiny-mixed"
LOAD = "import ctypes, tiny_mixed\nlib = ctypes.CDLL(tiny_mixed.__file__)\n"
RECIPE = """\
train = "train.py"

[[rules]]
why = "it allocates a lot"
allocator = true
default_profile = "tuned"
"""


@dataclass
class Built:
    wheel: Path
    record: dict
    compiled: bool
    installed: Path

    @property
    def extension(self):
        return next(self.installed.glob("tiny_mixed*.so"))

    def run(self, script, python=(sys.executable,), prelude=""):
        """Run a script in which `lib` is the extension."""
        code = f"{prelude}\n{LOAD}{script}"
        return subprocess.run([*python, "-c", code], cwd=self.installed, capture_output=True, text=True, timeout=300)

    def output(self, script, python=(sys.executable,), prelude=""):
        done = self.run(script, python, prelude)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


def make_site(directory, site="", train=f"{LOAD}lib.churn(2000)\n"):
    recipe = directory / "recipes" / "tiny-mixed"
    recipe.mkdir(parents=True, exist_ok=True)
    (recipe / "recipe.toml").write_text(RECIPE)
    (recipe / "train.py").write_text(train)
    (directory / "site.toml").write_text(site)
    return directory


def build(site, *flags, env=None, expect=0, project=PROJECT):
    (item,) = sitewheels("build", project, "--json", *flags, cwd=site, env=env, expect=expect).json["wheels"]
    installed = site / "installed" / item["record"]["sha256"]
    shutil.rmtree(installed, ignore_errors=True)
    unpack(Path(item["wheel"]), installed)
    return Built(Path(item["wheel"]), item["record"], item["compiled"], installed)


def sbom_of(built):
    return json.loads(next(built.installed.glob("*.dist-info/sboms/sitewheels*")).read_text())
