"""From the directions of a head's logits, and each row's scale, to the head's gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kiln import Module
from kiln.torch import _shards, _tiling
from kiln.torch._losses import Gradients
from kiln.torch._products import multiply
from kiln.torch._projection import Head
from kiln.torch._selection import Selection

_SCALE_ROWS = Module.from_library("_torch_head").kernel("scale_rows")

# Gives the directions of some rows and columns.
Tiles = Callable[[slice, slice], Tensor]


@dataclass(frozen=True)
class Sums:
    """Where the gradients go, or None for those that nobody needs. All but `weight` are f32."""

    hidden: Tensor | None
    weight: Tensor | None
    bias: Tensor | None
    are_begun: bool = False  # Whether `weight` and `bias` hold the sums of other rows.

    @staticmethod
    def empty(head: Head, needed: Sequence[bool], weight_dtype: torch.dtype) -> Sums:
        return Sums(
            head.floats(*head.hidden.shape) if needed[0] else None,
            head.weight.new_empty(head.weight.shape, dtype=weight_dtype) if needed[1] else None,
            head.floats(head.width) if needed[2] else None,
        )

    def rounded(
        self, scale: Tensor, inputs: Sequence[Any], selection: Selection, group: str | None
    ) -> Gradients:
        """As the gradients of the hidden state, weight and bias that `inputs` start with."""
        hidden, bias = self.hidden, self.bias
        if hidden is not None and group is not None:
            hidden = scaled(hidden, scale, torch.float32)
            _shards.all_reduce(hidden, group)
            hidden = hidden.to(inputs[0].dtype)
        elif hidden is not None:
            hidden = scaled(hidden, scale, inputs[0].dtype)
        return (
            selection.put(hidden),
            self.weight,
            None if bias is None else bias.to(inputs[2].dtype),
        )


@dataclass(frozen=True)
class Directions:
    """The gradient of the logits is scale * direction + offset, which is 0 for a scale of 0."""

    scale: Tensor
    offset: Tensor | None
    dtype: torch.dtype
    kept: Tensor | None  # Those of the first rows.
    projector: Callable[[int, int], Tiles]  # For the others, in tiles of up to this shape.

    def must_be_scaled_for(self, head: Head) -> bool:
        """Whether its tiles take their scale and offset before they enter the products."""
        return self.dtype != head.hidden.dtype or self.offset is not None


def scaled(matrix: Tensor, scale: Tensor, dtype: torch.dtype) -> Tensor:
    """Each row times its scale, in one pass. A scale of 0 removes NaN too."""
    result = torch.empty_like(matrix, dtype=dtype)
    _SCALE_ROWS.launch(matrix, scale, None, result)
    return result


def backpropagate(head: Head, directions: Directions, sums: Sums) -> Tensor:
    """Each gradient is summed in f32, and rounded once. The weight's is so a tile at a time.

    Gives the scale that each row of `sums.hidden` still lacks.
    """
    blocks, tiles, columns = _plan(head, directions)
    scale = directions.scale
    if directions.must_be_scaled_for(head):
        buffer = head.buffer(max(map(_tiling.size, blocks)), columns[0].stop, head.hidden.dtype)
        tiles = _scaled_tiles(tiles, directions, buffer)
        offset = scale if directions.offset is None else directions.offset
        scale = ((scale != 0) | (offset != 0)).float()
    scaled_hidden = scaled(head.hidden, scale, head.hidden.dtype)

    for part in columns:
        weight_sum = None if sums.weight is None else sums.weight[part]
        if weight_sum is not None and not _sums_in_place(head, weight_sum, blocks):
            weight_sum = torch.empty_like(weight_sum, dtype=torch.float32)
        for rows in blocks:
            tile, is_begun = tiles(rows, part), sums.are_begun or rows.start > 0
            if sums.hidden is not None:
                multiply(tile, head.weight[part], sums.hidden[rows], add=part.start > 0)
            if weight_sum is not None:
                multiply(tile.T, scaled_hidden[rows], weight_sum, add=is_begun)
            if sums.bias is not None:
                multiply(scale[None, rows].to(tile.dtype), tile, sums.bias[None, part], is_begun)
        if sums.weight is not None and weight_sum is not None:
            sums.weight[part].copy_(weight_sum)  # It does nothing where the two are one.
    return scale


def _plan(head: Head, directions: Directions) -> tuple[list[slice], Tiles, list[slice]]:
    kept = directions.kept
    count = 0 if kept is None else min(len(kept), head.count)
    again = _tiling.blocks(slice(count, head.count))
    is_scaled = directions.must_be_scaled_for(head)
    columns = head.columns(max(_tiling.size(again[0]), count if is_scaled else 0))
    project = directions.projector(_tiling.size(again[0]), columns[0].stop)

    def tiles(rows: slice, part: slice) -> Tensor:
        return project(rows, part) if kept is None or rows.start >= count else kept[rows, part]

    if count == 0:
        return again, tiles, columns
    if count < head.count:
        return [slice(0, count), *again], tiles, columns
    for part in (columns[0], columns[-1]):
        project(again[0], part)  # Of no rows, so that a larger batch finds its kernels compiled.
    return [slice(0, count)], tiles, columns


def _sums_in_place(head: Head, grad: Tensor, blocks: Sequence[slice]) -> bool:
    """A single product is summed in f32 by the matrix multiplication itself."""
    return grad.dtype == torch.float32 or (len(blocks) == 1 and grad.dtype == head.hidden.dtype)


def _scaled_tiles(tiles: Tiles, directions: Directions, buffer: Tensor) -> Tiles:
    def scaled_tile(rows: slice, columns: slice) -> Tensor:
        tile = buffer[: _tiling.size(rows), : _tiling.size(columns)]
        offset = None if directions.offset is None else directions.offset[rows]
        _SCALE_ROWS.launch(tiles(rows, columns), directions.scale[rows], offset, tile)
        return tile

    return scaled_tile
