"""Each kind of failure, provoked with the real tools; the slow ones were recorded, each with its command, in logs/."""

import shlex
import socket
import struct
import sys
from pathlib import Path

import pytest
from cluster import modules, user
from doctor_support import mounted, output_of, require_namespaces, rules_in, software, without_locks, write_crate
from support import ROOT, kept, upstream_wheel

from sitewheels import wheels
from sitewheels.diagnose.explain import explain_text

SHARED = "gcc -shared -fPIC -x c"
EMPTY = f"{SHARED} /dev/null"
LOAD = "python -c 'import sample'"
BIG_TLS = "__thread char a[1<<20]; int f() { return *a; }"
CAST = "pub fn f(x: &u8) { let w = x as *const u8 as *mut u8; unsafe { *(&mut *w) = 1 } }"
KILLER = '#!/bin/sh\ncase $* in *lib.rs*) kill -9 $$;; esac\nexec "$@"\n'

SCRIPTS = {
    "no-module-command": "env -i bash -c 'module load rust; cargo build'",
    "no-modulepath": "MODULEPATH= $LMOD_CMD bash load rust",
    "unknown-module": "$LMOD_CMD bash load rust/0.1",
    "unbound-variable": "bash -uc 'echo $LD_LIBRARY_PATH_modshare'",
    "unsupported-wheel": "touch a-1-cp27-cp27mu-linux_i686.whl; python -m pip install --no-index a-1*.whl",
    "no-wheel": "python -m pip install --isolated --no-index tokenizers==0.10.3",
    "no-build-backend": f"python -m pip wheel --no-index {ROOT}/tests/projects/tiny-maturin",
    "missing-library": f"{EMPTY} -o libgone.so; {EMPTY} -Wl,--no-as-needed -L. -lgone -o sample.so; {LOAD}",
    "wrong-python": f"echo 'extern int _PyGone; int *p = &_PyGone;' | {SHARED} - -o sample.so; {LOAD}",
    "static-tls": f"echo '{BIG_TLS}' | {SHARED} -ftls-model=initial-exec - -o sample.so; {LOAD}",
    "illegal-instruction": "ulimit -c 0; echo 'int main() { __builtin_trap(); }' | gcc -x c -; ./a.out; true",
    "no-cc": "RUSTFLAGS=-Clinker=x86_64-linux-cc cargo build --offline",
    "rust-too-old": "sed -i '2a rust-version = \"1.999\"' Cargo.toml; cargo build --offline",
    "rust-too-new": f"echo '{CAST}' >src/lib.rs; cargo build --offline",
    "needs-nightly": "echo '#![feature(specialization)]' >src/lib.rs; cargo build --offline",
    "stale-lock": "cargo generate-lockfile --offline; sed -i s/1.0.0/2.0.0/ Cargo.toml; cargo build --offline --locked",
    "out-of-memory": f"echo {shlex.quote(KILLER)} >w; chmod +x w; RUSTC_WRAPPER=$PWD/w cargo build --offline",
    "rust-lld": "RUSTFLAGS=-lgone cargo build --offline",
    "build-script": "echo 'fn main() { panic!() }' >build.rs; cargo build --offline",
    "inherited-lto": (
        "echo 'void onig_region_free() {}' | gcc -c -flto -x c - -o onig.o; ar rcS libonig.a onig.o\n"
        "echo 'extern \"C\" { fn onig_region_free(); } #[no_mangle] pub unsafe fn f() { onig_region_free() }' >a.rs\n"
        f"rustc --crate-type cdylib -L. -lstatic=onig a.rs -o sample.so; {LOAD}"
    ),
    "host-leak": (
        "export HOME=$PWD; python=$(python -c 'import sys; print(sys._base_executable)')\n"
        "site=$($python -m site --user-site); mkdir -p $site/hub; echo 'from os import gone' >$site/hub/__init__.py\n"
        "$python -c 'import hub'"
    ),
}  # fmt: skip


@pytest.fixture(autouse=True)
def login(host_gcc, monkeypatch, tmp_path):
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
    assert "sitewheels build witness" in explain_text(log)[0].cure


def test_an_old_cargo_and_a_new_lock():
    (finding,) = explain_text(
        output_of(f"cargo generate-lockfile --offline; PATH={software('rust/1.53.0')} cargo build")
    )
    assert (finding.rule, finding.values["needs"]) == ("rust-too-old", "1.78")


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
def test_the_build_folder(options, rule):
    Path("build.rs").write_text("fn main() {}")
    assert_root(rule, output_of(f"{shlex.join(mounted('target', options))} cargo build --offline"))


def test_no_locks():
    assert_root("no-locks", output_of("rustc --crate-type lib -Cincremental=i src/lib.rs", LD_PRELOAD=without_locks()))


def test_apptainer_without_user_namespaces():
    require_namespaces()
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
    info = Path("tree/sample-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sample\nVersion: 1\n")
    (info / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n")
    Path("sample.c").write_text(f"#include <sys/random.h>\n{source}\n")
    output_of(f"{EMPTY} -o libgone.so; {SHARED} sample.c {more} -o tree/sample.so; rm libgone.so")
    wheels.pack(Path("tree"), Path("sample-1-py3-none-linux_x86_64.whl"))
    assert_root(rule, output_of("python -m auditwheel repair --plat manylinux_2_17_x86_64 *.whl"))


TOKENIZER = """\
import os, pickle, resource, threading
from tokenizers import Tokenizer, models, pre_tokenizers
tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
"""
MISUSES = {
    "forked": "tokenizer.encode_batch(['ab'] * 9)\nif os.fork(): os.wait()",
    "tokenizer-file-newer": 'Tokenizer.from_str(tokenizer.to_str().replace(\'"a b"\', \'["a", "b"]\'))',
    "custom-component": "tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(1)\npickle.dumps(tokenizer)",
    "thread-pool": (
        "os.environ.update(RAYON_NUM_THREADS='9', RUST_MIN_STACK=str(1 << 32))\n"
        "resource.setrlimit(resource.RLIMIT_AS, (1 << 31, 1 << 31))\ntokenizer.encode_batch(['ab'] * 9)"
    ),
    "already-borrowed": (
        "class Setter:\n    def pre_tokenize(self, text): tokenizer.enable_truncation(5)\n"
        "tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(Setter())\ntokenizer.encode('ab')"
    ),
}


@pytest.mark.parametrize("rule", MISUSES)
def test_tokenizers_at_run_time(rule, monkeypatch):
    monkeypatch.delenv("TOKENIZERS_PARALLELISM", raising=False)
    wheel = upstream_wheel("tokenizers==0.19.1")
    installed = kept(f"unpacked-{wheel.stem}", lambda folder: wheels.unpack(wheel, folder))
    Path("job.py").write_text(TOKENIZER + MISUSES[rule])
    assert_root(rule, output_of("python -B job.py", PATH=software("python/3.11"), PYTHONPATH=installed))
