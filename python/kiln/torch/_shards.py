"""A vocabulary that is sharded over a process group, and a head that is a DTensor.

An operator's schema cannot hold a group, so operators pass its name.
"""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import ArgumentError
from kiln.torch import _checks
from kiln.torch._rows import VECTOR


def name_of(group: dist.ProcessGroup | None) -> str | None:
    if group is None:
        return None
    if not isinstance(group, dist.ProcessGroup):
        raise ArgumentError(f"argument 'group' is {group!r}, not a process group of this rank")
    return group.group_name


def start_of(group: dist.ProcessGroup | None, vocab_start: int | None) -> int:
    if vocab_start is None:
        if group is None:
            return 0
        # Working it out from the widths would take a second collective.
        raise ArgumentError(
            "argument 'vocab_start' is missing; with a group, give the index of this rank's first "
            "token in the whole vocabulary"
        )
    if group is None:
        raise ArgumentError("argument 'vocab_start' is given, but it needs a 'group'")
    start: int = _checks.number("vocab_start", vocab_start)
    if start < 0:
        raise ArgumentError(f"argument 'vocab_start' is {vocab_start}, but it must be 0 or more")
    return start


def whole_head(
    prefix: str, hidden: Any, weight: Any, bias: Any, group_name: str | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Gathers those of them that are DTensors."""
    if group_name is not None and (_is_dtensor(weight) or _is_dtensor(bias)):
        raise ArgumentError(
            f"argument '{prefix}{'weight' if _is_dtensor(weight) else 'bias'}' is a DTensor; leave "
            "out the group, or under tensor parallelism pass its to_local()"
        )
    whole_hidden = hidden.full_tensor() if _is_dtensor(hidden) else hidden
    return whole_hidden, _whole_parameter(weight), _whole_parameter(bias)


def _is_dtensor(value: object) -> bool:
    return hasattr(value, "full_tensor")


def _whole_parameter(parameter: Any) -> Any:
    """The mean of the ranks' gradients is FSDP's, and tensor parallelism's, whose ranks agree."""
    if not _is_dtensor(parameter):
        return parameter
    from torch.distributed.tensor import Partial  # Slow to import, but whoever has one already did.

    # PyTorch 2.6's gloo takes a Partial("avg") for a sum.
    mesh = parameter.device_mesh
    divide: Any = _DividedGradient.apply
    return divide(parameter, mesh.size()).full_tensor(grad_placements=[Partial()] * mesh.ndim)


class _DividedGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, divisor: int) -> Tensor:
        ctx.divisor = divisor
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad / ctx.divisor, None


def all_gather(table: Tensor, group_name: str) -> Tensor:
    """Every rank's `table`, stacked in rank order."""
    group = _resolve(group_name)
    # With padding, the stack's stride has one alignment at every batch size, and so one kernel.
    size = table.numel()
    mine = table.new_zeros(size + VECTOR - size % VECTOR)
    mine[:size] = table.view(size)
    stack = table.new_empty(group.size(), mine.numel())
    dist.all_gather(list(stack), mine, group)
    return stack[:, :size].view(group.size(), *table.shape)


def all_reduce(total: Tensor, group_name: str | None) -> None:
    if group_name is not None:
        dist.all_reduce(total, group=_resolve(group_name))


def _resolve(group_name: str) -> dist.ProcessGroup:
    c10d: Any = dist.distributed_c10d
    group: dist.ProcessGroup = c10d._resolve_process_group(group_name)
    return group
