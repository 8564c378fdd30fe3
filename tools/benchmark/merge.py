"""Puts a run of some groups into the published results of all."""

from dataclasses import replace

from .results import COPY, Results


def merged(published: Results, run: Results) -> Results:
    """Each group that `run` measured replaces its namesake whole. The others keep their figures."""
    groups = dict.fromkeys(row.group for row in run.rows if row.measurements and row.group != COPY)
    kept = [row for row in published.rows if row.group not in groups]
    if all(row.group == COPY for row in kept):
        return run
    if run.gpu() != published.gpu():
        raise ValueError(
            f"these results are from {run.gpu()}, and the published ones from {published.gpu()}; "
            "run every group to replace them"
        )
    suffixes = tuple(f", for `{group}`" for group in groups)
    facts = {k: v for k, v in published.environment.items() if not k.endswith(suffixes)}
    changed = {k: v for k, v in run.environment.items() if v != facts.get(k)}
    facts |= {name + suffix: value for suffix in suffixes for name, value in changed.items()}
    fresh = [
        replace(row, copy_rate=row.copy_rate or run.copy_rate())
        for row in run.rows
        if row.group in groups
    ]
    return Results(facts, kept + fresh)
