"""HTTP requests with pip's proxies, certificates, credentials and retries. No error quotes a credential."""

import email.utils
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from typing import TypeVar

import httpx2
from socksio import SOCKSError
from unearth import PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

from sitewheels.config.locations import shown_url
from sitewheels.fetch.pip_settings import PipSettings, checked_url, pip_settings
from sitewheels.util import ui
from sitewheels.util.errors import BuildFailed
from sitewheels.util.process import pause

T = TypeVar("T")
DEFAULT_RETRIES, DEFAULT_TIMEOUT_SECONDS = 5, 15  # pip's
FIRST_WAIT_SECONDS = 0.25  # doubled for each retry
LONGEST_WAIT_SECONDS = 300
NO_NETWORK = (
    "Check pip's index and proxy (`pip config debug`). On a machine with no network, run `sitewheels fetch`\n"
    "elsewhere, copy the cache here and add --offline."
)
CREDENTIALS = "Check the user name and password or token, in the URL or in ~/.netrc, and that they give access to this."
PROXY_CREDENTIALS = "Check the user name and password in the proxy's URL, and that the proxy allows this host."
STATUS_HINTS = {401: CREDENTIALS, 403: CREDENTIALS, 404: "Check the URL.", 407: PROXY_CREDENTIALS}

# Threads that start together would each make a client and load the certificates again.
_creating = threading.Lock()


class DamagedResponse(Exception):
    """A body that is cut short or malformed. Another attempt may get a whole one."""


class StatusError(BuildFailed):
    """The server answered with an error status."""

    code = 0


def index_urls() -> list[str]:
    settings = pip_settings()
    if settings.no_index:
        return []
    urls = [*(settings.words("index-url") or [PackageFinder().sources[0]["url"]]), *settings.words("extra-index-url")]
    return [checked_url(url, "pip's index") for url in urls]


def get(url: str, read: Callable[[httpx2.Response], T], failure: str, headers: Mapping[str, str] | None = None) -> T:
    """Request a URL and pass the streamed response to `read`. Both are repeated after a failure that may pass."""
    settings = pip_settings()
    retries, attempt = settings.number("retries", DEFAULT_RETRIES), 0
    while True:
        wait = min(FIRST_WAIT_SECONDS * 2**attempt, LONGEST_WAIT_SECONDS)
        error: BuildFailed
        try:
            with _creating:
                client = _client(settings)
            with client.get_stream(url, headers=headers) as response:
                if response.is_success:
                    return read(response)
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
            raise BuildFailed(failure, why="its URL, or one that it redirects to, is not valid") from None
        except (httpx2.HTTPError, SOCKSError, DamagedResponse) as raised:
            why = re.sub(r"\w+://\S+", lambda found: shown_url(found[0]), f"{type(raised).__name__}: {raised}")
            refused = isinstance(raised, httpx2.ProxyError) and re.match(r"40[137]", str(raised))
            error = BuildFailed(failure, why=why, hint=PROXY_CREDENTIALS if refused else NO_NETWORK)
            if refused:
                raise error from None
        else:
            error = _status_error(failure, response)
            if not response.is_server_error and response.status_code not in (408, 429):
                raise error
            wait = max(wait, _retry_after(response))
        if attempt >= retries or wait > LONGEST_WAIT_SECONDS:
            raise error
        if wait >= 2:
            ui.note(f"{failure} ({error.why}): trying again in {wait:.0f} s")
        pause(wait)
        attempt += 1


def _status_error(failure: str, response: httpx2.Response) -> StatusError:
    code, why = response.status_code, f"{response.url.host or 'the file system'} answered {response.status_code}"
    with suppress(ValueError):
        why += f" {HTTPStatus(code).phrase}"
    if (wait := _retry_after(response)) > LONGEST_WAIT_SECONDS:
        why += f", and asks for a wait of {wait / 60:.0f} minutes"
    error = StatusError(failure, why=why, hint=STATUS_HINTS.get(code, "Try again later, or use another index."))
    error.code = code
    return error


def _retry_after(response: httpx2.Response) -> float:
    """Return the seconds that the server asks us to wait, which it gives as a number or as a date."""
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    date = email.utils.parsedate_tz(text)
    return email.utils.mktime_tz(date) - time.time() if date else 0


class _Routes(httpx2.BaseTransport):
    """Chooses the proxy and the certificate check for each request, since a redirect may lead to another host."""

    def __init__(self, settings: PipSettings) -> None:
        self._settings = settings
        self._transport = cache(
            lambda proxy, trusted: httpx2.HTTPTransport(proxy=proxy, verify=False if trusted else settings.tls())
        )

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        proxy = self._settings.proxy_for(url.scheme, url.host, url.port)
        with _creating:
            transport = self._transport(proxy, self._settings.trusts(url.host, url.port))
        return transport.handle_request(request)


@cache
def _client(settings: PipSettings) -> PyPIClient:
    return PyPIClient(
        transport=_Routes(settings),
        trust_env=False,
        timeout=settings.number("timeout", DEFAULT_TIMEOUT_SECONDS),
        auth=MultiDomainBasicAuth(prompting=False, index_urls=index_urls()),
        follow_redirects=True,
        headers={"Accept-Encoding": "identity"},  # some servers would unpack a .tar.gz on the way
    )
