"""A head's cross-entropy, summed over its tokens, with gradients that the forward pass finishes.

A scalar's gradient is known but for one factor. So a chunk of tokens is projected once, and adds to
sums in f32, which the backward pass only scales.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kiln.torch import _keeping, _linear_logprob, _shards, _states, _tiling
from kiln.torch._backpropagation import Sums, backpropagate, scaled
from kiln.torch._head_softmax import HeadSoftmax
from kiln.torch._losses import Gradients, define_loss
from kiln.torch._operators import needs_gradient
from kiln.torch._rows import as_rows
from kiln.torch._selection import Selection
from kiln.torch._states import Fields, Upstream


class _Call(NamedTuple):
    hidden: Tensor
    weight: Tensor
    bias: Tensor | None
    dtype: torch.dtype
    target: Tensor
    vocab_start: int
    group: str | None
    temperature: float
    logit_scale: float
    softcap: float | None
    fast: bool
    mask: Tensor | None
    logits_dtype: torch.dtype | None
    factors: Tensor  # Of each token's loss in the sum.
    label_smoothing: float
    z_loss: float
    trains_hidden: bool
    trains_weight: bool
    trains_bias: bool


_SHARED = [name for name in _Call._fields if name in _linear_logprob.Call._fields]


def token_losses(fields: Sequence[Any], label_smoothing: float, z_loss: float) -> Tensor:
    """From what starts with the `Fields`."""
    logprob, _, log_z, mean_logprob = fields[: _states.DIFFERENTIABLE]
    losses: Tensor = -logprob
    if label_smoothing > 0:
        losses = (1 - label_smoothing) * losses - label_smoothing * mean_logprob
    if z_loss > 0:
        log_z = log_z.nan_to_num()  # Or a row that gets no gradient would give one.
        losses = losses + z_loss * log_z * log_z
    return losses


def evaluate(
    call: _linear_logprob.Call, factors: Tensor, label_smoothing: float, z_loss: float
) -> Tensor:
    needed = [needs_gradient(tensor) for tensor in (call.hidden, call.weight, call.bias)]
    shared = [getattr(call, name) for name in _SHARED]
    total: Tensor = _OPERATOR(*shared, factors, label_smoothing, z_loss, *needed)[0]
    return total


def _needed(call: _Call) -> tuple[bool, bool, bool]:
    return call.trains_hidden, call.trains_weight, call.trains_bias


def _fake(call: _Call) -> tuple[Tensor | None, ...]:
    sums = (
        None if x is None or not wanted else x.new_empty(x.shape, dtype=torch.float32)
        for x, wanted in zip((call.hidden, call.weight, call.bias), _needed(call), strict=True)
    )
    return call.factors.new_empty(()), *sums


def _forward(call: _Call) -> tuple[Tensor | None, ...]:
    anchor = call.factors.new_empty(call.factors.numel())
    state = _states.empty(anchor[:, None], is_full=call.label_smoothing > 0)
    selection = Selection(call.mask, call.target.shape)
    softmax = _linear_logprob.softmax_of(call, selection, state, anchor)
    head, factors = softmax.head, selection.take(call.factors)
    sums = Sums.empty(head, _needed(call), torch.float32)
    frozen_size = None if call.trains_weight else head.weight.shape[1]
    chunks = _tiling.chunks(head.count, head.shared_width, frozen_size)
    room = _keeping.empty_directions(head.hidden, chunks[0].stop, head.width, call.dtype)
    losses = []
    for rows in chunks:
        hidden = None if sums.hidden is None else sums.hidden[rows]
        part = replace(sums, hidden=hidden, are_begun=rows.start > 0)
        kept = room[: _tiling.size(rows)]
        losses.append(_add_chunk(call, softmax.part(rows), kept, factors[rows], part))
    del room, kept
    if sums.hidden is not None:
        _shards.all_reduce(sums.hidden, call.group)
    total = (selection.without_dropped(torch.cat(losses)) * factors).sum()
    return total, selection.put(sums.hidden), sums.weight, sums.bias


def _add_chunk(
    call: _Call, softmax: HeadSoftmax, kept: Tensor, factors: Tensor, sums: Sums
) -> Tensor:
    """Gives each token's loss."""
    smoothing, z_loss = call.label_smoothing, call.z_loss
    softmax.fold(kept, entropy=False)
    _states.join_shards(softmax.state, call.group)
    fields = Fields.empty(softmax.target, extras=False, smoothing=smoothing > 0)
    _states.finish(softmax.state, softmax.target, fields)
    grads = (
        (smoothing - 1) * factors,
        None,
        2 * z_loss * factors * fields.log_z.nan_to_num() if z_loss > 0 else None,
        -smoothing * factors if smoothing > 0 else None,
    )
    upstream = Upstream.of(grads, softmax.target)
    is_scaled = softmax.is_scaled_weights(upstream)
    directions = softmax.weights(upstream, kept) if is_scaled else softmax.gradients(upstream)
    scale = backpropagate(softmax.head, directions, sums)
    if sums.hidden is not None:
        sums.hidden.mul_(scale[:, None])
    return token_losses(fields, smoothing, z_loss)


def _backward(
    call: _Call, sums: Sequence[Any], grads: Sequence[Any], needed: Sequence[bool]
) -> Gradients:
    def finished(total: Tensor, like: Tensor) -> Tensor:
        rows = as_rows(total)
        return scaled(rows, grads[0].expand(len(rows)).contiguous(), like.dtype).view(like.shape)

    return (
        finished(sums[0], call.hidden) if needed[0] else None,
        finished(sums[1], call.weight) if needed[1] else None,
        (sums[2] * grads[0]).to(call.bias.dtype) if needed[2] and call.bias is not None else None,
    )


_OPERATOR = define_loss(
    "linear_cross_entropy",
    _Call,
    forward=_forward,
    fake=_fake,
    backward=_backward,
    trained=3,
    results=(1, 0, 3),
)
