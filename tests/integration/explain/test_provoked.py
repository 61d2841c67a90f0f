"""Each kind of failure, provoked with the real tools; the slow ones were recorded, each with its command, in logs/."""

import shlex
import socket
import struct
import sys
from pathlib import Path

import pytest
from cluster import modules, user
from support import ROOT, kept, upstream_wheel
from support.failures import mounted, output_of, rules_in, software, without_locks, write_crate
from support.provocations import EMPTY, LOAD, MISUSES, SCRIPTS, SHARED, TOKENIZER
from support.wheels import make_wheel

from sitewheels.explain.matcher import explain_text
from sitewheels.wheel.archive import unpack

pytestmark = [pytest.mark.network, pytest.mark.compiler]


@pytest.fixture(autouse=True)
def login(monkeypatch, tmp_path):
    path = f"{software('rust/1.96.0').removesuffix(':/usr/bin:/bin')}:{Path(sys.executable).parent}:/usr/bin:/bin"
    user.log_in(monkeypatch, {**modules.module_environment(), "PATH": path, "CARGO_HOME": tmp_path / "cargo"})
    write_crate(manifest='edition = "2018"\n[lib]\ncrate-type = ["cdylib"]\n')


def assert_root(rule, log):
    assert rules_in(log)[:1] == [rule], log


@pytest.mark.parametrize("rule", SCRIPTS)
def test_scripts(rule):
    assert_root(rule, output_of(SCRIPTS[rule]))


@pytest.mark.parametrize("log", sorted((ROOT / "tests" / "logs").glob("*.log")), ids=lambda log: log.stem)
def test_recorded(log):
    assert_root(log.stem, log.read_text())


def test_a_good_build_has_no_cause():
    log = output_of("echo 'fn unused() {}' >src/lib.rs; cargo build --offline -vv")
    assert "Finished" in log
    assert rules_in(log) == []


def test_pip_with_no_rust():
    log = output_of(
        f"cp -r {ROOT}/tests/projects/witness .; {sys.executable} -m pip wheel ./witness", PATH="/usr/bin:/bin"
    )
    assert_root("no-rust", log)
    assert "sitewheels build witness" in explain_text(log)[0].hint


def test_an_old_cargo_and_a_new_lock():
    (finding,) = explain_text(
        output_of(f"cargo generate-lockfile --offline; PATH={software('rust/1.53.0')} cargo build")
    )
    assert (finding.name, finding.values["needs"]) == ("rust-too-old", "1.78")


def test_an_index_that_cannot_be_reached():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        alone = {"PIP_CONFIG_FILE": "/dev/null", "no_proxy": "127.0.0.1"}
        assert_root("no-network", output_of(f"python -m pip download --isolated --retries 1 -i {index} thing", **alone))
        write_crate(manifest='[dependencies]\nthing = { version = "1", registry = "own" }')
        log = output_of("cargo fetch", CARGO_REGISTRIES_OWN_INDEX=f"sparse+{index}", CARGO_NET_RETRY=0, **alone)
        assert_root("no-network", log)


@pytest.mark.parametrize(("options", "rule"), [("noexec", "noexec"), ("size=64k", "disk-full")])
@pytest.mark.namespaces
def test_the_build_directory(options, rule):
    Path("build.rs").write_text("fn main() {}")
    assert_root(rule, output_of(f"{shlex.join(mounted('target', options))} cargo build --offline"))


def test_no_locks():
    assert_root("no-locks", output_of("rustc --crate-type lib -Cincremental=i src/lib.rs", LD_PRELOAD=without_locks()))


@pytest.mark.namespaces
def test_apptainer_without_user_namespaces():
    # The limit belongs to the namespace that this makes, not to the machine.
    script = "echo 0 >/proc/sys/user/max_user_namespaces; mkdir image; apptainer exec --userns image true"
    assert_root("no-user-namespaces", output_of(f"unshare -r sh -c '{script}'", PATH=software("apptainer/1")))


def test_a_misaligned_library():
    output_of(f"{EMPTY} -o sample.so")
    data = bytearray(Path("sample.so").read_bytes())
    struct.pack_into("<Q", data, 64 + 56 + 8, 0x1008)  # the second segment's offset
    Path("sample.so").write_bytes(data)
    assert_root("patchelf-damage", output_of(LOAD))


def test_a_newer_libstdcxx():
    # Its headers ask for a symbol version that the stand-in for an old libstdc++ lacks.
    Path("versions").write_text("GLIBCXX_3.4 { global: *; };")
    script = (
        "printf '#include <string>\\nstd::string f(const char *s) { return s; }' >a.cc\n"
        "g++ -shared -fPIC a.cc -o sample.so\n"
        f"{EMPTY} -Wl,--version-script=versions -o libstdc++.so.6; LD_LIBRARY_PATH=. {LOAD}"
    )
    assert_root("libstdc++-too-old", output_of(script))


@pytest.mark.parametrize(
    ("rule", "source", "more"),
    [("too-recent-symbols", "long f(void *p) { return getrandom(p, 1, 0); }", ""),
     ("library-not-located", "", "-Wl,--no-as-needed -L. -lgone -lc")],
)  # fmt: skip
def test_auditwheel(rule, source, more):
    Path("tree").mkdir()
    Path("sample.c").write_text(f"#include <sys/random.h>\n{source}\n")
    output_of(f"{EMPTY} -o libgone.so; {SHARED} sample.c {more} -o tree/sample.so; rm libgone.so")
    make_wheel("sample", "1", "py3-none-linux_x86_64", tree="tree")
    assert_root(rule, output_of("python -m auditwheel repair --plat manylinux_2_17_x86_64 *.whl"))


@pytest.mark.parametrize("rule", MISUSES)
def test_tokenizers_at_run_time(rule, monkeypatch):
    monkeypatch.delenv("TOKENIZERS_PARALLELISM", raising=False)
    wheel = upstream_wheel("tokenizers==0.19.1")
    installed = kept(f"unpacked-{wheel.stem}", lambda directory: unpack(wheel, directory))
    Path("job.py").write_text(TOKENIZER + MISUSES[rule])
    assert_root(rule, output_of("python -B job.py", PATH=software("python/3.11"), PYTHONPATH=installed))
