"""The site's own tokenizer.json files."""

import json
import pickle

import tokenizers
from sitewheels_probe.smoke import kit

from . import api

COMPONENTS = ("normalizer", "piece_normalizer", "pre_tokenizer", "post_processor", "decoder")


def check_file(path):
    try:
        tokenizer, took = kit.timed(lambda: api.ready(tokenizers.Tokenizer.from_file(path)))
    except Exception as error:
        unknown = _unknown_features(path)
        if not unknown:
            raise
        message = f"too new for tokenizers {tokenizers.__version__}, which cannot read its {', '.join(unknown)}"
        if path in kit.job()["required_files"]:
            raise kit.Failed(f"the file is {message}\n{error}") from None
        # A site keeps old releases for old code, and its list of files should not bar them.
        kit.WARNINGS.append(f"{kit.job()['originals'][path]} is {message}")
        raise kit.SkipTest(f"the file is {message}") from None

    def use(number, encoder=tokenizer):
        # One text a batch besides, because a file may pad to the longest.
        singles = [encoder.encode(text).ids for text in api.TEXTS]
        return [api.batch_ids(encoder), singles, [encoder.decode(ids) for ids in singles]]

    serial = use(0)
    if not any(serial[0]):
        raise kit.Failed("it gives no ids for any text")
    for result in kit.in_threads(use):
        kit.same("threads against a serial run", result, serial)
    for result in kit.in_workers("fork", use):
        kit.same("workers against a serial run", result, serial)
    kit.same("after pickling", use(0, pickle.loads(pickle.dumps(tokenizer))), serial)
    return f"{tokenizer.get_vocab_size()} tokens, loaded in {took}"


def _unknown_features(path):
    """Those parts of the file that this release refuses even in a sample tokenizer which it otherwise loads."""
    with open(path, encoding="utf-8") as file:
        document = json.load(file)
    base, model = api.sample("bpe"), document["model"]
    variants = {}
    if document.get("version", base["version"]) != base["version"]:
        variants[f"format {document['version']}"] = {"version": document["version"]}
    for name in COMPONENTS:
        if isinstance(document.get(name), dict):
            variants[f"{document[name].get('type')} {name}"] = {name: document[name]}
    if any(isinstance(merge, list) for merge in (model.get("merges") or [])[:1]):
        pairs = [merge.split(" ") for merge in base["model"]["merges"]]
        variants["merges written as pairs"] = {"model": {**base["model"], "merges": pairs}}
    options = {key: value for key, value in model.items() if isinstance(value, bool) and key not in base["model"]}
    if model.get("type") == "BPE" and options:
        variants[f"model options {'/'.join(options)}"] = {"model": {**base["model"], **options}}
    return [feature for feature, change in variants.items() if _loads(base) and not _loads({**base, **change})]


def _loads(document):
    try:
        api.ready(tokenizers.Tokenizer.from_str(json.dumps(document)))
    except Exception:
        return False
    return True
