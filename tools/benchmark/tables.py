"""The results as Markdown, alone or between the markers of a page."""

import re
from collections.abc import Sequence

from .headline import headline
from .results import KILN, PRODUCTS, SWEEPS, Group, Results, RowResult, Sweep
from .wording import figures, speed, speed_text, table

_TITLES = {
    "kernels": "Library kernels",
    "widths": "Speed against width",
    "rows": "Speed against rows",
    "weights": "Quantisers against width",
    "plain": "Plain kernels",
    "dot": "Matrix products",
    "operators": "The head",
}
_LISTED: tuple[Group, ...] = ("kernels", "quantisers", "plain", "dot", "operators", "latency")
_MARKED = re.compile(r"(<!-- benchmark: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_NOISE = 0.02


def _group_table(results: Results, group: Group) -> str:
    rows = results.group(group)
    return table(
        {
            "Row": [f"`{row.name}`" for row in rows],
            "What" if group == "latency" else "Shape": [row.shape for row in rows],
            "Bare products": [figures(results, row, PRODUCTS) for row in rows],
            "Kiln": [figures(results, row, KILN) for row in rows],
            "Peers, fastest first": [
                ", ".join(f"{peer} {figures(results, row, peer)}" for peer in row.peers())
                for row in rows
            ],
        }
    )


def _point(results: Results, row: RowResult, contender: str) -> str:
    figure = speed(results, row, contender)
    return speed_text(row, figure) if figure else figures(results, row, contender)


def _sweep_table(results: Results, kernels: Sequence[Sequence[RowResult]]) -> str:
    """A line for each kernel's contenders, and a column for each shape."""
    lines = [
        (rows, contender)
        for rows in kernels
        for contender in dict.fromkeys(name for row in rows for name in row.measurements)
        if contender == KILN or any(row.seconds(contender) for row in rows)
    ]
    columns = {
        "Row": [f"`{rows[0].name}`" if who == KILN else "" for rows, who in lines],
        "By": [who for _, who in lines],
    }
    for row in sorted((row for rows in kernels for row in rows), key=RowResult.swept):
        columns.setdefault(row.shape, [""] * len(lines))
    for index, (rows, who) in enumerate(lines):
        for row in rows:
            columns[row.shape][index] = _point(results, row, who)
    return table(columns)


def _sweep(results: Results, sweep: Sweep, stem: str) -> str:
    """Its plots, and a table for each set of kernels that share a shape."""
    sets: list[list[list[RowResult]]] = []
    for rows in results.by_name(sweep).values():
        shapes = {row.shape for row in rows}
        if not (sets and any(row.shape in shapes for row in sets[-1][0])):
            sets.append([])
        sets[-1].append(rows)
    tables = [_sweep_table(results, kernels) for kernels in sets]
    return "\n".join([f"![{_TITLES[sweep]}]({stem}-{sweep}.svg)\n", *tables]) if sets else ""


def _environment(results: Results) -> str:
    facts = dict(results.environment)
    if rate := results.copy_rate():
        facts["Copy bandwidth"] = f"{rate / 1e9:,.0f} GB/s"
    return "".join(f"- {name}: {value}\n" for name, value in facts.items())


def _lag(row: RowResult) -> float:
    """Kiln's time over that of the fastest peer, or 0 if either has none."""
    ours, theirs = row.seconds(KILN), row.seconds(next(iter(row.peers()), ""))
    return ours / theirs if ours and theirs else 0


def _summary(results: Results) -> str:
    lines = []
    for name, rows in results.by_name(*_LISTED, *SWEEPS).items():
        shapes = {row.shape for row in rows if _lag(row)}
        lost = {row.shape for row in rows if _lag(row) > 1 + _NOISE}
        if not lost:
            continue
        worst = max(rows, key=_lag)
        text = f"Kiln takes {_lag(worst):.2f}x the time of {worst.peers()[0]}"
        if len(shapes) > 1:
            text = f"on {len(lost)} of {len(shapes)} shapes. At worst {text}, on {worst.shape}"
        lines.append(f"- `{name}`: {text}.\n")
    if not lines:
        return f"No peer that ran is more than {_NOISE:.0%} faster than Kiln.\n"
    return f"A peer is more than {_NOISE:.0%} faster in these rows:\n\n{''.join(lines)}"


def _faults(results: Results) -> str:
    """Contenders with the same fault share a line."""
    rows_of: dict[str, dict[str, None]] = {}
    for row in results.rows:
        for contender, found in row.measurements.items():
            if found.status != "ok":
                fault = f"{contender}, {found.status}: {found.note}"
                is_of_shape = row.group in SWEEPS and found.status != "missing"
                where = f"`{row.name}`" + (f" on {row.shape}" if is_of_shape else "")
                rows_of.setdefault(fault, {})[where] = None
    return "".join(f"- {fault} ({', '.join(rows)})\n" for fault, rows in rows_of.items())


def sections(results: Results, stem: str) -> dict[str, str]:
    """`stem` opens the names of the plots' files."""
    return {
        "environment": _environment(results),
        "headline": headline(results),
        "summary": _summary(results),
        **{sweep: _sweep(results, sweep, stem) for sweep in SWEEPS},
        **{group: _group_table(results, group) for group in _LISTED},
        "faults": _faults(results) or "Every contender ran, and gave the right result.\n",
    }


def document(results: Results, stem: str) -> str:
    return "\n".join(
        f"## {_TITLES.get(name, name.capitalize())}\n\n{text}"
        for name, text in sections(results, stem).items()
        if text
    )


def refreshed(page: str, results: Results, stem: str) -> str:
    """Replaces the text from each `<!-- benchmark: SECTION -->` to the next `<!-- end -->`."""
    texts = sections(results, stem)

    def fill(match: re.Match[str]) -> str:
        if match[2] not in texts:
            raise ValueError(f"found no section '{match[2]}'; there are {', '.join(texts)}")
        return f"{match[1]}\n{texts[match[2]]}\n{match[3]}"

    return _MARKED.sub(fill, page)
