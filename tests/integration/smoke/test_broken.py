"""Each check that every package gets can fail, and no way of dying passes for a result."""

import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from support.smoke import WORKS, by_name, compile_on_host, processes_marked, toy_wheel, try_checks
from support.wheels import write

from sitewheels.config.context import open_context
from sitewheels.environments.conda.prefixes import python_prefix
from sitewheels.platform.python import PythonVersion

PRELUDE = "import atexit, ctypes, multiprocessing, os, sys, threading, time\nIMPORTED_BY = os.getpid()\nused = False\n"
IN_THREAD = "threading.current_thread() is not threading.main_thread()"
WORKER = "type(multiprocessing.current_process()).__name__"
CONCURRENT = ("threads", "fork", "fork-after-use", "spawn", "forkserver", "threads-in-workers")
# An orphan's parent is a stranger, so the signal goes by a handle, and only to a process in this probe's directory.
KILL_SUPERVISOR = """
import signal
parent = os.getppid()
handle = os.pidfd_open(parent)
assert os.path.samefile(f"/proc/{parent}/cwd", "../..") and os.path.isdir("../../sitewheels_probe")
signal.pidfd_send_signal(handle, signal.SIGKILL)
time.sleep(600)
"""

IMPORTS = {
    "raises": ("raise RuntimeError('no')", "RuntimeError: no"),
    "sys.exit(0)": ("sys.exit(0)", "SystemExit"),
    "os._exit(0)": ("os._exit(0)", "exited with status 0 and no result"),
    "segfault": ("ctypes.string_at(0)", "killed by SIGSEGV"),
    "crash at exit": ("atexit.register(os.abort)", "killed by SIGABRT at interpreter exit"),
    "excuses itself": ("import unittest; raise unittest.SkipTest('not today')", "SkipTest"),
    "imitates a result": ('print(\'import: passed\\n{"status": "passed"}\', flush=True); os._exit(0)', "no result"),
    "only its fork lives": ("os.fork() and os._exit(0)", "no result"),
    "quiet panic": ("os.write(2, b\"thread '<unnamed>' (7) panicked at src/lib.rs:1:1:\\n\")", "Rust panicked"),
    "floods": ("while True: os.write(1, b'x' * 1000000)", "printed more than"),
    "kills its supervisor": (KILL_SUPERVISOR, "supervisor was killed"),
}


@pytest.mark.parametrize(("code", "said"), IMPORTS.values(), ids=IMPORTS)
def test_import_that_goes_wrong(code, said):
    result = try_checks(toy_wheel(PRELUDE + code), "threads")
    assert result.status == "failed"
    assert said in by_name(result)["import"].detail
    assert by_name(result)["threads"].status == "skipped"


@pytest.mark.parametrize(
    ("condition", "failing"),
    [
        (f"{IN_THREAD} and {WORKER} == '_MainProcess'", {"threads"}),
        (f"{IN_THREAD} and os.getpid() != IMPORTED_BY", {"threads-in-workers"}),
        (f"{WORKER} == 'ForkProcess' and not used", {"fork"}),
        (f"{WORKER} == 'ForkProcess' and used == IMPORTED_BY", {"fork-after-use", "threads-in-workers"}),
        (f"{WORKER} == 'SpawnProcess'", {"spawn"}),
        (f"{WORKER} == 'ForkServerProcess'", {"forkserver"}),
    ],
)
def test_silently_wrong_in_one_setting(condition, failing):
    write("recipes/toy/smoke.py", "import toy\ndef work(number):\n    return toy.double(number)")
    code = f"def double(n):\n    global used\n    wrong = {condition}\n"
    code += "    used = used or os.getpid()\n    return 2 * n + wrong"
    result = try_checks(toy_wheel(PRELUDE + code), *CONCURRENT)
    assert {check.name for check in result.checks if check.status == "failed"} == failing
    assert all("against a serial run" in by_name(result)[name].detail for name in failing)


def test_import_that_needs_the_main_thread():
    result = try_checks(toy_wheel("import signal\nsignal.signal(signal.SIGINT, print)"), "import-in-threads")
    assert (by_name(result)["import"].status, by_name(result)["import-in-threads"].status) == ("passed", "failed")


def test_a_package_with_no_script_still_meets_workers():
    result = try_checks(toy_wheel(PRELUDE + "os.register_at_fork(after_in_child=os.abort)"), "fork")
    assert "a fork worker was killed by SIGABRT" in by_name(result)["fork"].detail


def test_hang_in_a_worker_shows_its_stack_and_ends(monkeypatch, tmp_path):
    monkeypatch.setenv("MARK", str(tmp_path))
    code = "def stuck_here():\n    time.sleep(600)\nos.register_at_fork(after_in_child=stuck_here)"
    detail = by_name(try_checks(toy_wheel(PRELUDE + code), "fork", timeout=4))["fork"].detail
    assert detail.startswith("hung: not finished in 4 s")
    assert "in stuck_here" in detail
    assert not processes_marked(tmp_path)


