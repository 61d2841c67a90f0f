"""Reading pip's own settings: which indexes it uses, and how it connects to them."""

import ast
import os
import ssl
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

from sitewheels.util.errors import BadInput

SECTIONS_WEAKEST_FIRST = ("global", "install", "download", ":env:")


@dataclass(frozen=True, eq=False)
class PipSettings:
    values: dict[str, str]

    def words(self, key: str) -> list[str]:
        return self.values.get(key, "").split()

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

    @property
    def no_index(self) -> bool:
        return self.values.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on")


def pip_settings() -> PipSettings:
    """Read pip's settings, once for each set of environment variables: `cli.main` may be called many times."""
    return _read_settings(frozenset(os.environ.items()))


@cache
def _read_settings(_variables: frozenset[tuple[str, str]]) -> PipSettings:
    # Not through `process.run`, which would hide the credentials that we need.
    listed = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True)
    if listed.returncode:
        raise BadInput("pip cannot read its settings", why=listed.stdout + listed.stderr)
    found = dict(line.split("=", 1) for line in listed.stdout.splitlines() if "=" in line)
    return PipSettings(
        {
            key.removeprefix(f"{section}."): ast.literal_eval(value)
            for section in SECTIONS_WEAKEST_FIRST
            for key, value in found.items()
            if key.startswith(f"{section}.")
        }
    )
