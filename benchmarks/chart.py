"""A grouped bar chart as SVG, for the documentation."""

from html import escape
from itertools import cycle

COLOURS = ("#9aa3ad", "#56a5d8", "#0b5394", "#e08a1e", "#3a8f5b")
WIDTH, HEIGHT, MARGIN = 720, 300, 20
BASELINE, TALLEST = 265, 180


def text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{colour}"/>'


def bar_chart(title: str, groups: list[str], series: dict[str, list[float]]) -> str:
    """Draw one bar for each series in each group, with its value on top."""
    scale = TALLEST / max(max(values) for values in series.values())
    group_width = (WIDTH - 2 * MARGIN) / len(groups)
    bar_width = group_width / (len(series) + 1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img"'
        ' font-family="sans-serif" font-size="12" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        box(0, 0, WIDTH, HEIGHT, "#fff"),
        text(MARGIN, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    legend_x = MARGIN
    for place, ((label, values), colour) in enumerate(zip(series.items(), cycle(COLOURS))):
        parts += [box(legend_x, 40, 12, 12, colour), text(legend_x + 17, 50, label, "")]
        legend_x += 40 + 7 * len(label)
        for group, value in enumerate(values):
            x = MARGIN + group * group_width + (place + 0.5) * bar_width
            height = round(value * scale)
            parts.append(box(x, BASELINE - height, bar_width - 2, height, colour))
            parts.append(text(x + bar_width / 2 - 1, BASELINE - height - 5, f"{value:.1f}"))
    for group, name in enumerate(groups):
        parts.append(text(MARGIN + (group + 0.5) * group_width, BASELINE + 20, name))
    return "\n".join([*parts, "</svg>\n"])
