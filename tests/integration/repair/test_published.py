"""Published wheels that have no build for glibc 2.17, doing real work there after `repair`."""

from pathlib import Path

import pytest
from support import sitewheels, upstream_wheel
from support.elf import answers, names_in

from sitewheels.config.context import open_context
from sitewheels.environments.stacks import Needs, portable_prefix

pytestmark = pytest.mark.network
TIKTOKEN = """
from tiktoken import Encoding
ranks = {bytes([n]): n for n in range(256)} | {b"he": 256, b"ll": 257, b"hell": 258}
encoding = Encoding("own", pat_str=r"\\w+|\\W", mergeable_ranks=ranks, special_tokens={})
print(encoding.encode_batch(["hello", "he"] * 50, num_threads=4)[-2:], encoding.decode([258, 111]))
"""
H5PY = """
import h5py, numpy
with h5py.File("data.h5", "w") as file:
    file.create_dataset("d", data=numpy.arange(1000) / 4, scaleoffset=2, dtype="f4", compression="gzip")
print(h5py.File("data.h5")["d"][:].sum())
"""
SENTENCEPIECE = """
import io, sentencepiece as sp
lines, model = [f"the node {n} runs job {n * 7}" for n in range(300)], io.BytesIO()
sp.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=model, vocab_size=40, minloglevel=2)
processor = sp.SentencePieceProcessor(model_proto=model.getvalue())
print(processor.decode(processor.encode(lines, num_threads=2, enable_sampling=True, alpha=0.1, nbest_size=-1)) == lines)
"""


def newer_wheel(requirement, machine="x86_64"):
    return upstream_wheel(requirement, platforms=(f"manylinux_2_28_{machine}", f"manylinux2014_{machine}"))


def repaired(wheel, *flags):
    return Path(sitewheels("repair", wheel, *flags, "--json").json["wheels"][0]["wheel"])


@pytest.mark.parametrize(
    ("requirement", "code", "beside", "output"),
    [
        ("tiktoken==0.14.0", TIKTOKEN, [], "[[258, 111], [256]] hello"),
        ("h5py==3.16.0", H5PY, ["numpy==2.2.6"], "124875.0"),
        ("sentencepiece==0.2.3", "import ctypes; ctypes.CDLL('libstdc++.so.6')" + SENTENCEPIECE, [], "True"),
    ],
    ids=["tiktoken", "h5py", "sentencepiece"],
)
def test_a_wheel_works_after_lowering(requirement, code, beside, output):
    wheel, others = newer_wheel(requirement), list(map(upstream_wheel, beside))
    assert "version `" in answers(wheel, code, others)[0]
    lowered = repaired(wheel, "--glibc", "2.17")
    assert "manylinux_2_17" in lowered.name
    assert answers(lowered, code, others) == [output, output]


def test_sentencepiece_uses_a_cxx_runtime_that_is_offered():
    wheel = newer_wheel("sentencepiece==0.2.3")
    refusal = sitewheels("repair", wheel, "--glibc", "2.17", "--rpath", "/opt", expect=1).err
    assert all(words in refusal for words in ("libstdc++.so.6", "_ZdlPvm@CXXABI_1.3.9", "--rpath DIR"))
    runtime = portable_prefix(open_context(), Needs()) / "lib"
    for flags in (["--target", "glibc217"], ["--glibc", "2.17"]):
        lowered = repaired(wheel, *flags, "--rpath", runtime)
        assert lowered.name.endswith("-linux_x86_64.whl")
        assert not any("libstdc++" in name for name in names_in(lowered))
        assert answers(lowered, SENTENCEPIECE) == ["True", "True"]


@pytest.mark.parametrize(
    ("requirement", "machine", "floor"),
    [("tiktoken==0.14.0", "aarch64", 28), ("markupsafe==3.0.2", "aarch64", 17), ("orjson==3.10.7", "ppc64le", 17)],
)
def test_check_reads_other_machines(requirement, machine, floor):
    wheel = newer_wheel(requirement, machine)
    (found,) = sitewheels("check", wheel, "--glibc", "2.17", "--json", expect=int(floor > 17)).json["wheels"]
    assert (found["machine"], found["glibc"]) == (machine, f"2.{floor}")
    assert f"it is for {machine}, and the target is x86_64" in sitewheels("check", wheel, "--target=here", expect=1).out
