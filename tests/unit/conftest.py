"""Unit tests need no network, root or compiler."""

import socket

import pytest


@pytest.fixture(autouse=True)
def own_cache_and_no_network(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SITEWHEELS_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: pytest.fail(f"a unit test connects to {address}"))
