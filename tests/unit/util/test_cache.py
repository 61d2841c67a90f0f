"""Cache entries, and their keys of our own code."""

from pathlib import Path

import pytest

from sitewheels.util import cache_kinds, files
from sitewheels.util.cache import Cache
from sitewheels.util.cache_kinds import CacheKind
from sitewheels.util.files import code_key

KINDS = [each for each in vars(cache_kinds).values() if isinstance(each, CacheKind)]
STORED_AS_RECEIVED = {"downloads", "cargo", "conda", "apptainer", "pins", "logs", "work", "locks", "unrepaired"}


@pytest.mark.parametrize("name", ["moved.py", "compile/moved"])
def test_a_path_that_does_not_exist_has_no_code_key(name):
    with pytest.raises(LookupError, match=name):
        code_key("cli.py", name)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_every_derived_kind_is_keyed_by_code_that_exists(kind):
    assert (Cache(Path()).path(kind, "name").name == "name") == (kind.name in STORED_AS_RECEIVED)


def test_an_entry_is_made_again_when_its_code_changes(monkeypatch, tmp_path):
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    cache, kind, made = Cache(tmp_path / "cache"), CacheKind("things", "", ("maker.py",)), []
    for code in ("old", "old", "new"):
        Path("maker.py").write_text(code)
        code_key.cache_clear()
        assert cache.names(kind, "*") == (["one"] if made == [code] else [])
        cache.entry(kind, "one", lambda _, code=code: made.append(code))
    code_key.cache_clear()
    assert made == ["old", "new"]
