"""The one place that decodes users' files."""

import codecs
import re
from pathlib import Path

from sitewheels.errors import BadInput

# What mail, word processors and web pages put in place of what was typed.
TYPOGRAPHY = {
    " ": "\u00a0\u2002\u2003\u2007\u2009\u202f\u3000",
    "": "\u200b\u200e\u200f\u2060\ufeff",
    "'": "\u2018\u2019",
    '"': "\u201c\u201d",
    "-": "\u2010\u2011\u2212",
}

# Bytes that are not UTF-8 are read as Windows-1252, one by one, since a log may mix the two.
LENIENT = "sitewheels.windows"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(LENIENT, _as_windows)


def encoding_of(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # With no mark, UTF-16 shows by the zero byte of each ASCII letter.
    even, odd = start[:512:2], start[1:512:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 > letters.count(0):
            return encoding
    return "utf-8-sig"


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}", why=error.strerror or str(error)) from error
    # Old editors end a file with Ctrl-Z, and joining files leaves a mark at the start of a line.
    text = data.decode(encoding_of(data), LENIENT).rstrip("\x1a\0")
    if "\0" in text:
        raise BadInput(f"{path} is not a text file")
    return re.sub(r"(?m)^\ufeff+", "", re.sub(r"\r+\n|\r", "\n", text))


def plain(text: str) -> str:
    """With ordinary spaces, quotes and hyphens."""
    for typed, lookalikes in TYPOGRAPHY.items():
        for lookalike in lookalikes:
            text = text.replace(lookalike, typed)  # many times faster on a large log than `translate`
    return text
