"""The results as an SVG bar chart: Kiln against the fastest peer of each row."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from . import svg
from .results import KILN, Results, RowResult
from .wording import duration

_PEER_COLOUR = "#8c97a3"
_BAR, _GAP, _HEADING = 12, 9, 34
_NAME_WIDTH, _BARS_WIDTH, _PANEL_WIDTH = 190, 180, 540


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


def _draw(panel: _Panel, left: int, top: int) -> tuple[list[str], int]:
    """Returns the panel's elements and its bottom edge."""
    groups = {}
    for row in panel.rows:
        if bars := {
            name: bar for name in (KILN, *row.peers()[:1]) if (bar := panel.bar(row, name))
        }:
            groups[row.name] = bars
    if not groups:
        return [], top
    scale = _BARS_WIDTH / max(value for bars in groups.values() for value, _ in bars.values())
    elements = [svg.heading(left, top + 14, panel.title)]
    x, y = left + _NAME_WIDTH, top + _HEADING - _GAP
    for name, bars in groups.items():
        middle = y + _BAR * len(bars) / 2 + 3
        elements.append(svg.text(x - 8, middle, name, ' font-size="11" text-anchor="end"'))
        for contender, (value, label) in bars.items():
            colour, width = svg.KILN_COLOUR if contender == KILN else _PEER_COLOUR, value * scale
            elements += [
                f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{_BAR - 1}" fill="{colour}"/>',
                svg.text(x + width + 4, y + _BAR - 3, f"{label} {contender}"),
            ]
            y += _BAR
        y += _GAP
    return elements, y + _GAP


def chart(results: Results) -> str:
    share, kernels = functools.partial(_share, results), results.group("kernels")
    quantisers = results.group("quantisers")
    others = [row for row in (*kernels, *quantisers) if not row.traffic]
    columns = [
        [
            _Panel("Library kernels: share of copy bandwidth", kernels, share),
            _Panel("Quantisers: share of copy bandwidth", quantisers, share),
        ],
        [
            _Panel("Plain kernels: share of copy bandwidth", results.group("plain"), share),
            _Panel("Other library kernels: speed over the fastest peer", others, _speedup),
            _Panel("The head: time, shorter is better", results.group("operators"), _cost),
        ],
    ]
    elements, height = [], 0
    for index, panels in enumerate(columns):
        y = svg.MARGIN
        for panel in panels:
            drawn, y = _draw(panel, svg.MARGIN + index * _PANEL_WIDTH, y)
            elements += drawn
        height = max(height, y + svg.MARGIN)
    caption = f"{results.gpu()}, bf16. In grey: each row's fastest peer."
    return svg.picture(svg.MARGIN + len(columns) * _PANEL_WIDTH, height, elements, caption)
