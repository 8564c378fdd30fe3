"""log_softmax over the last axis, whole or sharded."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _shards
from kiln.torch._operators import define, gradients
from kiln.torch._rows import as_rows, launch_rows, per_row

_WHOLE, _SHARD_STATS, _APPLY_STATS = map(
    Module.from_library("softmax").kernel, ("log_softmax", "shard_stats", "apply_stats")
)
_BACKWARD = Module.from_file(Path(__file__).with_suffix(".kiln")).kernel()


def log_softmax(x: Tensor, *, fast: bool = False, group: dist.ProcessGroup | None = None) -> Tensor:
    """`torch.log_softmax(x, -1)`, in the dtype of `x`.

    With a `group`, `x` and the result hold this rank's columns.
    """
    _checks.tensor("x", x)
    y: Tensor = _forward(x, fast, _shards.name_of(group))
    return y


@define("kiln::log_softmax")
def _forward(x: Tensor, fast: bool, group: str | None) -> Tensor:
    y = x.new_empty(x.shape)
    if group is None:
        launch_rows(_WHOLE, x.shape[:-1], x=x, y=y, FAST=fast)
    else:
        x = as_rows(x)
        stats = per_row(x, 2)
        _SHARD_STATS.launch(x, stats, FAST=fast)
        _APPLY_STATS.launch(x, _shards.all_gather(stats, group), as_rows(y), FAST=fast)
    return y


@define("kiln::log_softmax_backward")
def _backward(y: Tensor, grad: Tensor, group: str | None) -> Tensor:
    total, grad_x = grad.sum(-1, dtype=torch.float32).contiguous(), y.new_empty(y.shape)
    _shards.all_reduce(total, group)
    launch_rows(_BACKWARD, total.shape, y=y, grad_y=grad, grad_total=total, grad_x=grad_x)
    return grad_x


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.group = inputs[-1]
    ctx.save_for_backward(output)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return gradients(ctx, _backward(*ctx.saved_tensors, grad, ctx.group))


_forward.register_fake(lambda x, *_: x.new_empty(x.shape))
_forward.register_autograd(_differentiate, setup_context=_setup)
_backward.register_fake(lambda y, *_: y.new_empty(y.shape))
