"""Figures, and tables of them, as Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from .results import PRODUCTS, Results, RowResult


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size or unit == "µs":
            value = seconds / size
            break
    decimals = 0 if value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f} {unit}"


def figures(results: Results, row: RowResult, contender: str) -> str:
    """A contender's time with its share of the copy, speed or memory, or why it has none."""
    found = row.measurements.get(contender)
    if found is None:
        return ""
    if found.seconds is None:
        return found.status
    text = duration(found.seconds)
    if found.status == "wrong":
        return f"wrong result ({text})"
    if (share := results.share(row, contender)) is not None:
        return f"{text} ({share:.0%})"
    ratio = row.over_baseline(contender)
    if row.group == "operators" and contender != PRODUCTS and found.peak_bytes is not None:
        memory = f"{found.peak_bytes / 2**20:,.0f} MiB"
        return f"{text} ({memory})" if ratio is None else f"{text} ({1 / ratio:.2f}, {memory})"
    return text if ratio is None else f"{text} ({ratio:.2f}x {row.baseline})"


def speed(results: Results, row: RowResult, contender: str) -> float | None:
    """One figure for a row: the share of the copy if `row.is_by_share()`, else the seconds."""
    return results.share(row, contender) if row.is_by_share() else row.seconds(contender)


def speed_text(row: RowResult, figure: float) -> str:
    return f"{figure:.0%}" if row.is_by_share() else duration(figure)


def table(columns: Mapping[str, Sequence[str]]) -> str:
    """Leaves out empty columns."""
    kept = {title: cells for title, cells in columns.items() if any(cells)}
    lines: list[Iterable[str]] = [kept, ["---"] * len(kept), *zip(*kept.values(), strict=True)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if kept else ""
