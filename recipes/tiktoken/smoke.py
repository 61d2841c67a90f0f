"""Encodes with a vocabulary of its own: tiktoken downloads the real ones."""

import tiktoken

MERGED = [b"th", b"the", b" the", "é".encode()]
ENCODING = tiktoken.Encoding(
    "smoke",
    pat_str=r" ?\p{L}+| ?\p{N}+|[^\p{L}\p{N}]",
    mergeable_ranks={token: rank for rank, token in enumerate([bytes([byte]) for byte in range(256)] + MERGED)},
    special_tokens={"<end>": 260},
)


def work(number):
    text, expected = f"the thé then {number}<end>", [257, 32, 256, 259, 258, 110, *f" {number}".encode(), 260]
    ids = ENCODING.encode(text, allowed_special="all")
    assert ids == expected, ids
    assert ENCODING.decode(ids) == text, ENCODING.decode(ids)
    batch = ENCODING.encode_batch([text] * 4, num_threads=2, allowed_special="all")
    assert batch == [expected] * 4, batch
    return ids
