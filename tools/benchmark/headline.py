"""The README's table: each kernel's range over all the shapes that were measured."""

import statistics
from collections.abc import Sequence

from .results import KILN, Group, Results, RowResult
from .wording import speed, speed_text, table

_ANY_WIDTH: tuple[Group, ...] = ("kernels", "widths")
_ANY_WEIGHT: tuple[Group, ...] = ("quantisers", "weights")
# What a line is called, the row that it sums up, and the groups that it takes that row from.
_LINES: tuple[tuple[str, str, tuple[Group, ...]], ...] = (
    ("A head's logprobs, with gradients", "linear_logprob", ("operators",)),
    ("A head's cross-entropy, likewise", "linear_cross_entropy", ("operators",)),
    ("Two near heads' KL, likewise", "linear_divergence/kl-near", ("operators",)),
    ("Logprob and entropy", "logprob.forward", _ANY_WIDTH),
    ("The same, by batch", "logprob.forward", ("rows",)),
    ("`log_softmax`", "softmax.log_softmax", _ANY_WIDTH),
    ("KL divergence", "divergence.forward/kl", _ANY_WIDTH),
    ("Jensen-Shannon divergence", "divergence.forward/jsd", _ANY_WIDTH),
    ("NVFP4 fake quantisation", "nvfp4.fake_quant", _ANY_WEIGHT),
    ("NVFP4 packing", "nvfp4.pack", _ANY_WEIGHT),
    ("NVFP4's Hessian-weighted scale search", "nvfp4.scale_sweep/hessian", _ANY_WEIGHT),
    ("MXFP4 fake quantisation", "mxfp4.fake_quant", _ANY_WEIGHT),
    ("Q8_0 packing", "q8_0.pack", _ANY_WEIGHT),
    ("Top-p sampling", "sampling.sample/p", ("kernels", "rows")),
    ("Matrix product", "matmul/nt", ("dot",)),
    ("Causal attention", "causal", ("dot",)),
    ("A launch from Python", "launch/python", ("latency",)),
    ("A process's first kernel", "compile/first", ("latency",)),
)


def _range(texts: Sequence[str]) -> str:
    return texts[0] if texts[0] == texts[-1] else f"{texts[0]} to {texts[-1]}"


def _shapes(rows: Sequence[RowResult]) -> str:
    if rows[0].group == "latency":
        return ""
    if rows[0].group in ("dot", "operators"):
        return rows[0].shape
    counts, widths = (
        [f"{size:,}" for size in sorted(sizes)]
        for sizes in zip(*(row.sizes() for row in rows), strict=True)
    )
    if widths[0] != widths[-1]:
        return f"{_range(widths)} wide"
    return f"{_range(counts)} rows of {widths[0]}"


def _speeds(results: Results, rows: Sequence[RowResult], contender: str) -> str:
    found = sorted(figure for row in rows if (figure := speed(results, row, contender)))
    if not found:
        return ""
    text = _range([speed_text(rows[0], figure) for figure in found])
    return text if len(found) == len(rows) else f"{text}, on {len(found)} of {len(rows)} shapes"


def _best_peer(results: Results, rows: Sequence[RowResult]) -> str:
    """The one that is the fastest on the most shapes."""
    winners = [peer for row in rows for peer in row.peers()[:1] if row.seconds(peer)]
    if not winners:
        return ""
    peer = statistics.mode(winners)
    return f"{peer} {_speeds(results, rows, peer)}"


def headline(results: Results) -> str:
    lines = {}
    for title, name, groups in _LINES:
        # A shape that two groups have counts once.
        if rows := {row.shape: row for row in results.by_name(*groups).get(name, [])}:
            lines[title] = list(rows.values())
    return table(
        {
            "Work": list(lines),
            "Shapes": [_shapes(rows) for rows in lines.values()],
            "Kiln": [_speeds(results, rows, KILN) for rows in lines.values()],
            "The fastest peer": [_best_peer(results, rows) for rows in lines.values()],
        }
    )
