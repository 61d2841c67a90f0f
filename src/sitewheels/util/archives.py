"""Unpacking untrusted archives: nothing is written outside the destination, and memory use does not grow with size."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath
from typing import IO

from sitewheels.util.errors import BadInput

MAX_MEMBERS = 500_000
MAX_BYTES = 64 * 10**9
MAX_EXPANSION = 100  # times the archive's own size; real wheels stay under 10
UNCHECKED_BYTES = 500 * 10**6  # below this, any expansion is let through
FIXED_MTIME = 946_684_800  # the year 2000, since zip files cannot hold a time before 1980

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, BadGzipFile, EOFError, UnicodeError)
_CLASH = (FileExistsError, NotADirectoryError, IsADirectoryError)


def invalid(archive: Path, why: str, hint: str = "Download or build it again.") -> BadInput:
    return BadInput(f"{archive} is not a valid {'wheel' if archive.suffix == '.whl' else 'sdist'}", why=why, hint=hint)


@contextmanager
def open_zip(archive: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip file after checking its whole listing. Damage that is found while reading it raises BadInput."""
    with _reporting_damage(archive), zipfile.ZipFile(archive) as opened:
        members = opened.infolist()
        _check_limits(archive, len(members), sum(member.file_size for member in members))
        for member in members:
            _check_name(archive, member.filename)
            # zipfile cannot bound the memory of the other methods.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 0x61:
                raise invalid(archive, f"{member.filename!r} is encrypted, or compressed with other than deflate")
            if member.header_offset < 0:
                raise invalid(archive, "its beginning is missing")
        yield opened


def is_executable(member: zipfile.ZipInfo) -> bool:
    return bool(member.external_attr >> 16 & 0o111)


def create(path: Path, *, executable: bool) -> IO[bytes]:
    """Open a new file for an archive member, creating its parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("wb")
    os.fchmod(file.fileno(), 0o755 if executable else 0o644)
    return file


def unpack_sdist(archive: Path, directory: Path) -> Path:
    """Extract a tar or zip sdist and return its source root. Every file gets the same time."""
    directory.mkdir(parents=True, exist_ok=True)
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    with _reporting_damage(archive):
        links = _unpack_zip(archive, directory) if is_zip else _unpack_tar(archive, directory)
        _make_links(archive, directory, links)
    reset_times(directory)
    top = [path for path in directory.iterdir() if not path.name.startswith("._")]  # macOS's tar adds those
    if not top:
        raise invalid(archive, "it is empty")
    return top[0] if len(top) == 1 and top[0].is_dir() else directory


def reset_times(directory: Path) -> None:
    """Give everything in a directory the same time."""
    for parent, directories, files in os.walk(directory):
        for name in (*directories, *files):
            os.utime(Path(parent, name), (FIXED_MTIME, FIXED_MTIME), follow_symlinks=False)


def _unpack_zip(archive: Path, directory: Path) -> dict[str, str]:
    links = {}
    with open_zip(archive) as opened:
        for member in opened.infolist():
            if member.is_dir():
                (directory / member.filename).mkdir(parents=True, exist_ok=True)
                continue
            with opened.open(member) as source:
                if stat.S_ISLNK(member.external_attr >> 16):
                    links[member.filename] = os.fsdecode(source.read(4096))
                else:
                    with create(directory / member.filename, executable=is_executable(member)) as file:
                        shutil.copyfileobj(source, file)
    return links


def _unpack_tar(archive: Path, directory: Path) -> dict[str, str]:
    links, count, size = {}, 0, 0
    with tarfile.open(archive) as opened:
        for member in opened:
            _check_name(archive, member.name)
            path = directory / member.name
            if member.islnk():
                _check_name(archive, member.linkname)
                if not (directory / member.linkname).is_file():
                    raise invalid(archive, f"{member.name!r} is a hard link to a file that it does not hold")
                size += (directory / member.linkname).stat().st_size
            count, size = count + 1, size + member.size
            _check_limits(archive, count, size)
            if member.isdir():
                path.mkdir(parents=True, exist_ok=True)
            elif member.issym():
                links[member.name] = member.linkname
            elif (member.isfile() or member.islnk()) and (source := opened.extractfile(member)):
                with source, create(path, executable=bool(member.mode & 0o111)) as file:
                    shutil.copyfileobj(source, file)
            else:
                raise invalid(archive, f"{member.name!r} is a device or a pipe")
        while opened.fileobj.read(1 << 20):  # the compression's checksum comes last
            size += 1 << 20
            _check_limits(archive, count, size)
    return links


def _make_links(archive: Path, directory: Path, links: dict[str, str]) -> None:
    """Create the symbolic links. This comes last, so that no file is written through one."""

    def require_inside(path: Path, name: str) -> None:
        if not Path(os.path.realpath(path)).is_relative_to(directory.resolve()):
            raise invalid(archive, f"the link {name!r} points outside the archive", "Do not use this file.")

    for name, destination in links.items():
        require_inside((directory / name).parent, name)
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).symlink_to(destination)
    for name in links:
        require_inside(directory / name, name)


def _check_name(archive: Path, name: str) -> None:
    if not name or name.startswith("/") or ".." in PurePosixPath(name).parts:
        raise invalid(archive, f"the member {name!r} climbs out of its directory", "Do not use this file.")


def _check_limits(archive: Path, members: int, size: int) -> None:
    if members > MAX_MEMBERS:
        raise invalid(archive, f"it has more than {MAX_MEMBERS:,} members", "Split the package.")
    if size > UNCHECKED_BYTES and size > min(MAX_BYTES, MAX_EXPANSION * archive.stat().st_size):
        limit = f"{MAX_EXPANSION} times its own size, and {MAX_BYTES // 10**9} GB"
        why = f"it would unpack to {size / 1e9:.1f} GB, like a zip bomb; the limit is {limit}"
        raise invalid(archive, why, "Do not use this file.")


@contextmanager
def _reporting_damage(archive: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, NotImplementedError) as error:
        raise invalid(archive, f"it is truncated or damaged: {error}") from error
    except _CLASH as error:
        if error.filename == str(archive):
            raise
        raise invalid(archive, f"it holds {Path(error.filename).name!r} both as a file and as a directory") from error
