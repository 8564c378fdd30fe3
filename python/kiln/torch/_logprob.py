"""The log-probability of each row's target, from whole logits or a shard of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _shards
from kiln.torch._operators import Scalars, gradients
from kiln.torch._rows import as_rows, launch_rows, per_row

_MODULE = Module.from_library("logprob")
_FORWARD, _MERGE, _FINISH = map(_MODULE.kernel, ("forward", "merge", "finish"))
FOLD, BACKWARD = map(_MODULE.kernel, ("fold", "backward"))

# An operator always returns the six fields of a `Logprob`. Extras that are not wanted are empty.
Fields = tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]
_DIFFERENTIABLE = 3
_BRIEF_STATE, _FULL_STATE = 5, 11

SCALARS = Scalars(temperature="float", logit_scale="float", softcap="float?", FAST="bool")
SHARD = "SymInt vocab_start, str? group"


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
    scalars = _checks.positive(temperature=temperature, logit_scale=logit_scale, softcap=softcap)
    shard = _shards.start_of(group, vocab_start), _shards.name_of(group)
    return result(_forward(logits, target.long(), extras, *shard, *scalars, fast), extras)


def result(fields: Fields, extras: bool) -> Logprob:
    return Logprob(*fields) if extras else Logprob(*fields[:_DIFFERENTIABLE])


def empty_fields(rows: Tensor, extras: bool) -> Fields:
    def field(wanted: bool, dtype: torch.dtype = torch.float32) -> Tensor:
        return per_row(rows, dtype=dtype) if wanted else rows.new_empty(0, dtype=dtype)

    return (
        *(field(True), field(True), field(True)),
        *(field(extras), field(extras), field(extras, torch.bool)),
    )


def empty_state(rows: Tensor, extras: bool) -> Tensor:
    return per_row(rows, _FULL_STATE if extras else _BRIEF_STATE)


def finish(state: Tensor, target: Tensor, fields: Fields, fast: object, group: str | None) -> None:
    """Fills `fields` from the state of this rank's columns, and those of the other ranks."""
    if group is not None:
        _MERGE.launch(_shards.all_gather(as_rows(state), group), as_rows(state), FAST=fast)
    outputs = _outputs(fields, extras=state.shape[-1] == _FULL_STATE)
    launch_rows(_FINISH, target.shape, state=state, target=target, **outputs)


def save(ctx: Any, fields: Fields, target: Tensor, *inputs: Tensor | None) -> None:
    ctx.save_for_backward(target, fields[1], fields[2], *inputs)
    ctx.mark_non_differentiable(*fields[_DIFFERENTIABLE:])
    ctx.set_materialize_grads(False)


def saved(ctx: Any, grads: Sequence[Tensor | None]) -> tuple[Any, ...]:
    """A list of the tensors that `upstream` takes, and then the inputs that `save` was given."""
    target, entropy, log_z, *inputs = ctx.saved_tensors
    return [target, entropy, log_z, *grads[:_DIFFERENTIABLE]], *inputs


def upstream(vectors: Sequence[Tensor | None]) -> dict[str, Tensor]:
    """The arguments of the backward kernel that have one value for each row."""
    names = "target", "entropy", "log_z", "grad_logprob", "grad_entropy", "grad_log_z"
    # Gradients come with all kinds of strides, and each kind would compile a variant.
    given = {name: v.contiguous() for name, v in zip(names, vectors, strict=True) if v is not None}
    if "grad_logprob" not in given:
        given["grad_logprob"] = torch.zeros_like(given["log_z"])
    return given


def _outputs(fields: Fields, extras: bool) -> dict[str, Tensor | None]:
    return result(fields, extras)._asdict()


@SCALARS.operator("logprob", f"Tensor logits, Tensor target, bool extras, {SHARD}", results=6)
def _forward(
    logits: Tensor, target: Tensor, extras: bool, start: int, group: str | None, *scalars: object
) -> Fields:
    fields, target = empty_fields(logits, extras), target.contiguous()
    inputs = {"logits": logits, "target": target, **SCALARS.named(scalars)}
    if group is None:
        launch_rows(_FORWARD, target.shape, **inputs, **_outputs(fields, extras))
    else:
        state = empty_state(logits, extras)
        launch_rows(FOLD, target.shape, **inputs, state=state, vocab_start=start)
        finish(state, target, fields, inputs["FAST"], group)
    return fields


@SCALARS.operator("logprob_backward", "Tensor?[] vectors, Tensor logits, SymInt vocab_start")
def _backward(vectors: list[Tensor | None], logits: Tensor, start: int, *scalars: object) -> Tensor:
    grad_logits = logits.new_empty(logits.shape)
    arguments = {"vocab_start": start, **upstream(vectors), **SCALARS.named(scalars)}
    launch_rows(BACKWARD, logits.shape[:-1], logits=logits, grad_logits=grad_logits, **arguments)
    return grad_logits


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Fields) -> None:
    logits, target, _extras, ctx.start, _group, *ctx.scalars = inputs
    save(ctx, output, target, logits)


def _differentiate(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    return gradients(ctx, _backward(*saved(ctx, grads), ctx.start, *ctx.scalars))


_forward.register_fake(lambda logits, _target, extras, *_: empty_fields(logits, extras))
_forward.register_autograd(_differentiate, setup_context=_setup)
_backward.register_fake(lambda _vectors, logits, *_: logits.new_empty(logits.shape))
