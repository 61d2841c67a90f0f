"""A package index on loopback, with pure-Python projects whose backend a test writes: they build at once."""

import base64
import functools
import http.server
import shutil
import tarfile
import textwrap
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path

from sitewheels import wheels
from sitewheels.files import sha256_of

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


def metadata(name, version, requires):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n" + "".join(
        f"Requires-Dist: {r}\n" for r in requires
    )


def make_wheel(folder, name, version="1.0", requires=(), code="", tag="py3-none-any"):
    tree = Path(unique("tree"))
    (info := tree / f"{name}-{version}.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(metadata(name, version, requires))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
    (tree / f"{name}.py").write_text(f"value = 1\n{code}")
    wheels.pack(tree, wheel := folder / f"{name}-{version}-{tag}.whl")
    return wheel


def make_project(name, version="1.0", requires=(), code="", hook=""):
    """`hook` runs inside the backend, on the stack."""
    folder = Path(f"{name}-{version}").absolute()
    make_wheel(folder, name, version, requires, code)
    (folder / "PKG-INFO").write_text(metadata(name, version, requires))
    (folder / "pyproject.toml").write_text(PYPROJECT)
    (folder / "backend.py").write_text(BACKEND.format(hook=textwrap.indent(textwrap.dedent(hook), "    ")))
    return folder


def write_recipe(name, text):
    Path("recipes", name).mkdir(parents=True, exist_ok=True)
    Path("recipes", name, "recipe.toml").write_text(text)


class Index:
    def __init__(self, folder):
        self.folder, self.url, self.password, self.requests = folder, "", "", []

    def add_sdist(self, name, version="1.0", **project):
        source = make_project(name, version, **project)
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        with tarfile.open(sdist := self.folder / name / f"{source.name}.tar.gz", "w:gz") as archive:
            archive.add(source, source.name)
        shutil.rmtree(source)
        return self._list(sdist)

    def add_wheel(self, name, *args, **keys):
        return self._list(make_wheel(self.folder / name, name, *args, **keys))

    def _list(self, added):
        files = [file for file in added.parent.iterdir() if file.name != "index.html"]
        links = [f'<a href="{file.name}#sha256={sha256_of(file)}">{file.name}</a>' for file in files]
        (added.parent / "index.html").write_text("\n".join(links))
        return added


@contextmanager
def serving(folder):
    index = Index(folder)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            index.requests.append(self.path)
            self.path = self.path.removeprefix("http://127.0.0.1:1")  # it is a proxy for that port too
            expected = "Basic " + base64.b64encode(f"staff:{index.password}".encode()).decode()
            if index.password and self.headers["Authorization"] != expected:
                return self.send_error(401)
            return super().do_GET()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        index.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield index
        finally:
            server.shutdown()
