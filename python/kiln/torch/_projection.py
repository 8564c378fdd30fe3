"""A language model's head, and its logits in f32."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _tiling
from kiln.torch._products import multiply
from kiln.torch._shapes import kiln_value

_PROJECT, MERGE = map(Module.from_library("head").kernel, ("project", "merge"))

# The fields of a part: for logprob and log_z; with the entropy; for every output.
LEAST_PART, BRIEF_PART, FULL_PART = 2, 3, 8
_PART_COLUMNS = 256
_PADDING = 64  # Columns, so that rows of 16 bits start on a line of the cache.
_TYPICAL_WIDTH = 2**17


@functools.cache
def has_wgmma(device: torch.device) -> bool:
    """Elsewhere, cuBLAS is the faster by more than the `head` module saves."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) == (9, 0)


def padded(width: int) -> int:
    return _tiling.round_up(width, _PADDING)


@dataclass(frozen=True)
class Head:
    """`hidden @ weight.T + bias`, from factors of the dtype of `hidden`, which is a matrix."""

    hidden: Tensor
    weight: Tensor  # If it is the narrower, it is widened a tile at a time.
    bias: Tensor | None  # In f32.
    rounding: torch.dtype  # Of the logits.
    is_sharded: bool

    @staticmethod
    def of(
        hidden: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        dtype: torch.dtype,
        rounding: torch.dtype | None,
        group: str | None,
    ) -> Head:
        rounding = rounding or torch.float32
        return Head(
            hidden.to(dtype).contiguous(),
            weight if dtype == torch.float32 else weight.to(dtype),
            None if bias is None else bias.to(rounding).float(),
            rounding,
            group is not None,
        )

    @property
    def count(self) -> int:
        return self.hidden.shape[0]

    @property
    def width(self) -> int:
        return self.weight.shape[0]

    @property
    def shared_width(self) -> int:
        """A width to plan by, on which the ranks of a group agree."""
        return _TYPICAL_WIDTH if self.is_sharded else self.width

    @property
    def is_fused(self) -> bool:
        return self.hidden.dtype != torch.float32 and has_wgmma(self.hidden.device)

    @property
    def operands(self) -> dict[str, object]:
        """As the kernels of the `head` module take them."""
        rounding = kiln_value(self.rounding)
        return {"hidden": self.hidden, "weight": self.weight, "bias": self.bias, "L": rounding}

    def part(self, rows: slice, columns: slice | None = None) -> Head:
        if columns is None:
            return replace(self, hidden=self.hidden[rows])
        bias = None if self.bias is None else self.bias[columns]
        return replace(self, hidden=self.hidden[rows], weight=self.weight[columns], bias=bias)

    def columns(self, rows: int = 0) -> list[slice]:
        """Tiles that are small enough for buffers of so many rows, and for a widened weight."""
        is_widened = self.weight.dtype != self.hidden.dtype or not self.weight.is_cuda
        return _tiling.columns(self.width, max(rows, self.weight.shape[1] if is_widened else 0))

    def row_tiles(self, width: int) -> list[slice]:
        """Whose whole rows are held in f32. Each reads the whole weight."""
        return _tiling.row_tiles(self.count, width, self.weight.shape[1])

    def floats(self, *shape: int) -> Tensor:
        return self.hidden.new_empty(shape, dtype=torch.float32)

    def empty_parts(self, fields: int = BRIEF_PART) -> Tensor:
        return self.floats(self.count, fields, -(-self.width // _PART_COLUMNS))

    def buffer(self, rows: int, width: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return self.hidden.new_empty((rows, padded(width)), dtype=dtype)

    def project(self, buffer: Tensor) -> Tensor:
        logits = buffer[: self.count, : self.width]
        if self.is_fused:
            _PROJECT.launch(**self.operands, logits=logits)
            return logits
        for columns in self.columns():
            multiply(self.hidden, self.weight[columns].T, logits[:, columns])
        if self.bias is not None:
            logits += self.bias
        if self.rounding != torch.float32:
            logits.copy_(logits.to(self.rounding))
        return logits


def check_head(prefix: str, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> torch.dtype:
    """Returns the dtype of the factors: autocast's where that is on, else one that holds both."""
    _checks.tensor(prefix + "hidden", hidden)
    _checks.tensor(prefix + "weight", weight, least_rank=2)
    shape = weight.shape[0], hidden.shape[-1]
    _checks.beside(prefix + "weight", weight, shape, prefix + "hidden", hidden)
    if bias is not None:
        _checks.tensor(prefix + "bias", bias)
        _checks.beside(prefix + "bias", bias, shape[:1], prefix + "weight", weight)
    device = hidden.device.type
    if device != "meta" and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device)
    return hidden.dtype if hidden.dtype == weight.dtype else torch.float32
