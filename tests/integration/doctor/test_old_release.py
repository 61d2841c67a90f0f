"""The three failures of the request for tokenizers 0.10.3: each is provoked, foretold and explained."""

import shutil
from pathlib import Path

import pytest
from cluster import modules, user
from support import PROJECTS, ROOT, sitewheels
from support.failures import doctor, output_of, software, write_crate

from sitewheels.config.context import open_context
from sitewheels.elf.patchelf import patchelf
from sitewheels.environments.conda.fixups import sysroot_libraries
from sitewheels.environments.targets import open_target
from sitewheels.platform.python import PythonVersion

pytestmark = [pytest.mark.network, pytest.mark.compiler]


@pytest.fixture(autouse=True)
def login(monkeypatch, tmp_path):
    user.log_in(monkeypatch, {**modules.module_environment(), "CARGO_HOME": tmp_path / "cargo"})


def python_on_glibc217():
    environment = open_target(open_context(), "glibc217", PythonVersion.parse("3.8")).environment
    environment.prepare()
    return Path(environment.interpreter[0])


def root_cause(log):
    return sitewheels("explain", "--json", stdin=log).json["findings"][0]


def test_rust_too_old():
    # Rust 1.41 takes minutes to unpack, so its log is a recorded one, and the live failure is 1.53's on a newer crate.
    recorded = root_cause((ROOT / "tests/logs/rust-too-old.log").read_text())
    assert (recorded["rule"], recorded["values"]["have"]) == ("rust-too-old", "1.41.0")
    write_crate(manifest='edition = "2021"')
    live = root_cause(output_of("cargo build --offline", PATH=software("rust/1.53.0")))
    assert (live["rule"], live["values"]["needs"]) == ("rust-too-old", "1.56")
    assert "module load StdEnv/2020 gcc/9.3.0 rust/1.96.0" in live["cure"]

    user.write_site(stacks={"old": {"modules": user.TOOLCHAIN}})
    asked = ["--stack", "old", "--python", "3.8", "--target", "glibc217"]
    releases = doctor(*asked)["stack old", "releases"]
    assert releases["status"] == "warning"
    assert "0.13.3: Rust >=1.65" in releases["evidence"]
    assert "rust/1.96.0" in releases["cure"]
    refused = sitewheels("build", "tokenizers==0.13.3", *asked, expect=3).err
    assert "has Rust 1.53.0" in refused
    assert "rust/1.96.0" in refused
    assert "> compile" not in refused


def test_glibc_version_not_found_while_compiling_a_proc_macro(tmp_path):
    # As on CentOS 7 with rustup: rustc runs on glibc 2.17, and the C compiler links for a newer one.
    real = Path(shutil.which("rustc", path=software("rust/1.53.0"))).resolve()
    libraries = sysroot_libraries(python_on_glibc217().parents[1])
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").symlink_to(real.parents[1] / "lib")
    rustc = shutil.copy(real, tmp_path / "bin")
    patchelf("--set-interpreter", libraries / "ld-2.17.so", rustc)
    patchelf("--force-rpath", "--set-rpath", f"{libraries}:{real.parents[1] / 'lib'}", rustc)

    macro = "#[proc_macro]\npub fn same(t: proc_macro::TokenStream) -> proc_macro::TokenStream { t }"
    write_crate(macro, 'edition = "2018"\n[lib]\nproc-macro = true', "paste")
    write_crate("paste::same!();", 'edition = "2018"\n[dependencies]\npaste = { path = "paste" }')
    found = root_cause(output_of("cargo build --offline -v", PATH=software("rust/1.53.0", "gcc/host"), RUSTC=rustc))
    assert (found["rule"], found["values"]["crate"]) == ("glibc-proc-macro", "paste")
    assert f"GLIBC_{found['values']['needs']}' not found" in found["evidence"]

    stack = {"modules": ["StdEnv/2020", "gcc/host", "rust/1.53.0", "python/3.8"], "env": {"RUSTC": rustc}}
    user.write_site(stacks={"mixed": stack})
    asked = ["--stack", "mixed", "--python", "3.8", "--target", "here"]
    checks = doctor(*asked, expect=3)
    assert checks["stack mixed", "C"]["status"] == "passed"
    assert checks["stack mixed", "Rust"]["status"] == "failed"
    assert "rustc cannot load a proc-macro" in checks["stack mixed", "Rust"]["cure"]
    refused = sitewheels("build", PROJECTS / "witness", *asked, expect=3).err
    assert "rustc cannot load a proc-macro" in refused
    assert "> compile" not in refused


def test_glibc_version_not_found_at_import():
    write_crate("#[no_mangle]\npub extern fn PyInit_sample() { std::thread::spawn(|| ()); }")
    script = f"rustc --crate-type cdylib src/lib.rs -o sample.so && {python_on_glibc217()} -c 'import sample'"
    found = root_cause(output_of(script, PATH=software("rust/1.53.0", "gcc/host")))
    assert found["rule"] == "glibc-at-import"
    assert f"GLIBC_{found['values']['needs']}' not found" in found["evidence"]
    assert "sitewheels repair" in found["cure"]

    user.write_site(stacks={"new": {"modules": ["StdEnv/2020", "gcc/host", "rust/1.53.0", "python/3.8"]}})
    checks = doctor("--stack", "new", "--python", "3.8")
    assert checks["target here", "load"]["status"] == "passed"
    load = checks["target glibc217", "load"]
    assert (load["status"], load["detail"]) == ("warning", "C, C++, Rust from stack new loaded only after repair")
    assert "GLIBC_2." in load["evidence"]
