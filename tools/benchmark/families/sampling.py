"""Drawing a token under top-p, with and without top-k."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .. import sweeps
from ..contenders import Kiln, Setup, eager, sweep
from ..rows import DeviceRow
from ..tensors import WrongResult, empty, random_logits

_SHAPE = (256, 151936)
_MOST_ROWS = 512  # Of a sweep. To sort or check more takes tens of GB.
_TOP_P = 0.9
_SORT, _TOPK = "PyTorch sort", "PyTorch topk"


def _draw(descending: Tensor, tokens: Tensor) -> Tensor:
    p = descending.softmax(1, dtype=torch.float32)
    p.masked_fill_(p.cumsum(1) - p >= _TOP_P, 0)
    choice = (p / torch.empty_like(p).exponential_()).argmax(1, keepdim=True)
    return tokens.gather(1, choice)[:, 0]


def _by_sort(logits: Tensor, *_: Tensor, top_k: int, dtype: torch.dtype) -> Tensor:
    descending, tokens = logits.to(dtype).sort(1, descending=True)
    return _draw(descending[:, : top_k or None], tokens)


def _by_topk(logits: Tensor, *_: Tensor, top_k: int) -> Tensor:
    return _draw(*logits.topk(top_k))


def _kiln(launch: Callable[..., object], *inputs: Tensor) -> Tensor:
    token = empty(len(inputs[0]), dtype=torch.int32)
    launch(*inputs, token)
    return token


def _inputs(rows: int, vocabulary: int, top_k: int) -> list[Tensor]:
    seed, offset = empty(2, rows, dtype=torch.int64).random_().view(torch.uint64)
    filters = empty(rows, dtype=torch.int32).fill_(top_k), empty(rows).fill_(_TOP_P)
    return [random_logits(rows, vocabulary), empty(rows).fill_(1), *filters, seed, offset]


def _check(inputs: Sequence[Tensor], outputs: Sequence[Tensor], _: bool, top_k: int) -> None:
    logits, token = inputs[0].double(), outputs[0].long()
    if not bool(((token >= 0) & (token < logits.shape[1])).all()):
        raise WrongResult("a token is outside the vocabulary")
    if top_k:
        logits[logits < logits.topk(top_k).values[:, -1:]] = -torch.inf
    larger = (logits.softmax(1) * (logits > logits.gather(1, token[:, None]))).sum(1)
    if filtered := int((larger >= _TOP_P + 1e-3).sum()):
        raise WrongResult(f"{filtered} tokens should have been filtered out")
    # The mass above a drawn token is spread over [0, p). Always taking the largest would give 0.
    mean = float(larger.mean())
    if len(token) >= _SHAPE[0] and not 0.25 * _TOP_P < mean < 0.65 * _TOP_P:
        raise WrongResult(f"the draws are skewed: on average, {mean:.0%} of the mass is larger")


def rows(kiln: Kiln) -> list[DeviceRow]:
    def row(name: str, top_k: int) -> DeviceRow:
        by_sort = functools.partial(_by_sort, top_k=top_k)
        peers: dict[str, Setup] = {_SORT: sweep(by_sort, dtype=(torch.bfloat16, torch.float32))}
        if top_k:
            peers[_TOPK] = eager(functools.partial(_by_topk, top_k=top_k))
        return DeviceRow(
            f"sampling.sample/{name}",
            _SHAPE,
            inputs=functools.partial(_inputs, top_k=top_k),
            check=functools.partial(_check, top_k=top_k),
            contenders={**kiln.library_kernel("sampling.sample", _kiln), **peers},
        )

    top_p, top_k = row("p", 0), row("k-p", 50)
    shapes = [shape for shape in sweeps.BATCHES if shape[0] <= _MOST_ROWS]
    return [
        top_p,
        top_k,
        *sweeps.over(top_p, "rows", shapes, _SORT),
        *sweeps.over(top_k, "rows", shapes, _TOPK),
    ]
