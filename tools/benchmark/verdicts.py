"""Judges targets, and words figures."""

from dataclasses import dataclass

from .results import Results, RowResult, Target


@dataclass(frozen=True)
class Verdict:
    wanted: str
    found: str
    met: bool | None  # None where a figure that it needs was not measured.


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if abs(seconds) >= 0.9995 * size or unit == "µs":
            value = seconds / size
            break
    decimals = 0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:.{decimals}f} {unit}"


def _figure(results: Results, row: RowResult, target: Target) -> float | None:
    if target.kind == "share":
        return results.share(row, target.contender)
    if target.kind == "seconds":
        return row.seconds(target.contender)
    ours, theirs = row.valid(target.contender), row.valid(target.peer)
    if not (ours and ours.seconds and theirs and theirs.seconds):
        return None
    if target.kind == "memory":
        return (ours.peak_bytes or 0) / theirs.peak_bytes if theirs.peak_bytes else None
    return (
        theirs.seconds / ours.seconds if target.kind == "speedup" else ours.seconds - theirs.seconds
    )


def judge(results: Results, row: RowResult, target: Target) -> Verdict:
    figure, bound = _figure(results, row, target), target.bound
    wanted = {
        "share": f"{bound:.0%}",
        "speedup": f"{bound:g}x {target.peer}",
        "memory": f"{bound:g}x {target.peer}'s memory",
        "seconds": duration(bound),
        "extra": f"{target.peer} + {duration(bound)}",
    }[target.kind]
    if figure is None:
        ours = row.measurements.get(target.contender)
        is_broken = ours is not None and ours.status in ("wrong", "failed")
        return Verdict(wanted, "", False if is_broken else None)
    # A share or a time is already in the row's other columns.
    ratio = f"{figure:.2f}x"
    found = {"speedup": ratio, "memory": ratio, "extra": duration(figure)}.get(target.kind, "")
    is_floor = target.kind in ("share", "speedup")
    return Verdict(wanted, found, figure >= bound if is_floor else figure <= bound)


def verdicts(results: Results, row: RowResult) -> list[tuple[Target, Verdict]]:
    """Of the targets whose contender took part."""
    return [(t, judge(results, row, t)) for t in row.targets if t.contender in row.measurements]
