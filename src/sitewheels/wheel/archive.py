"""Packing and unpacking wheel archives."""

import base64
import csv
import hashlib
import io
import shutil
import zipfile
from contextlib import ExitStack
from pathlib import Path

from sitewheels.util.archives import create, invalid, is_executable, open_zip
from sitewheels.util.files import replacing, sha256_of
from sitewheels.wheel.metadata import Metadata

FIXED_TIME = (1980, 1, 1, 0, 0, 0)
CHUNK_BYTES = 1 << 20
MAX_INFO_BYTES = 200 * 10**6
RECORD_HASHES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
STALE_RECORD = "Download or build it again. If it was edited on purpose, unzip it and run `python -m wheel pack`."


def read_metadata(wheel: Path) -> Metadata:
    with open_zip(wheel) as archive:
        return Metadata.parse(archive.read(_info_member(wheel, archive, "METADATA")))


def unpack(wheel: Path, directory: Path, *, starting_with: bytes = b"") -> None:
    """Verify every member against RECORD, and extract those whose content begins with `starting_with`."""
    with open_zip(wheel) as archive:
        for member, digest in _recorded_members(wheel, archive):
            algorithm, _, expected = digest.partition("=")
            found = hashlib.new(algorithm or "sha256")
            with archive.open(member) as source, ExitStack() as stack:
                chunk, file = source.read(CHUNK_BYTES), None
                if chunk.startswith(starting_with):
                    file = stack.enter_context(create(directory / member.filename, executable=is_executable(member)))
                while chunk:
                    found.update(chunk)
                    if file:
                        file.write(chunk)
                    chunk = source.read(CHUNK_BYTES)
            if digest and expected.rstrip("=") not in (_encoded(found.digest()), found.hexdigest()):
                raise invalid(wheel, f"{member.filename} does not match its hash in RECORD", STALE_RECORD)


def _recorded_members(wheel: Path, archive: zipfile.ZipFile) -> list[tuple[zipfile.ZipInfo, str]]:
    """Return each file of a wheel with its hash from RECORD, which must list exactly those files."""
    for name in ("METADATA", "WHEEL"):
        _info_member(wheel, archive, name)
    record = _info_member(wheel, archive, "RECORD")
    try:
        with io.TextIOWrapper(archive.open(record), encoding="utf-8", newline="") as text:
            rows = {name: (digest, size) for name, digest, size in filter(None, csv.reader(text))}
    except (ValueError, csv.Error) as error:
        raise invalid(wheel, f"RECORD is not rows of path, hash and size: {error}", STALE_RECORD) from error
    unhashed = {record.filename + suffix for suffix in ("", ".jws", ".p7s")}
    members: dict[str, tuple[zipfile.ZipInfo, str]] = {}
    for member in (each for each in archive.infolist() if not each.is_dir()):
        name = member.filename
        digest, size = ("", "") if name in unhashed else rows.get(name, ("", ""))
        if name in members:
            raise invalid(wheel, f"it holds {name} twice")
        if name not in unhashed and digest.partition("=")[0] not in RECORD_HASHES:
            raise invalid(wheel, f"RECORD has no secure hash for {name}", STALE_RECORD)
        if size not in ("", str(member.file_size)):
            raise invalid(wheel, f"{name} does not match its size in RECORD", STALE_RECORD)
        members[name] = (member, digest)
    if absent := [name for name in rows if name not in members and not name.endswith("/")]:
        raise invalid(wheel, f"RECORD lists {absent[0]}, which it does not hold", STALE_RECORD)
    return list(members.values())


def _info_member(wheel: Path, archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    directories = {top for each in archive.namelist() if (top := each.partition("/")[0]).endswith(".dist-info")}
    if len(directories) != 1:
        raise invalid(wheel, f"it has {len(directories)} .dist-info directories, not one")
    try:
        member = archive.getinfo(f"{directories.pop()}/{name}")
    except KeyError:
        raise invalid(wheel, f"its .dist-info directory has no {name}") from None
    if member.file_size > MAX_INFO_BYTES:
        raise invalid(wheel, f"its {name} is larger than {MAX_INFO_BYTES // 10**6} MB")
    return member


def _encoded(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).rstrip(b"=").decode()


def dist_info(directory: Path) -> Path:
    (found,) = directory.glob("*.dist-info")
    return found


def pack(directory: Path, wheel: Path) -> None:
    """Write `directory` as `wheel` with a new RECORD. The same files always give the same bytes."""
    info = dist_info(directory)
    record = info / "RECORD"
    files = sorted(
        (p for p in directory.rglob("*") if p.is_file() and p != record), key=lambda p: (info in p.parents, p)
    )
    rows = io.StringIO()
    writer = csv.writer(rows, lineterminator="\n")
    for path in files:
        digest = _encoded(bytes.fromhex(sha256_of(path)))
        writer.writerow([path.relative_to(directory), f"sha256={digest}", path.stat().st_size])
    writer.writerow([record.relative_to(directory), "", ""])
    record.write_text(rows.getvalue(), encoding="utf-8")
    with replacing(wheel) as partial, zipfile.ZipFile(partial, "w") as archive:
        for path in [*files, record]:
            member = zipfile.ZipInfo(str(path.relative_to(directory)), FIXED_TIME)
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, path.stat().st_size
            member.external_attr = (0o100755 if path.stat().st_mode & 0o111 else 0o100644) << 16
            with path.open("rb") as source, archive.open(member, "w") as destination:
                shutil.copyfileobj(source, destination)
