"""Small wheels with records, and the real installers cut off from this machine's settings."""

import io
import os
import subprocess
import sys
import tempfile
import threading
import zipfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import Run

from sitewheels.cli import main
from sitewheels.config.site import load_site
from sitewheels.files import sha256_of
from sitewheels.publish.layout import open_house
from sitewheels.publish.stage import publish
from sitewheels.publish.verification import check_tree
from sitewheels.record import Record, Result, save_record

BOTH = "manylinux_2_17_x86_64.manylinux2014_x86_64.linux_x86_64"
PASSED = {"here": "passed", "glibc217": "passed"}
PYTHON = f"cp3{sys.version_info[1]}"


def bare_wheel(folder, mark, name="demo", version="1.0+site", tag=f"cp38-abi3-{BOTH}", metadata="", padding=0):
    """Its module holds `mark`, which tells which wheel an installer took."""
    wheel = Path(folder).absolute() / f"{name}-{version}-{tag}.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": mark,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n",
        f"{info}/padding": "x" * padding,
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return wheel


def built(mark, cpu="generic", results=PASSED, folder=None, **more):
    wheel = bare_wheel(folder or tempfile.mkdtemp(dir="."), mark, **more)
    found = tuple(Result(target, "3.11", status, "2026-01-01T00:00:00Z") for target, status in results.items())
    save_record(wheel, Record(sha256_of(wheel), cpu=cpu, glibc="2.17", results=found))
    return wheel


def put(*wheels, root="wheelhouse", site=None):
    """Publish without starting Python again."""
    return publish(load_site(site), Path(root), wheels)


def clean_environment(**more):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_", "PYTHONPATH"))}
    quiet = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_NO_CACHE": "1",
        "no_proxy": "127.0.0.1",
    }
    return {**kept, **quiet, **{name: str(value) for name, value in more.items()}}


def installer_command(installer):
    if installer == "uv":
        return [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    return [sys.executable, "-m", "pip", "install", "--no-compile", "--no-cache-dir"]


def installed(installer, *args, env=None, shell_first=":"):
    """The marks of what was installed, by module; None if the installer failed. `shell_first` may set variables."""
    with tempfile.TemporaryDirectory() as target:
        words = [*installer_command(installer), "--target", target, *map(str, args)]
        done = subprocess.run(
            ["bash", "-c", f'{shell_first} && exec "$@"', "bash", *words],
            env=clean_environment(**(env or {})),
            capture_output=True,
            text=True,
        )
        print(done.stdout, done.stderr)
        return None if done.returncode else {path.stem: path.read_text() for path in Path(target).glob("*.py")}


def by_links(*folders, root="wheelhouse"):
    return ["--no-index", *(word for folder in folders for word in ("--find-links", Path(root, folder).absolute()))]


def by_index(level="generic", root="wheelhouse"):
    return ["--index-url", Path(root, "simple" if level == "generic" else f"indexes/{level}").absolute().as_uri()]


def snapshot(root):
    return {path: (path.stat().st_ino, path.read_bytes()) for path in Path(root).rglob("*") if path.is_file()}


def names_in(folder, root="wheelhouse"):
    return sorted(os.listdir(Path(root, folder)))


def problems(root="wheelhouse"):
    """What `verify --files-only` objects to, without starting Python again."""
    _, findings = check_tree(open_house(Path(root)), ())
    return [each.detail for each in findings if each.status != "passed"]


@contextmanager
def serving(folder, listings=True):
    """A plain web server on loopback; yields its URL."""

    class Handler(SimpleHTTPRequestHandler):
        def list_directory(self, path):
            return super().list_directory(path) if listings else self.send_error(403)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=os.path.abspath(folder))) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def command(*args, expect=0):
    """As `support.sitewheels`, but in this process, which is ten times as fast."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(each) for each in args])
    run = Run(status, out.getvalue(), err.getvalue())
    assert status == expect, run.text
    return run
