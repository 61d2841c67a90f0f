"""Every pattern in docs/hazards.md, run as printed against the release that has the hazard."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import support
from support.smoke import SAMPLES, other_packages, upstream
from support.wheels import write

from sitewheels.smoke.install import install_wheel

pytestmark = pytest.mark.network
SETTING = f"""
import json, os, sys, tokenizers
from concurrent.futures import ThreadPoolExecutor
EXPECTED = json.load(open({str(SAMPLES / "expected.json")!r}))
TEXTS, IDS = EXPECTED["texts"], EXPECTED["wordpiece"]["ids"]
def sample(kind):
    loaded = tokenizers.Tokenizer.from_file(f"{SAMPLES}/{{kind}}.json")
    return loaded.compile() if hasattr(loaded, "compile") else loaded
"""
IN_THREADS = """
sys.setswitchinterval(1e-5)
lengths = [8, 9, 10, 11] * 25
batches = ThreadPoolExecutor(4).map(lambda length: encode(TEXTS, length), lengths)
assert [set(map(len, batch)) for batch in batches] == [{length} for length in lengths]
"""
AFTER_FORK = """
os.environ["TOKENIZERS_PARALLELISM"] = "true"
assert encode(TEXTS) == IDS
assert encode_in_workers([TEXTS] * 4) == [IDS] * 4
"""
KEEPS_SETTING = """
assert encode_in_workers(["a [SEP]"]) == [encode("a [SEP]")] != [sample("wordpiece").encode("a [SEP]").ids]
"""
STREAMS = """
for kind in ("bpe", "unigram"):
    for ids, text in zip(EXPECTED[kind]["ids"][:-1], EXPECTED[kind]["decoded"]):
        assert "".join(stream(sample(kind), ids)) == text, text
"""
NO_ROOM = """
import resource
tokenizer = sample("wordpiece")
if not os.getuid():
    os.setuid(65534)
resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
assert [each.ids for each in tokenizer.encode_batch(TEXTS)] == IDS
"""
LOADS = 'assert [each(TEXTS)["input_ids"] for each in load_all(["."] * 8)] == [IDS] * 8'
CONVERTS = 'convert_once(".")\nassert [each.ids for each in load().encode_batch(TEXTS)] == IDS'

# For each block of the page, in order: the releases to run it on, and what must then hold.
TRIALS = {
    "copy": (["0.22.2", "0.23.3"], IN_THREADS),
    "lock": (["0.22.2", "0.23.3"], IN_THREADS),
    "fork": (["0.13.3", "0.23.3"], AFTER_FORK),
    "factory": (["0.23.3"], KEEPS_SETTING),
    "first use": (["0.23.3"], LOADS),
    "stream": (["0.23.3"], STREAMS),
    "old stream": (["0.13.3", "0.21.0"], STREAMS),
    "process limit": (["0.23.3"], NO_ROOM),
    "start-up": (["0.23.3"], CONVERTS),
    "1.0": (["1.0.0"], IN_THREADS + STREAMS),
}


@pytest.mark.parametrize(("name", "version"), [(name, each) for name in TRIALS for each in TRIALS[name][0]])
def test_pattern(name, version):
    blocks = re.findall(r"```python\n(.*?)```", (support.ROOT / "docs" / "hazards.md").read_text(), re.DOTALL)
    pattern = dict(zip(TRIALS, blocks, strict=True))[name]
    write("user.py", f"{pattern}\nif __name__ == '__main__':{textwrap.indent(SETTING + TRIALS[name][1], '    ')}")
    shutil.copy(SAMPLES / "wordpiece.json", "tokenizer.json")
    write("tokenizer_config.json", '{"tokenizer_class": "PreTrainedTokenizerFast"}')
    path = [
        install_wheel(upstream(version), Path("installed")),
        *([other_packages()] if "transformers" in pattern else []),
    ]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path)), "HF_HUB_OFFLINE": "1"}
    env.pop("SLURM_CPUS_PER_TASK", None)
    done = subprocess.run([sys.executable, "user.py"], env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
