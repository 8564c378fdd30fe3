"""log_softmax over the last axis, whole or sharded."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _shards
from kiln.torch._operators import Operator, gradients
from kiln.torch._rows import as_rows, empty_like, launch_rows, per_row

_WHOLE, _SHARD_STATS, _APPLY_STATS = map(
    Module.from_library("softmax").kernel, ("log_softmax", "shard_stats", "apply_stats")
)
_BACKWARD = Module.from_file(Path(__file__).with_suffix(".kiln")).kernel()


def log_softmax(x: Tensor, *, fast: bool = False, group: dist.ProcessGroup | None = None) -> Tensor:
    """`torch.log_softmax(x, -1)`, in the dtype of `x`.

    With a `group`, `x` and the result hold this rank's columns.
    """
    _checks.tensor("x", x)
    y: Tensor = _FORWARD(x, fast, _shards.name_of(group))
    return y


def _forward(x: Tensor, fast: bool, group: str | None) -> Tensor:
    y = empty_like(x)
    if group is None:
        launch_rows(_WHOLE, x.dim() - 1, x, y, fast)
    else:
        x = as_rows(x)
        stats = per_row(x, 2)
        _SHARD_STATS.launch(x, stats, FAST=fast)
        _APPLY_STATS.launch(x, _shards.all_gather(stats, group), as_rows(y), FAST=fast)
    return y


def _backward(y: Tensor, grad: Tensor, group: str | None) -> Tensor:
    total, grad_x = grad.sum(-1, dtype=torch.float32).contiguous(), empty_like(y)
    _shards.all_reduce(total, group)
    launch_rows(_BACKWARD, total.dim(), y=y, grad_y=grad, grad_total=total, grad_x=grad_x)
    return grad_x


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.group = inputs[-1]
    ctx.save_for_backward(output)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return gradients(ctx, _DIFFERENTIATE(*ctx.saved_tensors, grad, ctx.group))


_FORWARD = Operator(
    "log_softmax", "(Tensor x, bool fast, str? group) -> Tensor", _forward, empty_like
)
_FORWARD.register_autograd(_differentiate, _setup)
_DIFFERENTIATE = Operator(
    "log_softmax_backward", "(Tensor y, Tensor grad, str? group) -> Tensor", _backward, empty_like
)
