"""The limit on what one command downloads from the index."""

from collections.abc import Iterable

from sitewheels.config.context import Context
from sitewheels.config.values import byte_count
from sitewheels.fetch.index import SMALL_BYTES, IndexFile, needs_download, obtain
from sitewheels.util import ui
from sitewheels.util.errors import BadInput
from sitewheels.util.process import in_parallel
from sitewheels.wheel.archive import read_metadata
from sitewheels.wheel.metadata import Metadata
from sitewheels.wheel.name import parse_name

MAX_CONNECTIONS = 8
MAX_LISTED = 10


class TooLarge(BadInput):
    """More would be downloaded than the site allows unasked."""


class Downloads:
    """Counts what a command downloads. A file that the cache has counts as nothing."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._sizes: dict[IndexFile, int] = {}
        self._reserved: set[IndexFile] = set()
        self._metadata: dict[IndexFile, Metadata] = {}

    def sizes(self, files: Iterable[IndexFile]) -> dict[IndexFile, int]:
        """Return how much of each file had yet to be downloaded when it was first asked about."""
        files = list(files)
        new = [file for file in dict.fromkeys(files) if file not in self._sizes]
        self._sizes.update(zip(new, in_parallel(self._size, new, max_workers=MAX_CONNECTIONS), strict=True))
        return {file: self._sizes[file] for file in files}

    def refusal(self, files: Iterable[IndexFile]) -> TooLarge | None:
        """Return the error to stop with if these files, with those already reserved, pass the limit."""
        sizes, limit = self.sizes([*self._reserved, *files]), self._context.site.settings.max_download
        if (total := sum(sizes.values())) <= byte_count(limit):
            return None
        largest = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__, reverse=True)
        lines = [f"{ui.size(sizes[file]):>9}  {file.filename}" for file in largest[:MAX_LISTED]]
        lines += [f"and {len(largest) - MAX_LISTED} smaller files"] if len(largest) > MAX_LISTED else []
        hint = f"To go ahead, add --max-download {total // 10**9 + 1}GB, or set max_download under [site]."
        return TooLarge(
            f"this would download {ui.size(total)}, and the limit is {limit}", why="\n".join(lines), hint=hint
        )

    def reserve(self, files: Iterable[IndexFile]) -> None:
        """Count files that are about to be downloaded, or raise TooLarge."""
        files = list(files)
        if error := self.refusal(files):
            raise error
        self._reserved.update(files)

    def metadata(self, file: IndexFile) -> Metadata:
        """Return a wheel's metadata. The wheel is downloaded for that only if it is small or there is no other way."""
        if file not in self._metadata:
            self._metadata[file] = self._served_metadata(file) or self._own_metadata(file)
        return self._metadata[file]

    def _served_metadata(self, file: IndexFile) -> Metadata | None:
        if not (file.listed and needs_download(self._context, file)):
            return None
        from sitewheels.fetch import network

        content = network.metadata_file(file.listed.url)
        if not content and (size := self.sizes([file])[file]) >= SMALL_BYTES:
            content = network.metadata_by_ranges(file.listed.url, size)
        metadata = Metadata.parse(content or b"")
        return metadata if metadata.agrees_with(parse_name(file.filename)) else None

    def _own_metadata(self, file: IndexFile) -> Metadata:
        if needs_download(self._context, file):
            self.reserve([file])
        return read_metadata(obtain(self._context, file))

    def _size(self, file: IndexFile) -> int:
        if not (file.listed and needs_download(self._context, file)):
            return 0
        from sitewheels.fetch import network

        return network.size_of(file.listed.url) if file.listed.size is None else file.listed.size
