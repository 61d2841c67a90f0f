"""`smoke` compares a lowered wheel with the unrepaired one."""

import shutil
from pathlib import Path

import pytest
from support import command, upstream_wheel
from support.elf import extension_wheel
from support.wheels import write

from sitewheels.config.context import open_context
from sitewheels.util.cache_kinds import UNREPAIRED
from sitewheels.util.files import sha256_of

pytestmark = pytest.mark.network
CHECK = "same-as-unrepaired"
TAG = "cp38-abi3-manylinux_2_28_x86_64"
WORK = "import demo\ndef work():\n    return demo.ANSWER\n"
STEADY = "#include <math.h>\nlong answer(void) { return powf(2, 5) + 10; }"
# The end of a file is final from glibc 2.28 on, and lowering leaves that as it is.
UNSTEADY = """
#include <math.h>
#include <stdio.h>
#include <unistd.h>
long answer(void) {
    FILE *file = tmpfile();
    fgetc(file), pwrite(fileno(file), "*", 1, 0);
    return fgetc(file) * powf(1, 1);
}"""


def lowered(source, script=WORK):
    write("site.toml", '[site]\npython = ["3.11"]\n')
    if script:
        write("recipes/demo/smoke.py", script)
    wheel = extension_wheel(source, "-lm", glibc="2.28", tag=TAG)
    return wheel, command("repair", wheel, "--glibc", "2.17", "--json").json["wheels"][0]["wheel"]


def comparison(wheel, expect=0):
    (result,) = command("smoke", wheel, "--target", "glibc217", "--json", expect=expect).json["wheels"][0]["results"]
    checks = {check["name"]: (check["status"], check["detail"]) for check in result["checks"]}
    assert [name for name, (status, _) in checks.items() if status == "failed" and name != CHECK] == []
    return checks.get(CHECK)


def test_equal_results_pass_though_the_input_is_gone():
    original, wheel = lowered(STEADY)
    original.unlink()
    status, detail = comparison(wheel)
    assert (status, "glibc 2.17" in detail) == ("passed", False)


def test_other_results_fail_and_stop_publishing():
    _, wheel = lowered(UNSTEADY)
    status, detail = comparison(wheel, expect=1)
    assert (status, "got [42], expected [-1]" in detail) == ("failed", True)
    assert "failed on glibc217" in command("publish", wheel, expect=1).text


def test_it_is_skipped_with_no_work_function():
    assert comparison(lowered(STEADY, script="")[1]) == (
        "skipped",
        "the package has no smoke script with a `work` function",
    )


def test_it_is_skipped_with_no_target_for_the_original():
    _, wheel = lowered(STEADY)
    write("site.toml", '[site]\npython = ["3.11"]\ntargets = ["glibc217"]\n')
    assert comparison(wheel) == ("skipped", "no target of the site can install the unrepaired wheel")


def test_it_is_skipped_once_the_original_is_pruned():
    original, wheel = lowered(STEADY + "int only_here;")
    shutil.rmtree(open_context().cache.path(UNREPAIRED, sha256_of(original)))
    status, detail = comparison(wheel)
    assert (status, "repair that again" in detail) == ("skipped", True)


def test_a_wheel_that_was_not_lowered_has_no_such_check():
    write("recipes/demo/smoke.py", WORK)
    assert comparison(extension_wheel("long answer(void) { return 42; }", tag="cp38-abi3-manylinux2014_x86_64")) is None


def test_numpy_is_right_on_the_old_glibc():
    wheel = upstream_wheel("numpy==2.4.6", platforms=("manylinux_2_28_x86_64",))
    repaired = Path(command("repair", wheel, "--glibc", "2.17", "--json").json["wheels"][0]["wheel"])
    assert comparison(repaired)[0] == "passed"
