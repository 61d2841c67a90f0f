"""The profile pgo: counted by the recipe's workload, on the site's files."""

import pytest
from support import sitewheels
from support.tuned import LOAD, PROJECT, build, make_site

pytestmark = pytest.mark.network
TRAIN_ON = '[site]\ntrain_on = ["size.txt"]\n'
TRAIN = f"import sys\n{LOAD}lib.churn(int(open(sys.argv[1]).read()))\n"


def refusal(site, expect):
    return sitewheels("build", PROJECT, "--profile=pgo", "--target=here", cwd=site, expect=expect).text


def test_it_trains_on_the_sites_files_and_again_when_they_change(tmp_path):
    site = make_site(tmp_path, TRAIN_ON, TRAIN)
    (site / "size.txt").write_text("2000")
    built = build(site, "--profile=pgo", "--target=here")
    assert built.output("print(lib.churn(100))") == "4950"
    assert "trained by train.py size.txt" in built.record["build"]["deviations"][-1]
    assert any(flag.startswith("-Cprofile-use") for flag in built.record["build"]["flags"]["rust"])
    assert b"__llvm_prf" not in built.extension.read_bytes()
    assert not build(site, "--profile=pgo", "--target=here").compiled

    (site / "size.txt").write_text("no number")
    said = refusal(site, expect=4)
    assert "the workload for tiny-mixed 1.0.0 failed" in said
    assert "ValueError" in said


def test_a_missing_file_is_refused_before_any_compile(tmp_path):
    assert "size.txt: it is not a file" in refusal(make_site(tmp_path, TRAIN_ON), expect=2)


def test_a_package_with_no_workload_is_refused(tmp_path):
    assert "needs a workload" in refusal(tmp_path, expect=2)


@pytest.mark.parametrize("command", ["fetch", "build"])
def test_a_rust_without_the_profiler_says_so(tmp_path, command):
    rustc = tmp_path / "rustc"
    rustc.write_text(f'#!/bin/sh\n[ "$2" = target-libdir ] && exec echo {tmp_path}\nexec rustc "$@"\n')
    rustc.chmod(0o755)
    make_site(tmp_path, f'[stacks.plain]\nbase = "portable"\nenv = {{ RUSTC = "{rustc}" }}\n')
    run = sitewheels(command, PROJECT, "--profile=pgo", "--stack=plain", "--target=here", expect=3)
    assert "stack plain cannot do the profile pgo" in run.text
    assert "--profile tuned" in run.text
