"""What a 0.x tokenizer makes of awkward text with its parts shuffled. A patched wheel must answer as upstream's."""

import random
from collections.abc import Iterator
from typing import Any

PIPELINES, TEXTS = 200, 25
ASCII = [*map(chr, range(128)), "\r\n", "  ", " the", " Unbelievable", "'s", " 2026", "[MASK]", "</s>", "<|endoftext|>"]
# Marks, expanding and vanishing characters, Hangul, Han, emoji, and the two that stand for a space.
OTHERS = (
    "\u0301\u0323\xe9\u0130\xdf\ufb01\ufdfa\u200b\u200d\ufffd\xa0\x85\u1100\u1161\ud55c\u4e2d\U0001f469\u2581\u0120"
)
TEMPLATES = [("$A", "$B $A:1"), ("$A X $A:1", "$A $B:1 X $A $B")]
FIELDS = ("ids", "tokens", "offsets", "word_ids", "type_ids", "sequence_ids", "special_tokens_mask", "attention_mask")


def awkward_text(chance: random.Random) -> str:
    pieces = ASCII + [*OTHERS] * chance.choice([0, 1, 8])
    return "".join(chance.choices(pieces, k=chance.randrange(30)))


def fields(encoding: Any) -> list[object]:
    return [[getattr(each, name) for name in FIELDS] for each in [encoding, *encoding.overflowing]]


def answers(module: Any, tokenizer: Any) -> Iterator[object]:
    """Changes the tokenizer."""
    chance, norm, pre = random.Random(0), module.normalizers, module.pre_tokenizers
    normalizers = [norm.NFC(), norm.NFD(), norm.NFKC(), norm.NFKD(), norm.BertNormalizer(), norm.Lowercase()]
    normalizers += [norm.Strip(), norm.StripAccents(), norm.Nmt(), norm.Replace(" ", "\u2581"), norm.Replace("e", "")]
    normalizers += [tokenizer.normalizer or norm.Prepend("\u2581")] * 4
    splitters = [pre.ByteLevel(), pre.Metaspace(), pre.BertPreTokenizer(), pre.Whitespace(), pre.Digits()]
    splitters += [pre.Punctuation(kind) for kind in ("contiguous", "merged_with_next", "removed")]
    splitters += [tokenizer.pre_tokenizer] * 4 if tokenizer.pre_tokenizer else []
    processors = [module.processors.TemplateProcessing(*template, [("X", 1)]) for template in TEMPLATES]
    processors += [tokenizer.post_processor or processors[0], module.processors.ByteLevel(trim_offsets=True)]
    for _ in range(PIPELINES):
        tokenizer.normalizer = norm.Sequence(chance.sample(normalizers, chance.randrange(4)))
        tokenizer.pre_tokenizer = pre.Sequence(chance.sample(splitters, chance.randrange(3)))
        tokenizer.post_processor = chance.choice(processors)
        tokenizer.enable_truncation(chance.choice([32, 10000]), stride=2)
        for _ in range(TEXTS):
            texts = [awkward_text(chance) for _ in range(chance.choice([1, 1, 2]))]
            try:
                yield fields(tokenizer.encode(*texts))
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # a panic is upstream's answer to some of these
                yield type(error).__name__