def test_later_checks_wait_less_once_one_has_hung(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")  # two checks at once, so the third starts after a hang
    code = "os.register_at_fork(after_in_child=lambda: time.sleep(600))"
    result = try_checks(toy_wheel(PRELUDE + code), "fork", "fork-after-use", "threads-in-workers", timeout=10.5)
    assert [check.status for check in result.checks[-3:]] == ["failed", "failed", "skipped"]
    assert "after another check had hung" in result.checks[-1].detail


def test_hang_at_exit():
    result = try_checks(toy_wheel(PRELUDE + "threading.Timer(600, print).start()"), timeout=3)
    assert "hung at interpreter exit" in result.detail


def test_daemon_fails_the_wheel_and_is_ended(monkeypatch, tmp_path):
    monkeypatch.setenv("MARK", str(tmp_path))
    code = "if not os.fork():\n    os.setsid()\n    os.fork() and os._exit(0)\n    os.execvp('sleep', ['sleep', '600'])"
    assert "left a process behind: sleep 600" in try_checks(toy_wheel(PRELUDE + code)).detail
    assert not processes_marked(tmp_path)


def test_interrupt_leaves_no_process_and_no_record(tmp_path):
    started = tmp_path / "started"
    wheel = toy_wheel(PRELUDE + f"os.fork() or os.setsid()\nopen({str(started)!r}, 'w')\ntime.sleep(600)")
    argv = [sys.executable, "-m", "sitewheels", "smoke", wheel, "--target", "here"]
    with subprocess.Popen(argv, env={**os.environ, "MARK": str(tmp_path)}) as run:
        while not started.exists() and run.poll() is None:
            time.sleep(0.05)
        run.send_signal(signal.SIGTERM)
    assert run.returncode == 130
    assert not processes_marked(tmp_path)
    assert list(wheel.parent.iterdir()) == [wheel]


@pytest.mark.parametrize("files", [{}, {"tests/test_toy.py": "x = 1"}])
def test_empty_package(files):
    assert "no code to import" in try_checks(toy_wheel(files=files)).detail


def test_extension_is_loaded_even_if_the_package_puts_that_off():
    result = try_checks(toy_wheel(files={"toy/__init__.py": WORKS, "toy/_native.abi3.so": b"cut short"}))
    assert "_native.abi3.so: file too short" in result.detail


@pytest.mark.parametrize("member", ["toy/__init__.py", "toy/unlisted.py"])
def test_files_that_differ_from_the_record(member):
    wheel = toy_wheel()
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | {member: b"changed = 1"}
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    install = by_name(try_checks(wheel))["install"]
    assert install.status == "failed"
    assert member in install.detail


def test_renamed_wheel():
    wheel = toy_wheel()
    assert try_checks(wheel.rename(wheel.with_name("toy-2.0-py3-none-any.whl"))).detail.startswith("install")


def test_the_targets_own_copy_is_never_what_is_tested(monkeypatch):
    write("theirs/toy/__init__.py", WORKS)
    monkeypatch.setenv("PYTHONPATH", str(Path("theirs").absolute()))
    assert "ZeroDivisionError" in try_checks(toy_wheel("1 / 0")).detail
    write("recipes/toy/smoke.py", "import toy")
    assert "theirs/toy/__init__.py, not from" in try_checks(toy_wheel(files={"other.py": WORKS}), "script").detail
    write("theirs/sitecustomize.py", "import sys; sys.path.insert(0, __file__.rpartition('/')[0]); import toy")
    assert "theirs/toy/__init__.py, not from" in try_checks(toy_wheel()).detail


@pytest.mark.parametrize(("slot", "status"), [("{Py_mod_gil, Py_MOD_GIL_NOT_USED},", "passed"), ("", "failed")])
@pytest.mark.compiler
@pytest.mark.network
def test_gil_on_a_free_threaded_python(slot, status, monkeypatch):
    monkeypatch.setenv("PYTHON_GIL", "0")  # which would hide the fault
    source = f"""#include <Python.h>
        static PyModuleDef_Slot slots[] = {{{slot} {{0, NULL}}}};
        static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "toy", .m_slots = slots}};
        PyMODINIT_FUNC PyInit_toy(void) {{ return PyModuleDef_Init(&module); }}"""
    library = compile_on_host(
        source, f"-I{python_prefix(open_context(), PythonVersion.parse('3.14t'))}/include/python3.14t"
    )
    wheel = toy_wheel(files={"toy.cpython-314t-x86_64-linux-gnu.so": library}, tag="cp314-cp314t-linux_x86_64")
    assert by_name(try_checks(wheel, "gil-stays-off", python="3.14t"))["gil-stays-off"].status == status
