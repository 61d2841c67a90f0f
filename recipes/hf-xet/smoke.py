"""Chunks and hashes a file: the only work that hf-xet does with no server."""

import hashlib
import os
import tempfile
import unittest

os.environ.update(HF_HOME=os.path.abspath("hub"), HF_XET_CACHE=os.path.abspath("xet"))

import hf_xet

CONTENT = b"".join(hashlib.sha256(b"%d" % block).digest() for block in range(8192))
HASH = "0e2630be3d1d65854ac1fb726172f6d68c57de4dead8d3bf28f9881cb8899809"  # from upstream's wheel


def work(number):
    return _hash(CONTENT[number:]) if hasattr(hf_xet, "hash_files") else None


def check_hash():
    if not hasattr(hf_xet, "hash_files"):
        raise unittest.SkipTest("this release does nothing without a server")
    found = _hash(CONTENT)
    assert found == (HASH, len(CONTENT)), found


def _hash(content):
    with tempfile.NamedTemporaryFile(dir=".") as file:
        file.write(content)
        file.flush()
        (info,) = hf_xet.hash_files([file.name])
    return info.hash, info.file_size
