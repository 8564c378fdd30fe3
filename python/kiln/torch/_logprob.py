"""The log-probability of each row's target, from whole logits or a shard of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _states
from kiln.torch._losses import Gradients, as_bits, as_floats, define_loss
from kiln.torch._operators import needs_gradient
from kiln.torch._rows import launch_rows
from kiln.torch._states import Fields, Upstream

_FORWARD = Module.from_library("logprob").kernel("forward")
_FORWARD_WITH_STATE = Module.from_library("_torch_logprob").kernel("forward_with_state")


class Logprob(NamedTuple):
    """One value for each row. The first three have gradients; the rest need `extras=True`."""

    logprob: Tensor
    entropy: Tensor
    log_z: Tensor
    log_sum_sq_probs: Tensor | None = None
    mean_logit: Tensor | None = None
    is_top1: Tensor | None = None


class _Call(NamedTuple):
    logits: Tensor
    target: Tensor
    extras: bool
    vocab_start: int
    group: str | None
    temperature: float
    logit_scale: float
    softcap: float | None
    fast: bool
    smoothing: bool = False
    saves_state: bool = True


def logprob(
    logits: Tensor,
    target: Tensor,
    *,
    mask: Tensor | None = None,
    temperature: float = 1.0,
    logit_scale: float = 1.0,
    softcap: float | None = None,
    extras: bool = False,
    fast: bool = False,
    group: "dist.ProcessGroup | None" = None,
    vocab_start: int | None = None,
) -> Logprob:
    """`log_softmax(logits / temperature)` at each row's target, and the row's entropy, in f32.

    `logits` is `[..., V]`, and `target` and `mask` are `[...]`. A negative target gives a logprob
    of 0, and a mask of 0 gives 0 for everything. With a `group`, `logits` holds this rank's
    columns, which start at token `vocab_start`.
    """
    _checks.tensor("logits", logits)
    _checks.per_row("target", target, _checks.INTEGERS, "logits", logits)
    mask = _checks.mask(mask, "logits", logits)
    options = _states.checked_options(vocab_start, group, temperature, logit_scale, softcap, fast)
    found = result(evaluate(logits, target, options, extras=extras), extras)
    if mask is None:
        return found
    dropped = ~mask
    zeroed: list[Any] = [x if x is None else x.masked_fill(dropped, 0) for x in found]
    return Logprob(*zeroed)


def evaluate(
    logits: Tensor, target: Tensor, options: _states.Options, extras: bool, smoothing: bool = False
) -> Sequence[Any]:
    """It starts with the `Fields`."""
    found: Sequence[Any] = _OPERATOR(
        logits, target.long(), extras, *options, smoothing, needs_gradient(logits)
    )
    return found


def result(fields: Sequence[Any], extras: bool) -> Logprob:
    first = _states.DIFFERENTIABLE
    return Logprob(*fields[:3], *fields[first : first + _states.EXTRAS] if extras else ())


def _empty(call: _Call, target: Tensor) -> tuple[Fields, Tensor | None]:
    fields = Fields.empty(target, call.extras, call.smoothing)
    if call.saves_state or call.smoothing or call.group is not None:
        return fields, _states.empty(call.logits, call.extras or call.smoothing)
    return fields, None


def _fake(call: _Call) -> tuple[Tensor | None, ...]:
    fields, state = _empty(call, call.target.contiguous())
    return *fields, as_bits(state)


def _forward(call: _Call) -> tuple[Tensor | None, ...]:
    target = call.target.contiguous()
    fields, state = _empty(call, target)
    rank, inputs = target.dim(), (call.logits, target)
    scalars = call.temperature, call.logit_scale, call.softcap, call.fast
    if state is None:
        launch_rows(_FORWARD, rank, *inputs, *fields.outputs(), *scalars)
    elif call.group is None:
        launch_rows(_FORWARD_WITH_STATE, rank, *inputs, *fields.outputs(), state, *scalars)
        _states.finish_mean(state, fields)
    else:
        launch_rows(
            _states.FOLD, rank, *inputs, None, state, call.vocab_start, **_states.scalars(call)
        )
        _states.join_shards(state, call.group)
        _states.finish(state, target, fields)
    return *fields, as_bits(state)


def _backward(
    call: _Call, saved: Sequence[Tensor], grads: Sequence[Tensor | None], _: Sequence[bool]
) -> Gradients:
    grad_logits = call.logits.new_empty(call.logits.shape)
    _states.differentiate(
        call.logits,
        call.target.contiguous(),
        as_floats(saved[0]),
        Upstream.of(_states.of_fields(grads, call.smoothing), call.target),
        grad_logits=grad_logits,
        vocab_start=call.vocab_start,
        **_states.scalars(call),
    )
    return (grad_logits,)


_OPERATOR = define_loss(
    "logprob",
    _Call,
    forward=_forward,
    fake=_fake,
    backward=_backward,
    trained=1,
    results=(_states.DIFFERENTIABLE, _states.EXTRAS, 1),
)
