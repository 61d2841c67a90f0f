import os
from pathlib import Path

import pytest
from support.wheels import write

from sitewheels.fetch.pip_settings import PipSettings, pip_settings
from sitewheels.util.errors import BadInput


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_precedence_is_pips_whatever_the_files_are_called(monkeypatch):
    write("z-system/pip/pip.conf", "[global]\nindex-url = system\nclient-cert = system\ntimeout = 1\n")
    write("a-user/pip/pip.conf", "[global]\nindex-url = user\n[install]\nclient-cert =\n")
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(Path("z-system").absolute()))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path("a-user").absolute()))
    for name, value in {"PIP_QUIET": "1", "PIP_DEFAULT_TIMEOUT": "2", "PIP_CLIENT_CERT": ""}.items():
        monkeypatch.setenv(name, value)
    expected = {"index-url": "user", "client-cert": "system", "timeout": "2"}
    assert expected.items() <= pip_settings().values.items()


def test_a_broken_file_is_named_and_not_quoted(monkeypatch):
    write("pip.conf", "index-url = https://staff:hunter/22@example.org\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(Path("pip.conf").absolute()))
    with pytest.raises(BadInput, match=r"pip\.conf") as raised:
        pip_settings()
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("text", ["soon", "-1", "nan"])
def test_a_timeout_that_is_no_number(text):
    with pytest.raises(BadInput, match="timeout must be a number"):
        PipSettings({"timeout": text}).number("timeout", 1)


@pytest.mark.parametrize(
    ("host", "direct"), [("a.example.org", True), ("example.org", True), ("anexample.org", False), ("10.1.2.3", True)]
)
def test_no_proxy(monkeypatch, host, direct):
    monkeypatch.setenv("https_proxy", "proxy:3128")
    monkeypatch.setenv("no_proxy", ".example.org, 10.0.0.0/8,")
    assert PipSettings({}).proxy_for("https", host, None) == (None if direct else "http://proxy:3128")
