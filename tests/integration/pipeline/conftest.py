import os

import pytest
from support.index import serving_index


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty index on loopback, which is all that pip's settings name, and an empty cache."""
    with serving_index(tmp_path / "index") as index:
        for name in [name for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        monkeypatch.setenv("PIP_RETRIES", "1")
        monkeypatch.setenv("SITEWHEELS_CACHE", str(tmp_path / "cache"))
        yield index
