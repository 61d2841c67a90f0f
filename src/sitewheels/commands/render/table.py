"""Tables as plain text."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Align cells in columns, under the header unless that is empty. No cell is cut or wrapped."""
    lines: list[tuple[str, ...]] = []
    for row in [header, *rows] if header else rows:
        lines += zip_longest(*(cell.split("\n") for cell in row), fillvalue="")
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    return "\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)
