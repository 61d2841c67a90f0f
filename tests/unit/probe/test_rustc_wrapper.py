from pathlib import Path

import pytest

from sitewheels.probe.rustc_wrapper import expanded, without_cpu_flags


@pytest.mark.parametrize(
    "flags",
    [
        "-C target-feature=+avx2",
        "-Ctarget_feature=+avx2",
        "--codegen target-cpu=native",
        "--codegen=target-cpu=haswell",
        "-Cllvm-args=-mattr=+avx2",
        "@flags",
    ],
)
def test_every_spelling_of_a_processor_is_left_out(flags):
    Path("flags").write_text("-C\ntarget-cpu=native\n")
    kept, dropped = without_cpu_flags(expanded(("-C", "opt-level=3", *flags.split(), "lib.rs")))
    assert kept == ["-C", "opt-level=3", "lib.rs"]
    assert len(dropped) == 1


def test_features_that_need_no_newer_processor_stay():
    kept, dropped = without_cpu_flags(["-C", "target-feature=-crt-static,+aes,+sse2"])
    assert (kept, dropped) == (["-Ctarget-feature=-crt-static,+sse2"], ["-Ctarget-feature=+aes"])
