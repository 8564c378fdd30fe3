"""A sweep as an SVG of small plots: a panel for each kernel, and a line for each contender."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from . import svg
from .results import KILN, SWEEPS, Results, RowResult, Sweep
from .wording import speed

_PEER_COLOURS = ("#1864ab", "#2b8a3e", "#862e9c", "#5c6773", "#0b7285", "#a67c00", "#212529")
_COLUMNS = 3
_PANEL_WIDTH, _PANEL_HEIGHT = 340, 215
_LEFT, _TOP, _WIDTH, _HEIGHT = 46, 40, 270, 135  # Of the plotted area, within its panel.
_AXES: dict[Sweep, str] = {"widths": "width", "rows": "rows", "weights": "width"}


@dataclass(frozen=True)
class _Axis:
    ticks: dict[float, str]  # The least and the greatest are its ends.
    is_logarithmic: bool

    def place(self, value: float) -> float:
        """From 0 to 1."""
        scale = math.log if self.is_logarithmic else float
        low, high = scale(min(self.ticks)), scale(max(self.ticks))
        return (scale(value) - low) / (high - low) if high > low else 0.5


def _share_axis(shares: Sequence[float]) -> _Axis:
    quarters = range(max(4, math.ceil(4 * max(shares))) + 1)
    return _Axis({quarter / 4: f"{quarter / 4:.0%}" for quarter in quarters}, False)


def _time_axis(seconds: Sequence[float]) -> _Axis:
    first, last = math.floor(math.log10(min(seconds))), math.floor(math.log10(max(seconds))) + 1
    times = [10.0**power for power in range(first, last + 1)]
    return _Axis({t: f"{t * 1e6:g} µs" if t < 1e-3 else f"{t * 1e3:g} ms" for t in times}, True)


def _size_axis(sizes: Sequence[int]) -> _Axis:
    return _Axis({n: f"{n / 1000:.0f}k" if n >= 10_000 else str(n) for n in sizes}, True)


def _grid(across: _Axis, up: _Axis) -> list[str]:
    elements = []
    for value, label in up.ticks.items():
        y = _HEIGHT * (1 - up.place(value))
        elements += [
            f'<path d="M0 {y:.1f}H{_WIDTH}" stroke="#dee2e6"/>',
            svg.text(-5, y + 3, label, ' text-anchor="end"'),
        ]
    last_x, is_low = -math.inf, False
    for value, label in sorted(across.ticks.items()):
        x = _WIDTH * across.place(value)
        is_low = x - last_x < 26 and not is_low  # Labels that would collide take turns.
        last_x = x
        elements += [
            f'<path d="M{x:.1f} {_HEIGHT}v{14 if is_low else 4}" stroke="#adb5bd"/>',
            svg.text(x, _HEIGHT + (24 if is_low else 14), label, ' text-anchor="middle"'),
        ]
    return elements


def _line(points: Sequence[tuple[float, float]], colour: str, thickness: float) -> list[str]:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return [
        f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{thickness}"/>',
        *(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.2" fill="{colour}"/>' for x, y in points),
    ]


def _panel(results: Results, rows: Sequence[RowResult], colours: dict[str, str]) -> list[str]:
    """With the plotted area's top left corner as the origin. A wrong result has no point."""
    series = {
        contender: points
        for contender in colours
        if (points := {r.swept(): y for r in rows if (y := speed(results, r, contender))})
    }
    elements = [svg.heading(-_LEFT, -26, rows[0].name)]
    if not series:
        return elements
    figures = [y for points in series.values() for y in points.values()]
    across = _size_axis([row.swept() for row in rows])
    up = (_share_axis if rows[0].is_by_share() else _time_axis)(figures)
    elements += _grid(across, up)
    legend_x = 0
    for contender in series:
        elements.append(svg.text(legend_x, -9, f"● {contender}", f' fill="{colours[contender]}"'))
        legend_x += 22 + 5 * len(contender)
    for contender, points in reversed(series.items()):  # Kiln's line lies on top.
        placed = [
            (_WIDTH * across.place(x), _HEIGHT * (1 - up.place(y))) for x, y in points.items()
        ]
        elements += _line(placed, colours[contender], 2 if contender == KILN else 1.2)
    return elements


def plots(results: Results, sweep: Sweep) -> str:
    peers = sorted({peer for row in results.rows if row.group in SWEEPS for peer in row.peers()})
    colours = {KILN: svg.KILN_COLOUR, **dict(zip(peers, itertools.cycle(_PEER_COLOURS)))}
    kernels = results.by_name(sweep)
    elements = []
    for index, rows in enumerate(kernels.values()):
        x = svg.MARGIN + _LEFT + index % _COLUMNS * _PANEL_WIDTH
        y = svg.MARGIN + _TOP + index // _COLUMNS * _PANEL_HEIGHT
        elements += [f'<g transform="translate({x} {y})">', *_panel(results, rows, colours), "</g>"]
    caption = (
        f"{results.gpu()}, bf16. Across: {_AXES[sweep]}. "
        "Up: share of copy bandwidth, where higher is better, or time, where lower is."
    )
    height = 2 * svg.MARGIN + 12 + math.ceil(len(kernels) / _COLUMNS) * _PANEL_HEIGHT
    return svg.picture(svg.MARGIN + _COLUMNS * _PANEL_WIDTH, height, elements, caption)
