"""The index client, against servers on loopback that misbehave."""

import email.utils
import socketserver
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.servers import Files, serving

from sitewheels.fetch import http, network
from sitewheels.util.errors import BadInput, BuildFailed

PAGE = b'<a href="toy-1.0.tar.gz">toy-1.0.tar.gz</a>'
JSON = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
WHOLE = (200, {}, PAGE)


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(http, "pause", asked.append)
    return asked


@pytest.fixture
def answering(index, waits, monkeypatch):
    """Return a function that starts an index which gives these answers in turn. None stands for no answer."""

    def start(*answers):
        left = list(answers)

        class Handler(Files):
            def do_GET(self):
                if not (answer := left.pop(0)):
                    self.rfile.read()  # until the client gives up
                    return
                status, headers, body = answer
                self.send_response(status)
                for name, value in {"Content-Type": "text/html", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        url = servers.enter_context(serving(".", Handler))
        monkeypatch.setenv("PIP_INDEX_URL", url)
        return url

    with ExitStack() as servers:
        yield start


def listed():
    return [link.filename for link in network.links_for("toy")]


@pytest.mark.parametrize(
    "damaged",
    [
        None,
        (200, {"Content-Length": "999"}, PAGE),
        (200, {}, PAGE[:12]),
        (200, JSON, b'{"files": [{"url": "toy-'),
        (200, JSON, b'{"files": [1]}'),
        (502, {}, b""),
    ],
)
def test_a_passing_failure_is_retried_and_a_lasting_one_is_an_error(answering, monkeypatch, damaged):
    monkeypatch.setenv("PIP_DEFAULT_TIMEOUT", "10" if damaged else "1")
    answering(damaged, WHOLE, damaged, damaged)
    assert listed() == ["toy-1.0.tar.gz"]
    with pytest.raises(BuildFailed, match="could not read"):
        listed()


def test_latin_1_pages(answering, monkeypatch):
    page = b"<title>caf\xe9</title>" + PAGE
    answering((200, {}, page))
    Path("links.html").write_bytes(page)
    monkeypatch.setenv("PIP_FIND_LINKS", "links.html")
    assert listed() == ["toy-1.0.tar.gz"] * 2


def test_retry_after_is_honoured(answering, waits):
    date = email.utils.formatdate(time.time() + 200, usegmt=True)
    answering(*(answer for text in ("7", date, "7200") for answer in [(429, {"Retry-After": text}, b""), WHOLE]))
    assert listed() == listed() == ["toy-1.0.tar.gz"]
    assert waits == [7, pytest.approx(200, abs=100)]
    with pytest.raises(BuildFailed, match="120 minutes"):
        listed()


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_about_credentials_and_hides_a_signed_url(answering, status):
    url = answering((302, {"Location": "/signed?X-Amz-Credential=hunter22&se=hunter22"}, b""), (status, {}, b""))
    with pytest.raises(BuildFailed, match=str(status)) as raised:
        network.download(f"{url}/toy-1.0.tar.gz", Path("toy-1.0.tar.gz"))
    assert "hunter22" not in str(raised.value.document())
    assert raised.value.hint == http.CREDENTIALS


def test_an_extra_index_may_answer_403_for_what_it_lacks(index, answering, monkeypatch):
    index.add_sdist("toy")
    answering((403, {}, b""), (403, {}, b""))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url)
    assert listed() == ["toy-1.0.tar.gz"]
    with pytest.raises(BuildFailed, match="403"):
        network.links_for("absent")


@pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "PIP_FIND_LINKS", "PIP_PROXY", "http_proxy"])
@pytest.mark.parametrize("password", ["hunter/22", "hunter#22", "12?hunter", "[hunter"])
def test_a_password_that_breaks_its_url_is_never_shown(index, monkeypatch, variable, password):
    monkeypatch.setenv(variable, index.url.replace("://", f"://staff:{password}@"))
    with pytest.raises(BadInput) as raised:
        listed()
    assert "%2F" in raised.value.hint
    assert "hunter" not in str(raised.value.document())


def test_an_encoded_password_works(index, monkeypatch):
    index.add_sdist("toy")
    index.password = "a/b#c"
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("://", "://staff:a%2Fb%23c@"))
    assert listed() == ["toy-1.0.tar.gz"]


@pytest.mark.parametrize("variable", ["PIP_PROXY", "http_proxy"])
def test_a_proxy_with_no_scheme_also_serves_a_trusted_host(index, monkeypatch, variable):
    index.add_sdist("toy")
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("PIP_TRUSTED_HOST", "127.0.0.1")
    monkeypatch.setenv(variable, index.url.removeprefix("http://"))
    assert listed() == ["toy-1.0.tar.gz"]


def test_socks(index, monkeypatch):
    class Socks(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(3)
            self.wfile.write(b"\x05\x00")  # no authentication
            self.rfile.read(10)
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))  # connected
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + PAGE)

    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("all_proxy", f"socks5h://127.0.0.1:{server.server_address[1]}")
        assert listed() == ["toy-1.0.tar.gz"]
    monkeypatch.setenv("all_proxy", "socks4://127.0.0.1:1")
    with pytest.raises(BadInput, match="a socks4 proxy"):
        listed()
    monkeypatch.setenv("no_proxy", "example.org, 127.0.0.0/8")
    assert listed() == []
