"""Reading and writing wheel files."""

import base64
import csv
import io
import shutil
import zipfile
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesParser
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import BuildTag, InvalidWheelFilename, NormalizedName, parse_wheel_filename
from packaging.version import Version

from sitewheels.errors import BadInput
from sitewheels.files import replacing, sha256_of

FIXED_TIME = (1980, 1, 1, 0, 0, 0)


@dataclass(frozen=True)
class WheelName:
    name: NormalizedName
    version: Version
    build: BuildTag
    tags: frozenset[Tag]


def parse_name(filename: str) -> WheelName:
    try:
        return WheelName(*parse_wheel_filename(filename))
    except InvalidWheelFilename as error:
        raise BadInput(f"{filename} is not named like a wheel", why=str(error)) from error


def read_metadata_bytes(wheel: Path) -> bytes:
    try:
        with zipfile.ZipFile(wheel) as archive:
            (name,) = (n for n in archive.namelist() if n.count("/") == 1 and n.endswith(".dist-info/METADATA"))
            return archive.read(name)
    except (zipfile.BadZipFile, ValueError) as error:
        raise BadInput(f"{wheel} is not a valid wheel", why=str(error)) from error


def read_metadata(wheel: Path) -> Message:
    return BytesParser().parsebytes(read_metadata_bytes(wheel), headersonly=True)


def unpack(wheel: Path, folder: Path) -> None:
    """Extract the wheel into `folder`, keeping executable bits."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = Path(archive.extract(member, folder))
            if member.external_attr >> 16 & 0o111:
                path.chmod(0o755)


def dist_info(folder: Path) -> Path:
    (found,) = folder.glob("*.dist-info")
    return found


def pack(folder: Path, wheel: Path) -> None:
    """Write `folder` as `wheel` with a new RECORD. The same files always give the same bytes."""
    info = dist_info(folder)
    record = info / "RECORD"
    files = sorted((p for p in folder.rglob("*") if p.is_file() and p != record), key=lambda p: (info in p.parents, p))
    rows = io.StringIO()
    writer = csv.writer(rows, lineterminator="\n")
    for path in files:
        digest = base64.urlsafe_b64encode(bytes.fromhex(sha256_of(path))).rstrip(b"=").decode()
        writer.writerow([path.relative_to(folder), f"sha256={digest}", path.stat().st_size])
    writer.writerow([record.relative_to(folder), "", ""])
    record.write_text(rows.getvalue(), encoding="utf-8")
    with replacing(wheel) as partial, zipfile.ZipFile(partial, "w") as archive:
        for path in [*files, record]:
            member = zipfile.ZipInfo(str(path.relative_to(folder)), FIXED_TIME)
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, path.stat().st_size
            member.external_attr = (0o100755 if path.stat().st_mode & 0o111 else 0o100644) << 16
            with path.open("rb") as source, archive.open(member, "w") as destination:
                shutil.copyfileobj(source, destination)
