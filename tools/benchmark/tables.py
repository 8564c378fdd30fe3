"""The results as Markdown, alone or between the markers of a page."""

import re
from collections.abc import Iterable

from .results import KILN, KILN_FAST, Group, Results, RowResult
from .verdicts import duration, verdicts

_TITLES: dict[Group, str] = {
    "kernels": "Library kernels",
    "plain": "Plain kernels",
    "operators": "Whole operators",
    "latency": "Latency",
}
_MARKED = re.compile(r"(<!-- benchmark: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def figures(results: Results, row: RowResult, contender: str) -> str:
    """A contender's time with its share of the copy or its memory, or why it has none."""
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
    if row.group == "operators" and found.peak_bytes is not None:
        return f"{text} ({found.peak_bytes / 2**20:,.0f} MiB)"
    return text


def _targets(results: Results, row: RowResult) -> str:
    words = {True: "met", False: "**missed**", None: "not measured"}
    return "; ".join(
        ("FAST " if target.contender == KILN_FAST else "")
        + f"{verdict.wanted}: {words[verdict.met]}"
        + (f" ({verdict.found})" if verdict.found else "")
        for target, verdict in verdicts(results, row)
    )


def _table(columns: dict[str, list[str]]) -> str:
    """Leaves out empty columns."""
    kept = {title: cells for title, cells in columns.items() if any(cells)}
    lines: list[Iterable[str]] = [kept, ["---"] * len(kept), *zip(*kept.values(), strict=True)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if kept else ""


def _group_table(results: Results, group: Group) -> str:
    rows = results.group(group)
    return _table(
        {
            "Row": [f"`{row.name}`" for row in rows],
            "What" if group == "latency" else "Shape": [row.shape for row in rows],
            "Kiln": [figures(results, row, KILN) for row in rows],
            "With `FAST`": [figures(results, row, KILN_FAST) for row in rows],
            "Peers, fastest first": [
                ", ".join(f"{peer} {figures(results, row, peer)}" for peer in row.peers())
                for row in rows
            ],
            "Targets": [_targets(results, row) for row in rows],
        }
    )


def _environment(results: Results) -> str:
    facts = dict(results.environment)
    if rate := results.copy_rate():
        facts["Copy bandwidth"] = f"{rate / 1e9:,.0f} GB/s"
    return "".join(f"- {name}: {value}\n" for name, value in facts.items())


def _losses(results: Results) -> list[str]:
    lines = []
    for row in results.rows:
        peer = next(iter(row.peers()), "")
        ours, theirs = row.seconds(KILN), row.seconds(peer)
        if ours and theirs and ours > 1.02 * theirs:
            line = f"- `{row.name}`: Kiln takes {ours / theirs:.2f}x the time of {peer}"
            fast = row.seconds(KILN_FAST)
            lines.append(line + (f", and {fast / theirs:.2f}x with `FAST`.\n" if fast else ".\n"))
    return lines


def _summary(results: Results) -> str:
    met = [verdict.met for row in results.rows for _, verdict in verdicts(results, row)]
    text = f"Of {len(met)} targets, Kiln meets {met.count(True)} and misses {met.count(False)}"
    text += f"; {met.count(None)} could not be judged." if None in met else "."
    if losses := _losses(results):
        return f"{text} A peer is more than 2% faster in these rows:\n\n{''.join(losses)}"
    return text + "\n"


def _faults(results: Results) -> str:
    """Contenders with the same fault share a line."""
    rows_of: dict[str, list[str]] = {}
    for row in results.rows:
        for contender, found in row.measurements.items():
            if found.status != "ok":
                fault = f"{contender}, {found.status}: {found.note}"
                rows_of.setdefault(fault, []).append(f"`{row.name}`")
    return "".join(f"- {fault} ({', '.join(rows)})\n" for fault, rows in rows_of.items())


def sections(results: Results) -> dict[str, str]:
    return {
        "environment": _environment(results),
        "summary": _summary(results),
        **{group: _group_table(results, group) for group in _TITLES},
        "faults": _faults(results) or "Every contender ran, and gave the right result.\n",
    }


def document(results: Results) -> str:
    titles = {str(group): title for group, title in _TITLES.items()}
    return "\n".join(
        f"## {titles.get(name, name.capitalize())}\n\n{text}"
        for name, text in sections(results).items()
        if text
    )


def refreshed(page: str, results: Results) -> str:
    """Replaces the text from each `<!-- benchmark: SECTION -->` to the next `<!-- end -->`."""
    texts = sections(results)

    def fill(match: re.Match[str]) -> str:
        if match[2] not in texts:
            raise ValueError(f"found no section '{match[2]}'; there are {', '.join(texts)}")
        return f"{match[1]}\n{texts[match[2]]}\n{match[3]}"

    return _MARKED.sub(fill, page)
