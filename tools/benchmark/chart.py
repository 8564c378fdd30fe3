"""The results as an SVG bar chart: Kiln against the fastest peer of each row."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from .results import KILN, KILN_FAST, Results, RowResult
from .verdicts import duration

_COLOURS = {KILN: "#d9480f", KILN_FAST: "#f7a35c"}
_PEER_COLOUR = "#8c97a3"
_BAR, _GAP, _HEADING, _MARGIN = 12, 9, 34, 16
_NAME_WIDTH, _BARS_WIDTH, _PANEL_WIDTH = 160, 190, 500


# A bar's length and its label, or None where a figure is lacking.
_Bar = tuple[float, str] | None


@dataclass(frozen=True)
class _Panel:
    title: str
    rows: list[RowResult]
    bar: Callable[[RowResult, str], _Bar]


def _share(results: Results, row: RowResult, contender: str) -> _Bar:
    share = results.share(row, contender)
    return (share, f"{share:.0%}") if share else None


def _speedup(row: RowResult, contender: str) -> _Bar:
    ours, theirs = row.seconds(contender), row.seconds(next(iter(row.peers()), ""))
    return (theirs / ours, f"{theirs / ours:.1f}x") if ours and theirs else None


def _cost(row: RowResult, contender: str) -> _Bar:
    found = row.valid(contender)
    if not (found and found.seconds and found.peak_bytes):
        return None
    return found.seconds, f"{duration(found.seconds)}, {found.peak_bytes / 2**30:.1f} GiB"


def _shown(row: RowResult) -> list[str]:
    named = {target.peer for target in row.targets}
    return [KILN, KILN_FAST, *(p for i, p in enumerate(row.peers()) if i == 0 or p in named)]


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(text)}</text>'


def _draw(panel: _Panel, left: int, top: int) -> tuple[list[str], int]:
    """Returns the panel's elements and its bottom edge."""
    groups = {}
    for row in panel.rows:
        if bars := {name: bar for name in _shown(row) if (bar := panel.bar(row, name))}:
            groups[row.name] = bars
    if not groups:
        return [], top
    scale = _BARS_WIDTH / max(value for bars in groups.values() for value, _ in bars.values())
    elements = [_text(left, top + 14, panel.title, ' font-size="13" font-weight="bold"')]
    x, y = left + _NAME_WIDTH, top + _HEADING - _GAP
    for name, bars in groups.items():
        middle = y + _BAR * len(bars) / 2 + 3
        elements.append(_text(x - 8, middle, name, ' font-size="11" text-anchor="end"'))
        for contender, (value, label) in bars.items():
            colour, width = _COLOURS.get(contender, _PEER_COLOUR), value * scale
            elements += [
                f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{_BAR - 1}" fill="{colour}"/>',
                _text(x + width + 4, y + _BAR - 3, f"{label} {contender}"),
            ]
            y += _BAR
        y += _GAP
    return elements, y + _GAP


def chart(results: Results) -> str:
    share, kernels = functools.partial(_share, results), results.group("kernels")
    others = [row for row in kernels if not row.traffic]
    columns = [
        [_Panel("Library kernels: share of copy bandwidth", kernels, share)],
        [
            _Panel("Plain kernels: share of copy bandwidth", results.group("plain"), share),
            _Panel("Other library kernels: speed over the fastest peer", others, _speedup),
            _Panel("Whole operators: time, shorter is better", results.group("operators"), _cost),
        ],
    ]
    elements, height = [], 0
    for index, panels in enumerate(columns):
        y = _MARGIN
        for panel in panels:
            drawn, y = _draw(panel, _MARGIN + index * _PANEL_WIDTH, y)
            elements += drawn
        height = max(height, y + _MARGIN)
    gpu = results.environment.get("GPU", "GPU")
    caption = f"{gpu}, bf16. In grey: each row's fastest peer, and the one that its target names."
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
