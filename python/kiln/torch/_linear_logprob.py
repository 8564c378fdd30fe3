"""`logprob` of a projection that is never held whole: four matrix products in all."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from kiln.torch import _checks, _logprob, _shards
from kiln.torch._autograd import gradients
from kiln.torch._logprob import Fields, Logprob
from kiln.torch._projection import Head, Tiling, backpropagate, check_head, empty_gradients
from kiln.torch._rows import as_rows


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
    _checks.positive(temperature=temperature, logit_scale=logit_scale, softcap=softcap)
    shard = _shards.start_of(group, vocab_start), _shards.name_of(group)
    scoring = temperature, logit_scale, softcap, fast
    fields = _forward(hidden, weight, bias, target.long(), dtype, *scoring, *shard, extras)
    return _logprob.result(fields, extras)


@torch.library.custom_op("kiln::linear_logprob", mutates_args=())
def _forward(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    target: Tensor,
    dtype: torch.dtype,
    temperature: float,
    logit_scale: float,
    softcap: float | None,
    fast: bool,
    vocab_start: int,
    group: str | None,
    extras: bool,
) -> Fields:
    head, target = Head.of(hidden, weight, bias, dtype), target.contiguous()
    # The backward pass has the same tiles, so it sees the very same logits.
    tiling = Tiling.by_columns(*head.shape)
    buffer = tiling.buffer(head.hidden)
    state = _logprob.empty_state(hidden, extras)
    states, targets = as_rows(state), target.view(-1)
    for columns in tiling.columns:
        part = head.part(columns)
        for rows in tiling.rows:
            _logprob.FOLD.launch(
                part.project(rows, buffer),
                targets[rows],
                previous=states[rows] if columns.start > 0 else None,
                state=states[rows],
                vocab_start=vocab_start + columns.start,
                **_logprob.scoring(temperature, logit_scale, softcap, fast),
            )
    fields = _logprob.empty_fields(hidden, extras)
    _logprob.finish(state, target, fields, fast, group)
    return fields


@torch.library.custom_op("kiln::linear_logprob_backward", mutates_args=())
def _backward(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    target: Tensor,
    entropy: Tensor,
    log_z: Tensor,
    grad_logprob: Tensor | None,
    grad_entropy: Tensor | None,
    grad_log_z: Tensor | None,
    dtype: torch.dtype,
    temperature: float,
    logit_scale: float,
    softcap: float | None,
    fast: bool,
    vocab_start: int,
    group: str | None,
    needed: list[bool],
) -> tuple[Tensor, Tensor, Tensor]:
    vectors = _logprob.upstream(target, entropy, log_z, grad_logprob, grad_entropy, grad_log_z)

    def differentiate(logits: Tensor, rows: slice, columns: slice) -> None:
        _logprob.BACKWARD.launch(
            logits,
            grad_logits=logits,
            vocab_start=vocab_start + columns.start,
            **{name: vector.view(-1)[rows] for name, vector in vectors.items()},
            **_logprob.scoring(temperature, logit_scale, softcap, fast),
        )

    head, grads = (
        Head.of(hidden, weight, bias, dtype),
        empty_gradients(hidden, weight, bias, needed),
    )
    backpropagate(head, Tiling.by_columns(*head.shape), differentiate, grads, group)
    return grads


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Fields) -> None:
    hidden, weight, bias, target, *ctx.options, _extras = inputs
    _logprob.save(ctx, output, hidden, weight, bias, target)


def _differentiate(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    upstream, needed = grads[: _logprob.DIFFERENTIABLE], ctx.needs_input_grad[:3]
    return gradients(ctx, *_backward(*ctx.saved_tensors, *upstream, *ctx.options, needed))


_forward.register_fake(lambda hidden, *rest: _logprob.empty_fields(hidden, extras=rest[-1]))
_forward.register_autograd(_differentiate, setup_context=_setup)
_backward.register_fake(
    lambda hidden, weight, bias, *rest: empty_gradients(hidden, weight, bias, rest[-1])
)
