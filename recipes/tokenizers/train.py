"""The workload that the `pgo` profile measures: train.py [tokenizer.json...] [TEXT FILE...].

It runs offline on Python 3.8+, with the standard library and the instrumented wheel alone. What
it is not given it makes: a tokenizer of each common family, and text from Python's own files.
Code that never runs here is optimised for size, so the workload also touches the rarer calls.
"""

from __future__ import annotations

import base64
import importlib
import json
import math
import os
import pickle
import random
import re
import struct
import sys
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

tokenizers: Any = importlib.import_module("tokenizers")

TEXT_CHARACTERS = 1_000_000
# Accented Latin, Greek, Cyrillic, Arabic, Devanagari, kana, Han, Hangul, full-width and emoji.
SCRIPTS = (0xE0, 0x3B1, 0x430, 0x627, 0x92A, 0x3042, 0x4E00, 0xAC00, 0xFF41, 0x1F600)
SPECIAL = ["<unk>", "<s>", "</s>"]
SPACE = "\u2581"
WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def made_texts() -> list[str]:
    """Prose, code, and the same prose in other scripts."""
    prose = [part for topic in topics.values() for part in topic.split("\n\n")]
    modules = sorted(Path(os.__file__).parent.glob("[a-c]*.py"))
    code = [part for path in modules for part in path.read_text("utf-8").split("\n\n")]
    foreign = [
        text.translate({ord("a") + i: SCRIPTS[number % len(SCRIPTS)] + i for i in range(26)})
        for number, text in enumerate(prose[::5])
    ]
    documents = ["\n\n".join(prose[start : start + 30]) for start in range(0, len(prose), 100)]
    return prose + code[::3] + foreign + documents


def piece_counts(words: list[str]) -> dict[str, int]:
    """A vocabulary: the beginnings of common words and of their endings, by frequency."""
    counts: Counter[str] = Counter()
    for word, count in Counter(words).most_common(4000):
        for piece in (word[:12], word[-3:]):
            counts.update({piece[:end]: count for end in range(1, len(piece) + 1)})
        counts.update(word)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], len(item[0]))))


def numbered(pieces: list[str]) -> dict[str, int]:
    return {piece: number for number, piece in enumerate(dict.fromkeys(SPECIAL + pieces))}


def bpe(words: list[str], alphabet: list[str]) -> dict[str, Any]:
    pieces = list(piece_counts(words))
    merges = [f"{piece[:-1]} {piece[-1]}" for piece in pieces if len(piece) > 1]
    return {"type": "BPE", "vocab": numbered(alphabet + pieces), "merges": merges}


def byte_alphabet() -> list[str]:
    """The character that stands for each byte in a byte-level vocabulary."""
    spare = iter(range(256, 512))
    return [chr(b if 32 < b < 127 or 160 < b != 173 else next(spare)) for b in range(256)]


def character_map() -> str:
    """NFKC for a few characters, as the double-array trie that SentencePiece models carry."""
    characters = map(chr, [*range(0xA0, 0xC0), *range(0xFF01, 0xFF5F)])
    rules = {"\n": " ", "\t": " ", **{c: unicodedata.normalize("NFKC", c) for c in characters}}
    units, replacements = [256 << 10] + [0] * 511, b""
    for source, replacement in rules.items():
        place = 0
        for byte in source.encode():
            place ^= units[place] >> 10 ^ byte
            if not units[place]:  # every node gets a block of its own for its children
                units[place] = (place ^ len(units)) << 10 | byte
                units += [0] * 256
        units[place] |= 1 << 8
        units[place ^ units[place] >> 10] = 1 << 31 | len(replacements)
        replacements += replacement.encode() + b"\0"
    trie = struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units)
    return base64.b64encode(trie + replacements).decode()


def part(kind: str, **settings: object) -> dict[str, object]:
    return {"type": kind, **settings}


