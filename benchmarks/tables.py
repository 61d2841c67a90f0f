"""Markdown tables that also read well on a terminal."""


def print_table(corner: str, columns: list[str], rows: dict[str, list[str]]) -> None:
    lines = [[corner, *columns], *([title, *cells] for title, cells in rows.items())]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()
