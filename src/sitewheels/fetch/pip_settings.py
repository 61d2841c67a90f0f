"""Reading pip's own settings: which indexes it uses, and how it connects to them."""

import ipaddress
import json
import math
import os
import ssl
import subprocess
import sys
import threading
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

from sitewheels.config.locations import ESCAPING
from sitewheels.util.errors import BadInput

SECTIONS_WEAKEST_FIRST = ("global", "install", "download", ":env:")
KEYS = (
    "index-url", "extra-index-url", "find-links", "no-index", "proxy", "no-proxy-env", "cert", "client-cert",
    "trusted-host", "timeout", "retries",
)  # fmt: skip
ALIASES = {"pypi-url": "index-url", "default-timeout": "timeout"}
PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
# Not `pip config list`: it sorts by file name rather than by precedence, and prints nothing under PIP_QUIET.
_ASK_PIP = """\
import contextlib, json, re, sys
from pip._internal.configuration import Configuration
from pip._internal.exceptions import ConfigurationError
configuration, found = Configuration(isolated=False), {}
try:
    configuration.load()
except ConfigurationError as error:
    sys.exit(re.sub(r"(?m)(^|: )'.*\\\\n'$", "", str(error)))  # without the quoted line, which may hold a password
for key in sys.argv[1:]:
    with contextlib.suppress(ConfigurationError):
        found[key] = configuration.get_value(key)
json.dump(found, sys.stdout)
"""


@dataclass(frozen=True, eq=False)
class PipSettings:
    values: dict[str, str]

    def words(self, key: str) -> list[str]:
        return self.values.get(key, "").split()

    def is_on(self, key: str) -> bool:
        return self.values.get(key, "").lower() in ("1", "y", "yes", "t", "true", "on")

    @property
    def no_index(self) -> bool:
        return self.is_on("no-index")

    def number(self, key: str, default: float) -> float:
        with suppress(ValueError):
            if 0 <= (number := float(self.values.get(key, default))) < math.inf:
                return number
        raise BadInput(f"pip's setting {key} must be a number, not {self.values[key]!r}")

    def tls(self) -> ssl.SSLContext:
        bundles = [self.values.get("cert"), os.environ.get("REQUESTS_CA_BUNDLE"), os.environ.get("CURL_CA_BUNDLE")]
        context = ssl.create_default_context()
        try:
            for bundle in map(os.path.expanduser, filter(None, bundles)):
                context.load_verify_locations(**{"capath" if os.path.isdir(bundle) else "cafile": bundle})
            if client := self.values.get("client-cert"):
                context.load_cert_chain(os.path.expanduser(client))
        except OSError as error:
            raise BadInput("cannot load the certificates that pip is configured with", why=str(error)) from error
        return context

    def trusts(self, host: str, port: int | None) -> bool:
        """Return whether a host's certificate goes unchecked."""
        host = f"[{host}]" if ":" in host else host
        return not {host, f"{host}:{port or 443}"}.isdisjoint(map(str.lower, self.words("trusted-host")))

    def proxy_for(self, scheme: str, host: str, port: int | None) -> str | None:
        """Return the URL of the proxy through which pip would reach a host, if there is one."""
        proxy = self.values.get("proxy")
        if not proxy and not self.is_on("no-proxy-env"):
            variables = urllib.request.getproxies()
            if not _is_exempt(host, port, variables.get("no", "")):
                proxy = variables.get(scheme) or variables.get("all")
        if not proxy:
            return None
        proxy = checked_url(proxy if "://" in proxy else f"http://{proxy}", "the proxy")
        if (proxy_scheme := urlsplit(proxy).scheme) not in PROXY_SCHEMES:
            raise BadInput(f"a {proxy_scheme} proxy cannot be used", hint=f"Use one of {', '.join(PROXY_SCHEMES)}.")
        return proxy


_reading = threading.Lock()


def pip_settings() -> PipSettings:
    """Read pip's settings, once for each set of environment variables: `cli.main` may be called many times."""
    with _reading:
        return _read_settings(frozenset(os.environ.items()))


def checked_url(url: str, meaning: str) -> str:
    """Return a URL from the settings. If it is malformed, raise an error that does not quote it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        _ = parts.port  # raises unless it is a number
        if "@" not in parts.query + parts.fragment:
            return url
    raise BadInput(f"the URL of {meaning} is not valid", hint=ESCAPING)


@cache
def _read_settings(_variables: frozenset[tuple[str, str]]) -> PipSettings:
    keys = [f"{section}.{key}" for section in SECTIONS_WEAKEST_FIRST for key in (*ALIASES, *KEYS)]
    # Not through `process.run`, which would log the credentials.
    asked = subprocess.run([sys.executable, "-Pc", _ASK_PIP, *keys], capture_output=True, text=True, errors="replace")
    if asked.returncode:
        raise BadInput("pip cannot read its settings", why=asked.stderr)
    values = {}
    for qualified, value in json.loads(asked.stdout).items():
        key = qualified.partition(".")[2]
        if value:  # as in pip, an empty value leaves a weaker section's in force
            values[ALIASES.get(key, key)] = value
    return PipSettings(values)


def _is_exempt(host: str, port: int | None, no_proxy: str) -> bool:
    """Return whether `no_proxy` names a host, one of its domains, or a network that holds its address."""
    for entry in no_proxy.lower().replace(" ", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
        domain = entry.removeprefix("*.").lstrip(".")
        if entry == "*" or (domain and any(f".{name}".endswith(f".{domain}") for name in (host, f"{host}:{port}"))):
            return True
    return False
