"""What the chart and the plots share."""

from collections.abc import Iterable
from html import escape

KILN_COLOUR = "#d9480f"
MARGIN = 16


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words)}</text>'


def heading(x: float, y: float, words: str) -> str:
    return text(x, y, words, ' font-size="13" font-weight="bold"')


def picture(width: int, height: int, elements: Iterable[str], caption: str) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" font-family="Helvetica, Arial, sans-serif" font-size="10">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
            *elements,
            text(MARGIN, height - 12, caption, ' font-size="11"'),
            "</svg>\n",
        ]
    )
