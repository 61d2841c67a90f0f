"""Lowered files give on glibc 2.17 the results that they give on a new one."""

import math
from decimal import Decimal
from pathlib import Path

import pytest
from support import PROJECTS, command
from support.elf import answers, compile_c, extension_wheel, on_loader, tree_wheel, unzip

from sitewheels.elf import glibc
from sitewheels.elf.editor import rebind
from sitewheels.elf.reader import Elf, Import, read_elf
from sitewheels.platform.architecture import X86_64
from sitewheels.platform.glibc import GlibcVersion
from sitewheels.platform.versions import version_order
from sitewheels.repair import lowering

pytestmark = pytest.mark.network
MOST_ULPS = 8  # glibc's own functions are up to five off
LEAST_NORMAL = {"24": Decimal(2) ** -126, "53": Decimal(2) ** -1022, "64": Decimal(2) ** -16382}
ARCSINH = "#include <complex.h>\nlong answer(void) { return 42.5e20 * creal(casinh(1e-20)); }"


def repair(wheel, release="2.17"):
    return Path(command("repair", wheel, "--glibc", release, "--out", release, "--json").json["wheels"][0]["wheel"])


def built_and_lowered(name, *flags):
    source = (PROJECTS / "new-glibc" / f"{name}.c").read_text()
    program = compile_c(f"tree/demo/{name}", source, "-lm", *flags, glibc="2.39", shared=False)
    return program, unzip(repair(tree_wheel(tag="py3-none-linux_x86_64"))) / "demo" / name


def lines(loader, program):
    done = on_loader(loader, program)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def agree(line, reference):
    (_, bits, *ours), (*_, real, imaginary) = line.split(), reference.split()
    for one, other in zip(map(Decimal, ours[2:]), map(Decimal, (real, imaginary)), strict=True):
        if one.is_nan() or other.is_nan():
            same = one.is_nan() and other.is_nan()
        elif one.is_finite() and other.is_finite():
            ulp = max(abs(other), LEAST_NORMAL[bits]) * Decimal(2) ** (1 - int(bits))
            same = abs(one - other) <= MOST_ULPS * ulp and one.is_signed() == other.is_signed()
        else:
            same = one == other
        if not same:
            return False
    return True


def test_mathematical_functions_agree_with_a_new_glibcs():
    built, lowered = built_and_lowered("numbers", "-lmvec")
    reference = lines("2.39", built)
    pairs = zip(lines("2.17", lowered), reference, strict=True)
    assert not "\n".join([f"ours:  {one}\nglibc: {other}" for one, other in pairs if not agree(one, other)][:20])
    assert lines("2.39", lowered) == reference
    called = {symbol.name.removeprefix(lowering.COMPAT_PREFIX) for symbol in read_elf(lowered).imports}
    corrected = {name for name, behaviour in lowering.table().changed.items() if behaviour.corrected}
    vectors = {name for name in lowering.table().compat if name.startswith("_ZGV")}
    assert (corrected | vectors) - called == {"clock", "sysconf"}  # which texts.c calls


def test_float128_text_memory_streams_and_signal_stacks_are_as_on_a_new_glibc():
    built, lowered = built_and_lowered("texts")
    pairs = zip(lines("2.17", lowered), lines("2.39", built), strict=True)
    assert not "\n".join([f"ours:  {one}\nglibc: {other}" for one, other in pairs if one != other][:20])


def test_a_function_that_kept_its_version_is_named_by_check_and_corrected():
    wheel = extension_wheel(ARCSINH, "-lm", glibc="2.28", tag="cp38-abi3-manylinux_2_28_x86_64")
    assert answers(wheel) == ["0", "42"]
    (found,) = command("check", wheel, "--glibc", "2.17", "--json").json["wheels"][0]["targets"]
    assert [each["symbols"] for each in found["warnings"] if each["kind"] == "behaviour"] == [["casinh"]]
    assert answers(repair(wheel)) == ["42", "42"]


def test_a_wheel_gets_no_tag_for_a_glibc_on_which_it_would_be_wrong():
    wheel = extension_wheel(ARCSINH, "-lm", glibc="2.28", tag="cp38-abi3-manylinux_2_28_x86_64")
    halfway = repair(wheel, "2.28")
    assert halfway.name.endswith("-manylinux_2_18_x86_64.whl")
    assert answers(repair(halfway)) == ["42", "42"]


def test_a_wheel_that_was_built_on_the_old_glibc_keeps_its_functions():
    wheel = extension_wheel(ARCSINH, "-lm", tag="cp38-abi3-manylinux2014_x86_64")
    assert repair(wheel).read_bytes() == wheel.read_bytes()


def test_a_function_that_is_not_corrected_is_named():
    source = '#include <string.h>\nlong answer(void) { return strcoll("a", "B"); }'
    wheel = extension_wheel(source, glibc="2.28", tag="cp38-abi3-manylinux_2_28_x86_64")
    warning = command("repair", wheel, "--glibc", "2.17").err
    assert all(words in warning for words in ("before glibc 2.28", "sort in another order", "strcoll"))


