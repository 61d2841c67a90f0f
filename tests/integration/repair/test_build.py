"""The repair stage as `build` drives it."""

import shutil
from pathlib import Path

import pytest
from cluster import modules, user
from support import sitewheels
from support.elf import answers, compile_c, names_in

from sitewheels.wheel.record import load_record

pytestmark = [pytest.mark.network, pytest.mark.compiler]
CODE = "import witness; print(witness.ANSWER)"
HOST_GCC = ["StdEnv/2020", "gcc/host", "rust/1.96.0", "python/{python}"]


def built():
    (wheel,) = Path("dist").rglob("*.whl")
    return wheel


def test_a_rust_extension_linked_on_this_machines_glibc_passes_on_the_old_one_only_after_repair(monkeypatch):
    user.log_in_with(monkeypatch, "lmod")
    user.write_site(stacks={"new": {"modules": HOST_GCC}})
    project = user.witness()
    sitewheels("build", project, "--stack", "new", "--target", "here", "--python", "3.11")
    wheel = built()
    assert "version `GLIBC_2." in answers(wheel, CODE)[0]
    sitewheels("smoke", wheel, "--target", "glibc217", expect=1)

    (done,) = sitewheels("repair", wheel, "--glibc", "2.17", "--out", "lowered", "--json").json["wheels"]
    sitewheels("smoke", done["wheel"])
    shutil.rmtree("dist")
    sitewheels("build", project, "--stack", "new", "--python", "3.11")
    assert "manylinux_2_17" in built().name
    assert any("pthread_create@GLIBC_2.34" in edit for edit in load_record(built()).repairs)


@pytest.mark.parametrize("mode", ["portable", "site"])
def test_an_extension_linked_to_a_modules_library_imports_with_no_module_loaded(monkeypatch, mode):
    library = compile_c("software/lib/libanswer.so", "long answer(void) { return 42; }")
    lines = [f"prepend-path {name} {library.parent}" for name in ("LIBRARY_PATH", "LD_LIBRARY_PATH")]
    modules.write_module(Path("modules"), "answer/1", *lines)
    user.log_in_with(monkeypatch, "lmod")
    user.write_site(stacks={"it": {"modules": [*HOST_GCC, "answer/1"], "module_paths": ["modules"], "rpath": mode}})
    source = user.witness() / "src" / "lib.rs"
    linked = '#[link(name = "answer")] extern "C" { fn answer() -> c_long; }\n'
    source.write_text(source.read_text().replace("6 * 7", "answer()") + linked)

    sitewheels("build", "./witness", "--stack", "it", "--python", "3.11")
    assert answers(built(), CODE) == ["42", "42"]
    copied = mode == "portable"
    assert any("libanswer" in name for name in names_in(built())) == copied
    assert built().name.endswith("manylinux_2_17_x86_64.whl" if copied else "-linux_x86_64.whl")
    library.unlink()
    assert (answers(built(), CODE) == ["42", "42"]) == copied
