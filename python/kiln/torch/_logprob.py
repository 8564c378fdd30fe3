"""The log-probability of each row's target, from whole logits or a shard of them."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _shards
from kiln.torch._autograd import gradients
from kiln.torch._rows import as_rows, launch_rows, per_row

_MODULE = Module.from_library("logprob")
_FORWARD, _MERGE, _FINISH = map(_MODULE.kernel, ("forward", "merge", "finish"))
FOLD, BACKWARD = map(_MODULE.kernel, ("fold", "backward"))

# An operator always returns the six fields of a `Logprob`. Extras that are not wanted are empty.
Fields = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]
DIFFERENTIABLE = 3
_BRIEF_STATE, _FULL_STATE = 5, 11


class Logprob(NamedTuple):
    """One value for each row. The first three have gradients; the rest need `extras=True`."""

    logprob: Tensor
    entropy: Tensor
    log_z: Tensor
    log_sum_sq_probs: Tensor | None = None
    mean_logit: Tensor | None = None
    is_top1: Tensor | None = None


def logprob(
    logits: Tensor,
    target: Tensor,
    *,
    temperature: float = 1.0,
    logit_scale: float = 1.0,
    softcap: float | None = None,
    extras: bool = False,
    fast: bool = False,
    group: dist.ProcessGroup | None = None,
    vocab_start: int | None = None,
) -> Logprob:
    """`log_softmax(logits / temperature)` at each row's target, and the row's entropy, in f32.

    `logits` is `[..., V]` and `target` is `[...]`. A negative target gives 0 and no gradient. With
    a `group`, `logits` holds this rank's columns, which start at token `vocab_start`.
    """
    _checks.tensor("logits", logits)
    _checks.per_row("target", target, _checks.INTEGERS, "logits", logits)
    _checks.positive(temperature=temperature, logit_scale=logit_scale, softcap=softcap)
    shard = _shards.start_of(group, vocab_start), _shards.name_of(group)
    fields = _forward(
        logits, target.long(), temperature, logit_scale, softcap, fast, *shard, extras
    )
    return result(fields, extras)


def result(fields: Fields, extras: bool) -> Logprob:
    return Logprob(*fields) if extras else Logprob(*fields[:DIFFERENTIABLE])


def empty_fields(rows: Tensor, extras: bool) -> Fields:
    def field(wanted: bool, dtype: torch.dtype = torch.float32) -> Tensor:
        return per_row(rows, dtype=dtype) if wanted else rows.new_empty(0, dtype=dtype)

    return (
        *(field(True), field(True), field(True)),
        *(field(extras), field(extras), field(extras, torch.bool)),
    )


def empty_state(rows: Tensor, extras: bool) -> Tensor:
    return per_row(rows, _FULL_STATE if extras else _BRIEF_STATE)


def scoring(
    temperature: float, logit_scale: float, softcap: float | None, fast: bool
) -> dict[str, object]:
    return {
        "temperature": temperature,
        "logit_scale": logit_scale,
        "softcap": softcap,
        "FAST": fast,
    }


def finish(state: Tensor, target: Tensor, fields: Fields, fast: bool, group: str | None) -> None:
    """Fills `fields` from the state of this rank's columns, and those of the other ranks."""
    if group is not None:
        _MERGE.launch(_shards.all_gather(as_rows(state), group), as_rows(state), FAST=fast)
    outputs = _outputs(fields, extras=state.shape[-1] == _FULL_STATE)
    launch_rows(_FINISH, target.shape, state=state, target=target, **outputs)


def save(ctx: Any, fields: Fields, *inputs: Tensor | None) -> None:
    """Saves the inputs, and then the entropy and log_z."""
    ctx.save_for_backward(*inputs, *fields[1:DIFFERENTIABLE])
    ctx.mark_non_differentiable(*fields[DIFFERENTIABLE:])
    ctx.set_materialize_grads(False)


def upstream(
    target: Tensor,
    entropy: Tensor,
    log_z: Tensor,
    grad_logprob: Tensor | None,
    grad_entropy: Tensor | None,
    grad_log_z: Tensor | None,
) -> dict[str, Tensor]:
    """The arguments of the backward kernel that have one value for each row."""
    vectors = {
        "target": target,
        "log_z": log_z,
        "grad_logprob": torch.zeros_like(log_z) if grad_logprob is None else grad_logprob,
        "entropy": None if grad_entropy is None else entropy,
        "grad_entropy": grad_entropy,
        "grad_log_z": grad_log_z,
    }
    # Gradients come with all kinds of strides, and each kind would compile a variant.
    return {name: vector.contiguous() for name, vector in vectors.items() if vector is not None}


def _outputs(fields: Fields, extras: bool) -> dict[str, Tensor | None]:
    return result(fields, extras)._asdict()


@torch.library.custom_op("kiln::logprob", mutates_args=())
def _forward(
    logits: Tensor,
    target: Tensor,
    temperature: float,
    logit_scale: float,
    softcap: float | None,
    fast: bool,
    vocab_start: int,
    group: str | None,
    extras: bool,
) -> Fields:
    fields, target = empty_fields(logits, extras), target.contiguous()
    inputs = {
        "logits": logits,
        "target": target,
        **scoring(temperature, logit_scale, softcap, fast),
    }
    if group is None:
        launch_rows(_FORWARD, target.shape, **inputs, **_outputs(fields, extras))
    else:
        state = empty_state(logits, extras)
        launch_rows(FOLD, target.shape, **inputs, state=state, vocab_start=vocab_start)
        finish(state, target, fields, fast, group)
    return fields


@torch.library.custom_op("kiln::logprob_backward", mutates_args=())
def _backward(
    logits: Tensor,
    target: Tensor,
    entropy: Tensor,
    log_z: Tensor,
    grad_logprob: Tensor | None,
    grad_entropy: Tensor | None,
    grad_log_z: Tensor | None,
    temperature: float,
    logit_scale: float,
    softcap: float | None,
    fast: bool,
    vocab_start: int,
) -> Tensor:
    grad_logits = logits.new_empty(logits.shape)
    launch_rows(
        BACKWARD,
        target.shape,
        logits=logits,
        grad_logits=grad_logits,
        vocab_start=vocab_start,
        **upstream(target, entropy, log_z, grad_logprob, grad_entropy, grad_log_z),
        **scoring(temperature, logit_scale, softcap, fast),
    )
    return grad_logits


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Fields) -> None:
    logits, target, *ctx.options, _group, _extras = inputs
    save(ctx, output, logits, target)


def _differentiate(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    grad_logits = _backward(*ctx.saved_tensors, *grads[:DIFFERENTIABLE], *ctx.options)
    return gradients(ctx, grad_logits)


_forward.register_fake(lambda logits, *options: empty_fields(logits, extras=options[-1]))
_forward.register_autograd(_differentiate, setup_context=_setup)
_backward.register_fake(lambda logits, *_: logits.new_empty(logits.shape))
