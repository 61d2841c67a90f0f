"""What decides the verdict. Every check compares results, since some releases go wrong without raising."""

import copy
import pickle
import tempfile
import threading

import tokenizers
from sitewheels_probe.smoke import kit

from . import api
from .api import EXPECTED, KINDS, TEXTS

ROUNDS = 15
# 1.0 is some twenty times as fast, and keeps small batches from its pool.
BATCH_TIMES = 40 if api.COMPILES else 2


def work(number):
    """What the standard checks repeat in threads and workers, on tokenizers that all threads share read-only."""
    results = []
    for kind in KINDS:
        tokenizer, expected = api.shared(kind), EXPECTED[kind]
        api.expect_ids("of a batch", tokenizer, kind, BATCH_TIMES)
        for step in range(len(TEXTS)):
            at = (number + step) % len(TEXTS)
            ids = tokenizer.encode(TEXTS[at]).ids
            kit.same(f"{kind} ids of {TEXTS[at]!r}", ids, expected["ids"][at])
            kit.same(f"{kind} text decoded from them", tokenizer.decode(ids), expected["decoded"][at])
            results.append(ids)
    return results


def check_ids():
    work(0)
    for kind in KINDS:
        tokenizer, expected = api.shared(kind), EXPECTED[kind]
        kit.same(f"{kind} ids of a pair", api.batch_ids(tokenizer, [(TEXTS[0], TEXTS[6])]), [expected["pair"]])
        kit.same(f"{kind} ids of no text", tokenizer.encode("", add_special_tokens=False).ids, [])
        if not api.COMPILES:
            kit.same(
                f"{kind} offsets", [list(each) for each in tokenizer.encode(TEXTS[2]).offsets], expected["offsets"]
            )


def check_vocabulary_and_masks():
    tokenizer, vocabulary = api.shared("wordpiece"), api.sample("wordpiece")["model"]["vocab"]
    kit.same("the vocabulary", tokenizer.get_vocab(), vocabulary)
    kit.same("its size", tokenizer.get_vocab_size(), len(vocabulary))
    kit.same("ids of its tokens", list(map(tokenizer.token_to_id, vocabulary)), list(vocabulary.values()))
    kit.same("tokens of its ids", list(map(tokenizer.id_to_token, vocabulary.values())), list(vocabulary))
    first, pair = EXPECTED["wordpiece"]["ids"][0], EXPECTED["wordpiece"]["pair"]
    (encoding,) = tokenizer.encode_batch([(TEXTS[0], TEXTS[6])])
    kit.same("type ids of a pair", encoding.type_ids, [int(at >= len(first)) for at in range(len(pair))])
    if not api.COMPILES:
        kit.same("tokens of a pair", encoding.tokens, list(map(tokenizer.id_to_token, pair)))
    padding = api.editable("wordpiece")
    api.set_length(padding, 24)
    masks = [each.attention_mask for each in api.ready(padding).encode_batch(TEXTS)]
    kit.same("attention masks", masks, [[int(each > 0) for each in ids] for ids in api.at_length(24)])


def check_round_trips():
    tokenizer = api.shared("bpe")
    long_text = "".join(map(chr, range(1, 0x3000, 7))) + " ".join(TEXTS) * 20
    for text in [*TEXTS, long_text]:
        kit.same("text through byte-level BPE and back", tokenizer.decode(tokenizer.encode(text).ids), text)
    for kind in KINDS:
        api.editable(kind).save("saved.json")
        api.expect_ids("after saving and loading", api.ready(tokenizers.Tokenizer.from_file("saved.json")), kind)


def check_parallel_batch():
    for kind in KINDS:
        api.expect_ids("of a large batch", api.shared(kind), kind, 25 * BATCH_TIMES)
        if not api.COMPILES:
            decoded = api.shared(kind).decode_batch(EXPECTED[kind]["ids"] * 10)
            kit.same(f"{kind} texts of a batch", decoded, EXPECTED[kind]["decoded"] * 10)


def check_copy_per_thread():
    original = api.editable("wordpiece")

    def use_own(number):
        own = copy.deepcopy(original)
        for length in range(8 + number, 8 + number + ROUNDS):
            _reconfigure_and_encode(own, length)

    kit.in_threads(use_own)
    api.expect_ids("of the original, after its copies changed", api.ready(original), "wordpiece")


def check_lock_while_reconfiguring():
    tokenizer, lock = api.editable("wordpiece"), threading.Lock()

    def take_turns(number):
        for _ in range(ROUNDS):
            with lock:
                _reconfigure_and_encode(tokenizer, 8 + number)

    kit.in_threads(take_turns)


def check_pickle():
    for kind in KINDS:
        api.expect_ids("after pickling", pickle.loads(pickle.dumps(api.shared(kind))), kind)
    encoding = pickle.loads(pickle.dumps(api.shared("bpe").encode(TEXTS[0])))
    kit.same("ids of a pickled encoding", encoding.ids, EXPECTED["bpe"]["ids"][0])
    tokenizer = api.editable("wordpiece")
    api.set_length(tokenizer, 12)
    for ids in kit.in_workers("spawn", _encode_with, api.ready(tokenizer)):
        kit.same("ids from a tokenizer that was sent to a worker", ids, api.at_length(12))


def check_streamed_decoding():
    try:
        api.expect_streams()
    except api.StreamLostItsPlace:
        raise kit.SkipTest("this release's DecodeStream has the hazard stream-panics") from None


def check_training():
    """Unigram's trainer is the only way into the C++ part."""
    if api.COMPILES:
        raise kit.SkipTest("this release does not train")
    models, trainers = tokenizers.models, tokenizers.trainers
    for model, trainer in ((models.BPE, trainers.BpeTrainer), (models.Unigram, trainers.UnigramTrainer)):
        tokenizer = tokenizers.Tokenizer(model())
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
        tokenizer.decoder = tokenizers.decoders.Metaspace()
        _train(tokenizer, TEXTS[:5] * 3, trainer(vocab_size=200, show_progress=False))
        ids = tokenizer.encode(TEXTS[0]).ids
        kit.same(f"text through a trained {model.__name__} and back", tokenizer.decode(ids), TEXTS[0])
        if len(ids) >= len(TEXTS[0]):
            raise kit.Failed(f"a trained {model.__name__} learnt no piece longer than a letter")


def _train(tokenizer, texts, trainer):
    if hasattr(tokenizer, "train_from_iterator"):
        tokenizer.train_from_iterator(texts, trainer)
        return
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:  # 0.9 trains only on files
        file.write("\n".join(texts))
        file.flush()
        tokenizer.train(trainer, [file.name])


def _reconfigure_and_encode(tokenizer, length):
    api.set_length(tokenizer, length)
    kit.same(f"ids at length {length}", api.batch_ids(api.ready(tokenizer)), api.at_length(length))


def _encode_with(number, tokenizer):
    return api.batch_ids(tokenizer)
