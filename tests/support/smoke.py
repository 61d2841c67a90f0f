"""Wheels that are broken on purpose, and a quick way to try a few checks on them."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path

import support
from sitewheels.config.context import open_context
from sitewheels.environments.targets import open_target
from sitewheels.pipeline.smoke import make_tester
from sitewheels.platform.python import PythonVersion
from sitewheels.smoke.run import SmokeOptions, set_up
from sitewheels.smoke.suite import find_suite
from sitewheels.util import ui
from sitewheels.util.files import key_of
from sitewheels.wheel.archive import pack, unpack
from sitewheels.wheel.name import parse_name
from sitewheels.wheel.wheel import Wheel
from support.wheels import make_wheel

SAMPLES = support.ROOT / "recipes" / "tokenizers" / "smoke"
WORKS = "def double(number):\n    return 2 * number\n"


def toy_wheel(code=WORKS, *, name="toy", tag="py3-none-any", files=None, metadata="", directory="dist"):
    """A wheel whose package has `code`; or with just `files`, a mapping of names to text or bytes."""
    files = {f"{name}/__init__.py": textwrap.dedent(code)} if files is None else dict(files)
    return make_wheel(name, tag=tag, files=files, metadata=metadata, directory=directory)


def compile_on_host(source, *flags):
    """A shared library, linked against this machine's own glibc."""
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "library.so", *flags], input=source.encode(), check=True
    )
    return Path("library.so").read_bytes()


def upstream(version, python="3.11"):
    platforms = ("manylinux2014_x86_64", "manylinux2010_x86_64", "manylinux1_x86_64")
    return Path(shutil.copy(support.upstream_wheel(f"tokenizers=={version}", python, platforms), ".")).absolute()


def sabotaged(code, version="0.23.3"):
    """Upstream's tokenizers, with `code` run at the end of its import."""
    wheel = upstream(version)
    with tempfile.TemporaryDirectory() as tree:
        unpack(wheel, Path(tree))
        with Path(tree, "tokenizers/__init__.py").open("a") as file:
            file.write("\n" + textwrap.dedent(code))
        pack(Path(tree), wheel)
    return wheel


def wrap(method, body, owner="Tokenizer"):
    """Code that replaces a method with `body`, in which `real` is the old one."""
    return f"import os, threading\nreal = {owner}.{method}\n{owner}.{method} = lambda self, *a, **k: {body}"


def installed(*requirements):
    """A directory named site-packages, without which dill pickles whole modules by value."""

    def install(directory):
        options = ["--quiet", "--python", sys.executable, "--target", directory / "site-packages"]
        subprocess.run([sys.executable, "-m", "uv", "pip", "install", *options, *requirements], check=True)

    return support.kept(f"smoke-{key_of(requirements, sys.version)}", install) / "site-packages"


def other_packages():
    return installed("transformers==5.27.1", "datasets==5.2.0", "cloudpickle", "mistral-common==1.6.2", "sentencepiece")


def try_checks(wheel, *names, python=None, target="here", **options):
    """The result of the import and just these checks and hazards: the whole suite costs seconds."""
    context, python = open_context(), PythonVersion.parse(python) if python else PythonVersion.running()
    suite = find_suite(context.site, parse_name(wheel.name).project)
    with context.cache.scratch("test") as directory, ui.step("smoke") as step:
        opened = Wheel(wheel)
        run = set_up(context, {opened: suite}, SmokeOptions(**options), make_tester(context).auditor, directory)
        calls = tuple(call for call in run.checks[opened].calls if call.name.split(":")[0] in ("import", *names))
        assert len(calls) > len(set(names) - {"import"}), f"no such check among {names}"
        run = replace(run, checks={opened: replace(run.checks[opened], calls=calls)})
        return run.run(open_target(context, target, python), step, [opened])[opened].result


def by_name(result):
    return {each.name.split(":")[0]: each for each in (*result.checks, *result.hazards)}


def only_result(run):
    ((result,),) = (wheel["results"] for wheel in run.json["wheels"])
    return result


def statuses(result):
    return {each["name"]: each["status"] for each in result["checks"] + result["hazards"]}


def processes_marked(mark):
    """The processes that inherited the variable MARK=`mark`."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if f"MARK={mark}\0".encode() in Path("/proc", pid, "environ").read_bytes():
                found.append(int(pid))
        except OSError:
            continue
    return found
