"""Other packages that users combine with tokenizers, where the target has them or `--with` brings them."""

import json
import os
import pickle
import sys
import time

from sitewheels_probe.smoke import kit

from . import api
from .api import EXPECTED, KINDS, TEXTS

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HOME=os.path.abspath("hub"))
os.environ.update(HF_DATASETS_DISABLE_PROGRESS_BARS="1", HF_DATASETS_CACHE=os.path.abspath("datasets"))


def check_dill():
    return _through(kit.optional("dill"))


def check_cloudpickle():
    return _through(kit.optional("cloudpickle"))


def check_datasets_map():
    datasets, tokenizer = _working_datasets(), api.shared("wordpiece")
    api.expect_ids("before the map", tokenizer, "wordpiece")
    mapped = _mapped(datasets, lambda text: tokenizer.encode(text).ids)
    kit.same("ids from datasets.map(num_proc=2)", mapped, EXPECTED["wordpiece"]["ids"])
    return f"datasets {datasets.__version__}"


def check_transformers():
    transformers = _accepting_transformers()
    vocabulary = api.sample("wordpiece")["model"]["vocab"]
    with open("vocab.txt", "w", encoding="utf-8") as file:
        file.writelines(f"{token}\n" for token in [*sorted(vocabulary, key=vocabulary.get), "[MASK]"])
    for name, content in (("config", {"model_type": "bert"}), ("tokenizer_config", {"do_lower_case": True})):
        with open(f"{name}.json", "w") as file:
            json.dump(content, file)
    fast, times = _load_fast_and_slow(transformers, os.getcwd())
    kit.same("ids from AutoTokenizer", fast(TEXTS)["input_ids"], EXPECTED["wordpiece"]["ids"])
    padded = fast(TEXTS, padding="max_length", truncation=True, max_length=12)["input_ids"]
    kit.same("padded ids from AutoTokenizer", padded, api.at_length(12))
    return f"transformers {transformers.__version__}: {times}"


def check_transformers_load(path):
    transformers, directory = _accepting_transformers(), os.path.dirname(kit.job()["originals"][path])
    if not os.path.exists(os.path.join(directory, "tokenizer_config.json")):
        raise kit.SkipTest("the target sees no tokenizer_config.json beside the file")
    try:
        fast, times = _load_fast_and_slow(transformers, directory)
    except Exception as error:  # the file's own check decides whether the wheel is to blame
        raise kit.SkipTest(f"transformers cannot load {directory}: {error}") from None
    kit.same("a batch against single texts", fast(TEXTS)["input_ids"], [fast(text)["input_ids"] for text in TEXTS])
    return times


def hazard_transformers_bound():
    """Publish a release within the bound too, and have users pin it."""
    return _outside_bound()


def hazard_transformers_first_use():
    """Run `from transformers import AutoTokenizer` in the main thread before starting others."""
    _need_transformers()

    def first_use(number):
        # The threads to suffer are those that arrive while the first one is importing.
        deadline = time.monotonic() + 5
        while number and "transformers" not in sys.modules and time.monotonic() < deadline:
            time.sleep(0.001)
        try:
            import transformers

            return "" if transformers.AutoTokenizer else "no AutoTokenizer"
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    errors = list(filter(None, kit.in_threads(first_use, 8)))
    if first_use(0):
        raise kit.SkipTest(f"transformers does not work even without threads: {first_use(0)}")
    return f"the first use of AutoTokenizer in threads gives {errors[0]}" if errors else ""


def hazard_mistral_common_pickle():
    """Install mistral-common 1.6.3 or later."""
    tokenizer = kit.optional("mistral_common.tokens.tokenizers.mistral").MistralTokenizer.v3()

    def encode(text):
        return tokenizer.instruct_tokenizer.tokenizer.encode(text, bos=True, eos=False)

    try:
        datasets = _working_datasets()
    except kit.SkipTest:
        datasets = None
    attempt = "datasets.map(num_proc=2) with a MistralTokenizer" if datasets else "pickling a MistralTokenizer"
    try:
        _mapped(datasets, encode) if datasets else pickle.loads(pickle.dumps(tokenizer))
    except (pickle.PicklingError, TypeError) as error:
        return f"{attempt} gives {type(error).__name__}: {str(error)[:90]}"
    return ""


def _through(pickler):
    for kind in KINDS:
        tokenizer = api.shared(kind)
        restored = pickler.loads(pickler.dumps(lambda captured=tokenizer: captured))()
        api.expect_ids(f"after {pickler.__name__}", restored, kind)
    return f"{pickler.__name__} {pickler.__version__}"


def _working_datasets():
    """Some releases of datasets, dill and pyarrow cannot map anything together, which is not the wheel's fault."""
    datasets = kit.optional("datasets")
    try:
        _mapped(datasets, len)
    except Exception as error:
        raise kit.SkipTest(f"datasets.map fails even with no tokenizer: {type(error).__name__}: {error}") from None
    return datasets


def _mapped(datasets, encode):
    rows = datasets.Dataset.from_dict({"text": TEXTS}).map(lambda row: {"ids": encode(row["text"])}, num_proc=2)
    return [row["ids"] for row in rows]


def _outside_bound():
    import importlib.util

    if not importlib.util.find_spec("transformers"):
        raise kit.SkipTest("transformers is not installed")
    metadata, parse = kit.optional("importlib.metadata"), kit.optional("packaging.requirements").Requirement
    ours = metadata.version("tokenizers")
    for wanted in map(parse, metadata.requires("transformers") or ()):
        if wanted.name == "tokenizers" and not wanted.marker and not wanted.specifier.contains(ours, prereleases=True):
            return f"transformers {metadata.version('transformers')} needs {wanted}, and refuses {ours}"
    return ""


def _need_transformers():
    refusal = _outside_bound()
    if refusal:
        raise kit.SkipTest(refusal)


def _accepting_transformers():
    _need_transformers()
    kit.optional("transformers.models.auto.tokenization_auto")
    return kit.optional("transformers")


def _load_fast_and_slow(transformers, directory):
    auto = transformers.AutoTokenizer
    auto.from_pretrained(directory, trust_remote_code=False)  # imports the model's classes, which is not load time
    fast, took = kit.timed(lambda: auto.from_pretrained(directory, trust_remote_code=False))
    if not fast.is_fast:
        raise kit.Failed(f"transformers fell back to the slow {type(fast).__name__}")
    try:
        slow, slow_took = kit.timed(lambda: auto.from_pretrained(directory, use_fast=False, trust_remote_code=False))
        other = "no slow class" if slow.is_fast else f"slow class {slow_took}"
    except Exception as error:
        other = f"slow class unusable ({type(error).__name__})"
    return fast, f"fast class loaded in {took}, {other}"