def test_the_size_of_a_signal_stack_is_known_though_no_version_shows_the_need():
    wheel = extension_wheel(
        "#include <signal.h>\nlong answer(void) { return SIGSTKSZ > 8000 ? 42 : -1; }", glibc="2.39"
    )
    assert answers(wheel) == ["-1", "42"]
    assert answers(repair(wheel)) == ["42", "42"]


def test_a_marked_plt_is_unmarked():
    source = '#include <string.h>\nlong answer(void) { return 40 + strlen("ab"); }'
    wheel = extension_wheel(source, "-Wl,-z,mark-plt", glibc="2.39")
    assert "marked-plt" in command("check", wheel, "--glibc", "2.17", expect=1).out
    assert answers(repair(wheel)) == ["42", "42"]


@pytest.mark.parametrize("name", ["pthread_cond_clockwait", "sem_clockwait", "pthread_clockjoin_np"])
def test_waits_on_a_clock_are_bound_in_libpthread_before_2_34(name):
    elf = Elf(X86_64, imports=(Import(1, name, "libc.so.6", "GLIBC_2.34", False),))
    (change,) = lowering.plan_lowering(elf, GlibcVersion(31)).changes
    assert (change.how, change.new.library) == ("rebound", "libpthread.so.0")


# Each is compared with a value from Python's own mathematics, since conda-forge has no glibc after 2.39.
RECENT = {
    "exp2m1(1e-20)": 1e-20 * math.log(2), "exp2m1(10)": 1023, "exp10m1(1e-20)": 1e-20 * math.log(10), "exp10m1(3)": 999,
    "log2p1(7)": 3, "log10p1(1e-20)": 1e-20 / math.log(10), "logp1(1)": math.log(2), "rsqrt(16)": 0.25,
    "sinpi(1e6)": 0, "sinpi(-3)": -0.0, "sinpi(-0.75)": -math.sqrt(0.5), "cospi(2.5)": 0, "cospi(1001)": -1,
    "tanpi(0.25)": 1, "tanpi(1.5)": -math.inf, "tanpi(1)": -0.0, "asinpi(0.5)": 1 / 6, "acospi(-1)": 1,
    "atanpi(1)": 0.25, "atan2pi(-1, -1)": -0.75, "pown(-2, -3)": -0.125,
}  # fmt: skip
RECENT_CALLS = """
#include <stdio.h>
#include <termios.h>
unsigned uabs(int); unsigned long ulabs(long), ullabs(long), uimaxabs(long);
int main() {
    struct termios t = {0}; char address[4], text[16]; unsigned settings[14];
    printf("%u %lu\\n", uabs(-2147483647 - 1), ulabs(-1) + ullabs(2) + uimaxabs(-3));
    cfsetspeed(&t, 115200), printf("%u %u %d\\n", cfgetospeed(&t), cfgetibaud(&t), (t.c_cflag & CBAUD) == B115200);
    cfsetispeed(&t, 50), cfsetospeed(&t, 50), printf("%u %u\\n", cfgetispeed(&t), cfgetobaud(&t));
    printf("%d %d %d\\n", cfsetbaud(&t, 300), cfsetibaud(&t, 4000000), cfsetobaud(&t, 12345));
    __inet_pton_chk(2, "10.0.0.1", address, 4L), __inet_ntop_chk(2, address, text, 16, 16L), puts(text);
    printf("%d ", sched_getattr(0, settings, 48, 0)), printf("%d\\n", sched_setattr(0, settings, 0));
"""


def test_what_glibc_2_40_to_2_42_added():
    source = RECENT_CALLS
    for suffix, kind in (("", "double"), ("f", "float")):
        for call in RECENT:
            name, _, arguments = call.partition("(")
            parameters = {"atan2pi": f"{kind}, {kind}", "pown": f"{kind}, long long"}.get(name, kind)
            source += f'{kind} {name}{suffix}({parameters}); printf("%a\\n", {name}{suffix}({arguments});\n'
    library = compile_c("tree/demo/recent.so", source + "}", "-Wno-implicit-function-declaration")
    newest = {
        name: max(versions.items(), key=lambda item: version_order(item[0]))
        for name, versions in glibc.symbols().items()
    }
    recent = {name for name in lowering.table().compat if version_order(newest[name][0]) >= (2, 40)}
    imports = [each for each in read_elf(library).imports if each.name in recent or each.name.startswith("logp1")]
    assert recent - {each.name for each in imports} == set()
    rebind(library, [each._replace(version=newest[each.name][0], library=newest[each.name][1][0]) for each in imports])

    lowered = repair(tree_wheel(tag="py3-none-linux_x86_64"))
    old, here = answers(lowered, "import ctypes; ctypes.CDLL('demo/recent.so').main()")
    assert old == here
    printed = old.splitlines()
    assert printed[:6] == ["2147483648 6", "115200 115200 1", "50 50", "0 0 -1", "10.0.0.1", "0 0"]
    results = list(map(float.fromhex, printed[6:]))
    assert results[: len(RECENT)] == pytest.approx(list(RECENT.values()), rel=1e-15, abs=0)
    assert results[len(RECENT) :] == pytest.approx(list(RECENT.values()), rel=1e-6, abs=0)
    assert [math.copysign(1, each) for each in results] == [math.copysign(1, each) for each in RECENT.values()] * 2
