"""`logprob` of a projection that is never held whole: four matrix products in all."""

from __future__ import annotations

from typing import Any

import torch.distributed as dist
from torch import Tensor

from kiln.torch import _checks, _logprob, _shards
from kiln.torch._logprob import SCALARS, SHARD, Fields, Logprob
from kiln.torch._operators import gradients
from kiln.torch._projection import (
    Gradients,
    Head,
    Tiling,
    backpropagate,
    check_head,
    empty_gradients,
)
from kiln.torch._rows import as_rows

_HEAD = "Tensor hidden, Tensor weight, Tensor? bias, ScalarType dtype"


def linear_logprob(
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    *,
    bias: Tensor | None = None,
    temperature: float = 1.0,
    logit_scale: float = 1.0,
    softcap: float | None = None,
    extras: bool = False,
    fast: bool = False,
    group: dist.ProcessGroup | None = None,
    vocab_start: int | None = None,
) -> Logprob:
    """`logprob(hidden @ weight.T + bias, target)`, holding only a tile of the logits at a time.

    `hidden` is `[..., H]`, `weight` is `[V, H]` and `target` is `[...]`. With a `group`, `weight`
    and `bias` hold this rank's tokens, which start at `vocab_start`.
    """
    dtype = check_head("", hidden, weight, bias)
    _checks.per_row("target", target, _checks.INTEGERS, "hidden", hidden)
    scalars = _checks.positive(temperature=temperature, logit_scale=logit_scale, softcap=softcap)
    shard = _shards.start_of(group, vocab_start), _shards.name_of(group)
    fields = _forward(hidden, weight, bias, dtype, target.long(), extras, *shard, *scalars, fast)
    return _logprob.result(fields, extras)


@SCALARS.operator("linear_logprob", f"{_HEAD}, Tensor target, bool extras, {SHARD}", results=6)
def _forward(hidden: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Fields:
    dtype, target, extras, start, group, *values = rest
    head, scalars = Head.of(dtype, hidden, weight, bias), SCALARS.named(values)
    # The backward pass has the same tiles, so it sees the very same logits.
    tiling = Tiling.by_columns(*head.shape)
    buffer = tiling.buffer(head.hidden)
    state, target = _logprob.empty_state(hidden, extras), target.contiguous()
    states, targets = as_rows(state), target.view(-1)
    for columns in tiling.columns:
        part = head.part(columns)
        for rows in tiling.rows:
            _logprob.FOLD.launch(
                part.project(rows, buffer),
                targets[rows],
                previous=states[rows] if columns.start > 0 else None,
                state=states[rows],
                vocab_start=start + columns.start,
                **scalars,
            )
    fields = _logprob.empty_fields(hidden, extras)
    _logprob.finish(state, target, fields, scalars["FAST"], group)
    return fields


@SCALARS.operator(
    "linear_logprob_backward", f"bool[] needed, Tensor?[] vectors, {_HEAD}, {SHARD}", results=3
)
def _backward(needed: list[bool], vectors: list[Tensor | None], *rest: Any) -> Gradients:
    hidden, weight, bias, dtype, start, group, *values = rest
    upstream, scalars = _logprob.upstream(vectors), SCALARS.named(values)

    def differentiate(logits: Tensor, rows: slice, columns: slice) -> None:
        _logprob.BACKWARD.launch(
            logits,
            grad_logits=logits,
            vocab_start=start + columns.start,
            **{name: vector.view(-1)[rows] for name, vector in upstream.items()},
            **scalars,
        )

    head = Head.of(dtype, hidden, weight, bias)
    grads = empty_gradients(needed, hidden, weight, bias)
    backpropagate(head, Tiling.by_columns(*head.shape), differentiate, grads, group)
    return grads


def _fake(hidden: Tensor, *rest: Any) -> Fields:
    _weight, _bias, _dtype, _target, extras, *_ = rest
    return _logprob.empty_fields(hidden, extras)


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Fields) -> None:
    hidden, weight, bias, ctx.dtype, target, _extras, *ctx.options = inputs
    _logprob.save(ctx, output, target, hidden, weight, bias)


def _differentiate(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    needed, tensors = ctx.needs_input_grad[:3], _logprob.saved(ctx, grads)
    return gradients(ctx, *_backward(needed, *tensors, ctx.dtype, *ctx.options))


_forward.register_fake(_fake)
_forward.register_autograd(_differentiate, setup_context=_setup)
_backward.register_fake(lambda needed, _vectors, *rest: empty_gradients(needed, *rest[:3]))
