"""Trains a small model, and encodes and decodes with it."""

import functools
import io

import sentencepiece

LINES = [f"the {animal} jumps over the {other} number {number}" for number, (animal, other) in enumerate(
    [("quick fox", "lazy dog"), ("brown café cat", "sleepy owl"), ("wild zebra", "tiny mouse")] * 20
)]  # fmt: skip


@functools.lru_cache(maxsize=None)
def model():
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES), model_writer=written, vocab_size=80, model_type="bpe", minloglevel=2,
        character_coverage=1.0, num_threads=2,
    )  # fmt: skip
    return written.getvalue()


def work(number):
    processor = sentencepiece.SentencePieceProcessor(model_proto=model())
    text = f"the café fox jumps over the zebra {number}"
    ids = processor.encode(text)
    assert len(ids) < len(text), ids
    assert processor.decode(ids) == text, processor.decode(ids)
    return ids
