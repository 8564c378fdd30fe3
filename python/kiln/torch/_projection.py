"""A language model's head, projected and differentiated a tile of logits at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from kiln.torch import _checks, _shards
from kiln.torch._rows import as_rows

# 256 MiB of bf16. Each tile adds to the whole of the hidden state's gradient, so narrow ones are
# slow, and that is also why rows are limited.
_TILE_ELEMENTS = 2**27
_TILE_ROWS = 8192
_LEAST_TILES = 4

# Tiles are whole numbers of cuBLAS's own, and every row is aligned however odd the vocabulary.
_ROW_STEP = 128
_COLUMN_STEP = 256

# Of the hidden state, the weight and the bias.
Gradients = tuple[Tensor, Tensor, Tensor]


@dataclass(frozen=True)
class Tiling:
    """How the logits are cut. There is always a tile, though it may be empty."""

    rows: list[slice]
    columns: list[slice]

    @staticmethod
    def by_columns(rows: int, width: int) -> Tiling:
        """Tall tiles, so that a slice of the weight's gradient is finished before the next."""
        blocks = _split(rows, _ROW_STEP, _TILE_ROWS, least=1)
        most = _TILE_ELEMENTS // max(blocks[0].stop, 1)
        return Tiling(blocks, _split(width, _COLUMN_STEP, most, _LEAST_TILES))

    @staticmethod
    def by_rows(rows: int, width: int) -> Tiling:
        """Whole rows, for a forward pass. No gradient is held yet, so tiles can be twice as big."""
        most = 2 * _TILE_ELEMENTS // max(width, 1)
        return Tiling(_split(rows, _ROW_STEP, most, _LEAST_TILES), [slice(0, width)])

    def buffer(self, like: Tensor) -> Tensor:
        return like.new_empty(self.rows[0].stop, _round_up(self.columns[0].stop, _COLUMN_STEP))


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def _split(size: int, step: int, most: int, least: int) -> list[slice]:
    """Nearly equal parts that are multiples of `step`, of at most `most` if a step fits that."""
    count = max(-(-size // max(most // step * step, step)), least)
    length = _round_up(max(-(-size // count), 1), step)
    return [slice(start, min(start + length, size)) for start in range(0, max(size, 1), length)]


@dataclass(frozen=True)
class Head:
    """`hidden @ weight.T + bias`, in the dtype of `hidden`, which is a matrix."""

    hidden: Tensor
    weight: Tensor
    bias: Tensor | None

    @staticmethod
    def of(dtype: torch.dtype, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> Head:
        return Head(as_rows(hidden.to(dtype)), weight, bias)

    @property
    def shape(self) -> tuple[int, int]:
        return self.hidden.shape[0], self.weight.shape[0]

    def part(self, columns: slice) -> Head:
        """Some of the vocabulary, ready to project. Under autocast, only this much is cast."""
        dtype = self.hidden.dtype
        bias = None if self.bias is None else self.bias[columns].to(dtype)
        return Head(self.hidden, self.weight[columns].to(dtype), bias)

    def project(self, rows: slice, buffer: Tensor) -> Tensor:
        hidden = self.hidden[rows]
        logits = buffer[: hidden.shape[0], : self.weight.shape[0]]
        if self.bias is None:
            return torch.mm(hidden, self.weight.T, out=logits)
        return torch.addmm(self.bias, hidden, self.weight.T, out=logits)


def check_head(prefix: str, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> torch.dtype:
    """Returns the dtype of the projection, which is autocast's where that is on."""
    _checks.tensor(prefix + "hidden", hidden)
    device = hidden.device.type
    autocast = device != "meta" and torch.is_autocast_enabled(device)
    dtypes = _checks.FLOATS if autocast else (hidden.dtype,)
    _checks.tensor(prefix + "weight", weight, dtypes, least_rank=2)
    shape = weight.shape[0], hidden.shape[-1]
    _checks.beside(prefix + "weight", weight, shape, prefix + "hidden", hidden)
    if bias is not None:
        _checks.tensor(prefix + "bias", bias, dtypes)
        _checks.beside(prefix + "bias", bias, shape[:1], prefix + "weight", weight)
    return torch.get_autocast_dtype(device) if autocast else hidden.dtype


def empty_gradients(
    needed: Sequence[bool], hidden: Tensor, weight: Tensor, bias: Tensor | None
) -> Gradients:
    """An operator cannot return None, so a gradient that is not needed has no elements."""

    def like(tensor: Tensor | None, wanted: bool) -> Tensor:
        return (
            tensor.new_empty(tensor.shape) if wanted and tensor is not None else hidden.new_empty(0)
        )

    return like(hidden, needed[0]), like(weight, needed[1]), like(bias, needed[2])


def backpropagate(
    head: Head,
    tiling: Tiling,
    differentiate: Callable[[Tensor, slice, slice], None],
    grads: Gradients,
    group: str | None = None,
) -> None:
    """Fills those of `grads` that have elements.

    `differentiate(logits, rows, columns)` must turn a tile of logits into its gradient, in place.
    Each gradient is summed in f32, and rounded once.
    """
    grad_hidden, grad_weight, grad_bias = grads
    buffer = tiling.buffer(head.hidden)
    hidden_sum = (
        _accumulator(grad_hidden.view(-1, head.hidden.shape[1])) if grad_hidden.numel() else None
    )
    # A single product is summed in f32 by the matrix multiplication itself.
    direct = len(tiling.rows) == 1 and grad_weight.dtype == buffer.dtype
    for columns in tiling.columns:
        part = head.part(columns)
        weight_sum = grad_weight[columns] if direct else _accumulator(grad_weight[columns])
        bias_sum = torch.zeros_like(grad_bias[columns], dtype=torch.float32)
        for rows in tiling.rows:
            tile = part.project(rows, buffer)
            differentiate(tile, rows, columns)
            if hidden_sum is not None:
                _multiply(tile, part.weight, hidden_sum[rows], add=columns.start > 0)
            if grad_weight.numel():
                _multiply(tile.T, head.hidden[rows], weight_sum, add=rows.start > 0)
            if grad_bias.numel():
                bias_sum += tile.sum(0, dtype=torch.float32)
        _round_into(grad_weight[columns], weight_sum)
        _round_into(grad_bias[columns], bias_sum)
    if hidden_sum is not None:
        _shards.all_reduce(hidden_sum, group)
        _round_into(grad_hidden.view_as(hidden_sum), hidden_sum)


def _accumulator(grad: Tensor) -> Tensor:
    return grad if grad.dtype == torch.float32 else torch.empty_like(grad, dtype=torch.float32)


def _round_into(grad: Tensor, total: Tensor) -> None:
    if grad.data_ptr() != total.data_ptr():
        grad.copy_(total)


def _multiply(a: Tensor, b: Tensor, total: Tensor, add: bool) -> None:
    """Sets `total` to `a @ b`, or adds that to it, with no rounding to the dtype of `a` between."""
    if total.dtype == a.dtype:
        total.addmm_(a, b, beta=int(add))
    elif total.is_cuda:
        torch.addmm(total, a, b, out_dtype=total.dtype, beta=int(add), out=total)
    else:
        total.addmm_(a.float(), b.float(), beta=int(add))
