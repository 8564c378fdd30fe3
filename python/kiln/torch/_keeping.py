"""What a head's forward pass keeps, so that the backward pass need not project again.

It keeps a *direction* for each row: the gradient of its logits, but for a scale that the loss gives
later. For a frozen head it keeps only the direction's product with the weight.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from kiln import ArgumentError
from kiln.torch import _checks, _tiling
from kiln.torch._operators import needs_gradient
from kiln.torch._products import multiply
from kiln.torch._projection import Head, padded

NOTHING, DIRECTIONS, PRODUCTS = range(3)

_sym_min: Any = torch.sym_min
_sym_max: Any = torch.sym_max


def choose(hidden: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> int:
    if needs_gradient(weight) or needs_gradient(bias):
        return DIRECTIONS
    if not needs_gradient(hidden):
        return NOTHING
    # A product in f16 must wait for the loss's scale, or it underflows.
    return DIRECTIONS if dtype == torch.float16 else PRODUCTS


def checked_limit(max_saved_bytes: int | None) -> int | None:
    if max_saved_bytes is None:
        return None
    limit = _checks.number("max_saved_bytes", max_saved_bytes)
    if not limit >= 0:
        raise ArgumentError(f"argument 'max_saved_bytes' is {limit}, but it must be 0 or more")
    return int(min(limit, 2**62)) if isinstance(limit, float) else min(limit, 2**62)


def direction_dtype(dtype: torch.dtype) -> torch.dtype:
    """Directions need the range of an f32."""
    return torch.float32 if dtype == torch.float32 else torch.bfloat16


def empty_directions(like: Tensor, rows: int, width: int, dtype: torch.dtype) -> Tensor:
    return like.new_empty((rows, _stride(like, width)), dtype=direction_dtype(dtype))


def _stride(like: Tensor, width: int) -> int:
    return padded(width) if like.is_cuda else width


def capacity(weight: Tensor, dtype: torch.dtype, max_bytes: int | None) -> int:
    """In rows of directions. By default they take as much as the weight does in 16 bits."""
    (width, size), element_bytes = weight.shape, 4 if dtype == torch.float32 else 2
    if max_bytes is None:
        return size * 2 // element_bytes
    rows: int = max_bytes // _sym_max(_stride(weight, width) * element_bytes, 1)
    return rows


def empty(
    what: int, hidden: Tensor, weight: Tensor, dtype: torch.dtype, max_bytes: int | None
) -> Tensor | None:
    rows, (width, size) = math.prod(hidden.shape[:-1]), weight.shape
    if what == NOTHING:
        return None
    if what == PRODUCTS:
        return hidden.new_empty((rows, size), dtype=torch.float32)
    count = _sym_min(rows, capacity(weight, dtype, max_bytes))
    return empty_directions(hidden, count, width, dtype)


def chunks(head: Head, what: int, kept: Tensor | None) -> Iterator[tuple[slice, Tensor | None]]:
    """Runs of rows, each with room for the directions of its first few, for the caller to fill."""
    if what == NOTHING or kept is None:
        yield from ((rows, None) for rows in _tiling.chunks(head.count, head.shared_width))
    elif what == DIRECTIONS:
        yield from ((rows, kept[rows]) for rows in _tiling.chunks(head.count, head.shared_width))
    else:
        runs = _tiling.chunks(head.count, head.shared_width, frozen_size=head.weight.shape[1])
        room = empty_directions(head.hidden, runs[0].stop, head.width, head.hidden.dtype)
        for rows in runs:
            directions = room[: _tiling.size(rows)]
            yield rows, directions
            for columns in head.columns():
                multiply(
                    directions[:, columns], head.weight[columns], kept[rows], columns.start > 0
                )
