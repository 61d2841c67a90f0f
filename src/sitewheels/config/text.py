"""The one place that decodes users' files."""

import codecs
from pathlib import Path

from sitewheels.errors import BadInput


def encoding_of(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig"


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(encoding_of(data)).replace("\r\n", "\n")
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read {path}", why=str(error)) from error
