"""The results as an SVG bar chart: Kiln against the fastest peer of each row."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from .results import KILN, KILN_FAST, Results, RowResult
from .verdicts import duration

_COLOURS = {KILN: "#d9480f", KILN_FAST: "#f7a35c"}
_PEER_COLOUR = "#8c97a3"
_BAR, _GAP, _HEADING, _MARGIN = 12, 9, 34, 16
_NAME_WIDTH, _BARS_WIDTH, _PANEL_WIDTH = 172, 190, 490


@dataclass(frozen=True)
class _Panel:
    title: str
    rows: list[RowResult]
    value: Callable[[RowResult, str], float | None]
    label: Callable[[float], str]


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(text)}</text>'


def _draw(panel: _Panel, left: int, top: int) -> tuple[list[str], int]:
    """Returns the panel's elements and its bottom edge."""
    bars = {
        row.name: values
        for row in panel.rows
        if (
            values := {
                name: value
                for name in (KILN, KILN_FAST, *row.peers()[:1])
                if (value := panel.value(row, name))
            }
        )
    }
    if not bars:
        return [], top
    scale = _BARS_WIDTH / max(value for values in bars.values() for value in values.values())
    elements = [_text(left, top + 14, panel.title, ' font-size="13" font-weight="bold"')]
    x, y = left + _NAME_WIDTH, top + _HEADING - _GAP
    for name, values in bars.items():
        middle = y + _BAR * len(values) / 2 + 3
        elements.append(_text(x - 8, middle, name, ' font-size="11" text-anchor="end"'))
        for contender, value in values.items():
            colour, width = _COLOURS.get(contender, _PEER_COLOUR), value * scale
            elements += [
                f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{_BAR - 1}" fill="{colour}"/>',
                _text(x + width + 4, y + _BAR - 3, f"{panel.label(value)} {contender}"),
            ]
            y += _BAR
        y += _GAP
    return elements, y + _GAP


def chart(results: Results) -> str:
    percent = "{:.0%}".format
    others = [row for row in results.group("kernels") if not row.traffic]

    def speedup(row: RowResult, contender: str) -> float | None:
        ours, theirs = row.seconds(contender), row.seconds(next(iter(row.peers()), ""))
        return theirs / ours if ours and theirs else None

    columns = [
        [
            _Panel(
                "Library kernels: share of copy bandwidth",
                results.group("kernels"),
                results.share,
                percent,
            )
        ],
        [
            _Panel(
                "Plain kernels: share of copy bandwidth",
                results.group("plain"),
                results.share,
                percent,
            ),
            _Panel(
                "Other library kernels: speed over the fastest peer",
                others,
                speedup,
                "{:.1f}x".format,
            ),
            _Panel(
                "Forward and backward: time, less is better",
                results.group("operators"),
                RowResult.seconds,
                duration,
            ),
        ],
    ]
    elements, height = [], 0
    for index, panels in enumerate(columns):
        y = _MARGIN
        for panel in panels:
            drawn, y = _draw(panel, _MARGIN + index * _PANEL_WIDTH, y)
            elements += drawn
        height = max(height, y + _MARGIN)
    caption = (
        f"{results.environment.get('GPU', 'GPU')}, bf16. Grey is the fastest peer of each row."
    )
    width = _MARGIN + len(columns) * _PANEL_WIDTH
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" font-family="Helvetica, Arial, sans-serif" font-size="10">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
            *elements,
            _text(_MARGIN, height - 12, caption, ' font-size="11"'),
            "</svg>\n",
        ]
    )
