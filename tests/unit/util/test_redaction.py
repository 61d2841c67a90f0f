"""What is hidden in text that is shown or stored, and that text which is parsed stays as it is."""

from pathlib import Path

import pytest

from sitewheels.util import process
from sitewheels.util.errors import BuildFailed
from sitewheels.util.redaction import forget_values, hide_values, redact


@pytest.fixture(autouse=True)
def no_values():
    forget_values()
    yield
    forget_values()


@pytest.mark.parametrize(
    "text",
    [
        "https://staff:SECRET@index/simple", "https://staff:SEC/RET@index/simple", "https://staff:SEC#RET@index/",
        "https://staff:S@EC/RET@index/", "https_proxy=staff:SECRET@proxy:3128", "MIRROR_PASS=SECRET",
        "https://bucket/a.whl?X-Amz-Credential=SECRET%2F2026&X-Amz-Date=1", "https://conda/t/SECRET-0123456789/linux-64",
    ],
)  # fmt: skip
def test_a_credential_is_hidden(text):
    assert "SEC" not in redact(text)
    assert "RET" not in redact(text)


@pytest.mark.parametrize(
    "text", ["/home/t/a-long-login-name/cache", "file:///home/t/a-long-login-name/x", "https://index:8443/simple/"]
)
def test_a_path_is_no_credential(text):
    assert redact(text) == text


def test_a_variables_value_is_shown_as_its_name():
    hide_values({"LICENCE": "27000@flex'lm", "DEBUG": "1", "PW": "tulip", "CERT": "first-line\nsecond-line"})
    shown = redact("""27000@flex'lm {'DEBUG': '1'} DEBUG=1 tulip second-line, 1 error""")
    assert shown == """$LICENCE {'DEBUG': '****'} DEBUG=**** $PW $CERT, 1 error"""
    assert BuildFailed("failed", why="login tulip").why == "login $PW"


def test_output_is_parsed_as_it_is_and_logged_redacted():
    url = "https://staff:SECRET@index/"
    lines = []
    done = process.run(["echo", url], transcript=process.Transcript(Path("log"), lines.append))
    assert (done.output, lines) == (url, [url])
    assert done.tail() == "https://****@index/"
    assert "SECRET" not in Path("log").read_text()


def test_a_line_that_comes_in_pieces_is_one_line():
    transcript = process.Transcript(Path("log"))
    for piece in (b"one\r\nMIRROR_PA", b"SS=SEC", b"RET \xc3", b"\xa9\n\nlast"):
        transcript.feed(piece)
    assert transcript.end() == "one\nMIRROR_PASS=SECRET \u00e9\n\nlast"
    assert Path("log").read_text(encoding="utf-8") == "one\nMIRROR_PASS=**** \u00e9\n\nlast\n"
