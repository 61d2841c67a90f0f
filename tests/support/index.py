"""A package index on loopback, with pure-Python projects whose backend a test writes: they build at once."""

import base64
import shutil
import tarfile
import textwrap
import uuid
from contextlib import contextmanager
from pathlib import Path

from sitewheels.util.files import sha256_of
from support.servers import Files, serving
from support.wheels import make_wheel, metadata_text

# With this machine's own Python as stack and target, a test can afford an empty cache.
QUICK = ("--stack", "host", "--target", "here")
PYPROJECT = """\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """\
import json, os, pathlib, socket, subprocess, sys, time
def build_wheel(out, *_):
{hook}
    import shutil
    return shutil.copy(next(pathlib.Path().glob("*.whl")), out)
"""


def unique(name):
    """The cache remembers a release's hash for good, so no test may reuse a name."""
    return f"{name}{uuid.uuid4().hex[:8]}"


def requires_dist(requires):
    return "".join(f"Requires-Dist: {each}\n" for each in requires)


def module_wheel(directory, name, version="1.0", requires=(), code="", tag="py3-none-any"):
    files = {f"{name}.py": f"value = 1\n{code}"}
    return make_wheel(name, version, tag, files=files, metadata=requires_dist(requires), directory=directory)


def make_project(name, version="1.0", requires=(), code="", hook=""):
    """`hook` runs inside the backend, on the stack."""
    directory = Path(f"{name}-{version}").absolute()
    module_wheel(directory, name, version, requires, code)
    (directory / "PKG-INFO").write_text(metadata_text(name, version, requires_dist(requires)))
    (directory / "pyproject.toml").write_text(PYPROJECT)
    (directory / "backend.py").write_text(BACKEND.format(hook=textwrap.indent(textwrap.dedent(hook), "    ")))
    return directory


def write_recipe(name, text):
    Path("recipes", name).mkdir(parents=True, exist_ok=True)
    Path("recipes", name, "recipe.toml").write_text(text)


class Index:
    def __init__(self, directory):
        self.directory, self.url, self.password, self.requests = directory, "", "", []

    def add_sdist(self, name, version="1.0", **project):
        source = make_project(name, version, **project)
        (self.directory / name).mkdir(parents=True, exist_ok=True)
        with tarfile.open(sdist := self.directory / name / f"{source.name}.tar.gz", "w:gz") as archive:
            archive.add(source, source.name)
        shutil.rmtree(source)
        return self.add(sdist)

    def add_wheel(self, name, *args, **keys):
        return self.add(module_wheel(self.directory / name, name, *args, **keys))

    def add(self, added):
        files = [file for file in added.parent.iterdir() if file.name != "index.html"]
        links = [f'<a href="{file.name}#sha256={sha256_of(file)}">{file.name}</a>' for file in files]
        (added.parent / "index.html").write_text("\n".join(links))
        return added


@contextmanager
def serving_index(directory):
    index = Index(directory)

    class Handler(Files):
        def do_GET(self):
            index.requests.append(self.path)
            self.path = self.path.removeprefix("http://127.0.0.1:1")  # it is a proxy for that port too
            expected = "Basic " + base64.b64encode(f"staff:{index.password}".encode()).decode()
            if index.password and self.headers["Authorization"] != expected:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="index"')
                return self.end_headers()
            return super().do_GET()

    with serving(directory, Handler) as index.url:
        yield index
