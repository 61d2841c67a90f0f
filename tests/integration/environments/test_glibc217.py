"""The built-in target `glibc217` offers what CentOS 7 does, and nothing of this machine."""

import pytest
from support import command
from support.elf import answers, compile_c, extension_wheel, interpreter, run_python

from sitewheels.config.context import open_context
from sitewheels.environments.targets import open_target
from sitewheels.platform.python import PythonVersion

pytestmark = pytest.mark.network
MAPPED = "print(*{line.split()[-1] for line in open('/proc/self/maps') if '.so' in line})"


def test_its_cxx_runtime_is_that_of_gcc_4_8():
    runtimes = open_target(open_context(), "glibc217", PythonVersion.parse("3.11")).platform().runtimes
    assert {"GLIBCXX_3.4.19", "GLIBCXX_3.4.20"}.intersection(runtimes["libstdc++.so.6"].versions) == {"GLIBCXX_3.4.19"}
    assert {"GCC_4.8.0", "GCC_7.0.0"}.intersection(runtimes["libgcc_s.so.1"].versions) == {"GCC_4.8.0"}


def test_every_library_comes_from_its_prefix():
    names = ["libstdc++.so.6", "libgomp.so.1", "libz.so.1", "libresolv.so.2", "libanl.so.1", "librt.so.1"]
    run = run_python("glibc217", ".", f"import ctypes, ssl, sqlite3; list(map(ctypes.CDLL, {names})); {MAPPED}")
    assert run.returncode == 0, run.stderr
    prefix = interpreter("glibc217").rpartition("/bin/")[0]
    assert [path for path in run.stdout.split() if not path.startswith(prefix)] == []


@pytest.mark.parametrize("library", ["libacl.so.1", "libssl.so.3"], ids=["the host's", "conda's too"])
def test_other_libraries_are_not_found(library):
    stand_in = compile_c(library, "")
    old, here = answers(extension_wheel("long answer(void) { return 42; }", "-Wl,--no-as-needed", stand_in))
    assert (f"{library}: cannot open shared object file" in old, here) == (True, "42")


def test_a_library_with_a_runpath_finds_the_same_system():
    flags = ["-Wl,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN", "-lstdc++", "-lresolv"]
    wheel = extension_wheel("long answer(void) { return 42; }", *flags)
    assert answers(wheel) == ["42", "42"]
    command("check", wheel, "--target", "glibc217")


def test_a_wheel_that_needs_a_newer_cxx_runtime_fails_there():
    wheel = extension_wheel("void _ZdlPvm(void *, long); long answer(void) { _ZdlPvm(0, 0); return 42; }", "-lstdc++")
    old, here = answers(wheel)
    assert ("CXXABI_1.3.9' not found" in old, here) == (True, "42")
    assert "CXXABI_1.3.9" in command("check", wheel, "--target", "glibc217", expect=1).out
