"""Whether a tokenizers wheel gives the same ids as upstream's wheel of its release."""

import json
import pydoc_data.topics
import subprocess
from pathlib import Path

from encode import model_file

from sitewheels import wheels
from sitewheels.context import Context
from sitewheels.environments.targets import open_target
from sitewheels.fetch.index import obtain
from sitewheels.fetch.resolve import choose_files
from sitewheels.files import shipped

MODELS = ("gpt2", "bert")
ENCODE = """\
import json, sys
sys.path.insert(0, sys.argv[1])
import tokenizers
assert tokenizers.__file__.startswith(sys.argv[1])
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[2])
tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
json.dump([encoding.ids for encoding in tokenizer.encode_batch(json.load(sys.stdin))], sys.stdout)
"""


def compare_ids(context: Context, wheel: Path, python: str) -> tuple[int, int]:
    """How many ids upstream gives for Python's manual and the smoke suite's texts, and how many texts differ."""
    facts = open_target(context, "here", python).facts()
    release = f"tokenizers=={wheels.parse_name(wheel.name).version.public}"
    (published,) = choose_files(context, [release], facts, dependencies=False)
    texts = json.loads((shipped("recipes") / "tokenizers" / "smoke" / "expected.json").read_bytes())["texts"]
    texts += "\n\n".join(pydoc_data.topics.topics.values()).split("\n\n")

    def ids(of: Path) -> list[list[int]]:
        with context.cache.scratch("ids") as folder:
            wheels.unpack(of, folder)
            commands = [[facts.executable, "-Ic", ENCODE, str(folder), model_file(model)] for model in MODELS]
            outputs = [subprocess.check_output(command, input=json.dumps(texts).encode()) for command in commands]
        return [row for output in outputs for row in json.loads(output)]

    theirs, ours = ids(obtain(context, published)), ids(wheel)
    return sum(map(len, theirs)), sum(one != other for one, other in zip(theirs, ours, strict=True))