def made_tokenizers(texts: list[str]) -> list[dict[str, Any]]:
    """Tokenizers shaped like those of GPT-2, Llama 3, BERT, T5 and Llama 2, in that order."""
    words = re.findall(r" ?\w+|\S", " ".join(texts))
    alphabet = byte_alphabet()
    byte_bpe = bpe(["".join(alphabet[b] for b in word.encode()) for word in words], alphabet)
    byte_level = part("ByteLevel", add_prefix_space=False, trim_offsets=True)
    split = part("Split", pattern={"Regex": WORDS}, behavior="Isolated", invert=False)
    lower = list(piece_counts([word.strip().lower() for word in words]))
    spaced = [word.replace(" ", SPACE) for word in words]
    scores = [[piece, math.log(count / 1e8)] for piece, count in piece_counts(spaced).items()]
    metaspace = part("Metaspace", replacement=SPACE, add_prefix_space=True)
    mark_spaces = part("Replace", pattern={"String": " "}, content=SPACE)
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    end = {"SpecialToken": {"id": "</s>", "type_id": 0}}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    shared = {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": token, "special": True, **flags} for number, token in enumerate(SPECIAL)
        ],
        "post_processor": part(
            "TemplateProcessing",
            single=[first, end],
            pair=[first, end, second, end],
            special_tokens={"</s>": {"id": "</s>", "ids": [2], "tokens": ["</s>"]}},
        ),
    }
    families: list[dict[str, Any]] = [
        {
            **dict.fromkeys(["pre_tokenizer", "post_processor", "decoder"], byte_level),
            "model": byte_bpe,
        },
        {
            "normalizer": part("NFC"),
            "pre_tokenizer": part("Sequence", pretokenizers=[split, {**byte_level, "use_regex": False}]),
            "model": byte_bpe,
            "decoder": byte_level,
        },
        {
            "normalizer": part(
                "BertNormalizer", clean_text=True, handle_chinese_chars=True, strip_accents=None, lowercase=True
            ),
            "pre_tokenizer": part("BertPreTokenizer"),
            "model": part(
                "WordPiece",
                vocab=numbered(lower + ["##" + piece for piece in lower if len(piece) < 4]),
                unk_token="<unk>",
                continuing_subword_prefix="##",
                max_input_chars_per_word=100,
            ),
            "decoder": part("WordPiece", prefix="##", cleanup=True),
        },
        {
            "normalizer": part("Precompiled", precompiled_charsmap=character_map()),
            "pre_tokenizer": part("Sequence", pretokenizers=[part("WhitespaceSplit"), metaspace]),
            "model": part("Unigram", unk_id=0, vocab=[[token, 0.0] for token in SPECIAL] + scores),
            "decoder": metaspace,
        },
        {
            "normalizer": part("Sequence", normalizers=[mark_spaces]),
            "model": {**bpe(spaced, []), "unk_token": "<unk>"},
            "decoder": metaspace,
        },
    ]
    return [{**shared, **family} for family in families]


def exercise(path: Path, texts: list[str]) -> None:
    for _ in range(5):
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    pickle.loads(pickle.dumps(tokenizer))
    is_0x = not hasattr(tokenizer, "compile")
    if not is_0x:
        tokenizer = tokenizer.compile()
    # Threads would race on the profile's counters, so only a little runs in parallel.
    few = texts[:200]
    for parallel, batch in ((False, texts), (True, few)):
        os.environ["TOKENIZERS_PARALLELISM"] = str(parallel).lower()
        if not is_0x:
            tokenizers.set_max_threads(2 if parallel else 1)
        for start in range(0, len(batch), 500):
            for encoding in tokenizer.encode_batch(batch[start : start + 500]):
                tokenizer.decode(encoding.ids)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    for text in texts[::4]:
        tokenizer.encode(text)
    if is_0x:
        exercise_0x(tokenizer, few)


def exercise_0x(tokenizer: Any, texts: list[str]) -> None:
    """What transformers asks of 0.x: pairs, padding, truncation, every field, and training."""
    getattr(tokenizer, "encode_batch_fast", tokenizer.encode_batch)(texts)
    tokenizer.get_vocab()
    tokenizer.enable_truncation(128, stride=8)
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(texts + [(text[:300], text[:80]) for text in texts])
    for field in ("tokens", "offsets", "type_ids", "attention_mask", "word_ids", "overflowing"):
        for encoding in encodings:
            getattr(encoding, field)
    tokenizer.decode_batch([encoding.ids for encoding in encodings])
    if tokenizer.pre_tokenizer:
        model = type(tokenizer.model).__name__.replace("BPE", "Bpe")
        kind = getattr(tokenizers.trainers, f"{model}Trainer")
        settings = {"vocab_size": 2000, "show_progress": False}
        tokenizer.train_from_iterator(texts, kind(special_tokens=SPECIAL, **settings))


def main(files: list[Path]) -> None:
    models = [path for path in files if path.suffix == ".json"]
    given = [path.read_text("utf-8", "replace") for path in files if path not in models]
    texts = [text for whole in given for text in re.split(r"\n\s*\n", whole)] or made_texts()
    random.Random(0).shuffle(texts)
    texts = texts[: max(1, len(texts) * TEXT_CHARACTERS // sum(map(len, texts)))]
    with tempfile.TemporaryDirectory() as scratch:
        # A site's own tokenizers lead the profile; the others must still not be taken for cold.
        for number, description in enumerate(made_tokenizers(texts)):
            path = Path(scratch, f"{number}.json")
            path.write_text(json.dumps(description))
            exercise(path, texts[::4] if models else texts)
    for path in models:
        exercise(path, texts)


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
