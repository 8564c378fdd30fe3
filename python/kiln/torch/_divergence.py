"""The divergence between a student's and a teacher's distributions, from their logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _shards
from kiln.torch._losses import Gradients, as_floats, define_loss
from kiln.torch._rows import as_rows, launch_rows, per_row

_MODULE = Module.from_library("divergence")
_FORWARD, _BACKWARD = map(_MODULE.kernel, ("forward", "backward"))
_FOLD, _MERGE, _MIX, _FINISH = map(_MODULE.kernel, ("fold", "merge", "mix", "finish"))

# The wider rows keep a confident student's gradient precise, and any slice of them is aligned.
SAVED = 8
_STATE, _MIXTURE = int(_FOLD.constant("STATE")), 3
_LEAST_F32 = 2.0**-149


class Divergence(NamedTuple):
    """One value for each row. The entropy is the student's, and has no gradient."""

    divergence: Tensor
    entropy: Tensor


class _Call(NamedTuple):
    student: Tensor
    teacher: Tensor
    beta: float
    temperature: float
    student_scale: float
    student_softcap: float | None
    teacher_scale: float
    teacher_softcap: float | None
    fast: bool
    group: str | None = None


def divergence(
    student: Tensor,
    teacher: Tensor,
    *,
    beta: float,
    mask: Tensor | None = None,
    temperature: float = 1.0,
    student_scale: float = 1.0,
    student_softcap: float | None = None,
    teacher_scale: float = 1.0,
    teacher_softcap: float | None = None,
    fast: bool = False,
    group: "dist.ProcessGroup | None" = None,
    vocab_start: int | None = None,
) -> Divergence:
    """The divergence of each row of two `[..., V]` logits, in f32. The teacher gets no gradient.

    `beta` 0 is KL(teacher || student), 1 is KL(student || teacher), and between them it is the
    generalised Jensen-Shannon divergence. With a `group`, both hold this rank's columns.
    """
    _checks.tensor("student", student)
    _checks.tensor("teacher", teacher)
    _checks.beside("teacher", teacher, student.shape, "student", student)
    mask = _checks.mask(mask, "student", student)
    scalars = checked_scalars(
        beta, temperature, student_scale, student_softcap, teacher_scale, teacher_softcap
    )
    dtype = torch.promote_types(student.dtype, teacher.dtype)
    logits = student.to(dtype), teacher.detach().to(dtype)
    value, entropy, _ = _OPERATOR(*logits, *scalars, fast, checked_group(group, vocab_start))
    if mask is None:
        return Divergence(value, entropy)
    return Divergence(value.masked_fill(~mask, 0), entropy.masked_fill(~mask, 0))


def checked_scalars(beta: float, *others: float | None) -> list[float | None]:
    names = "temperature", "student_scale", "student_softcap", "teacher_scale", "teacher_softcap"
    return [_checks.fraction("beta", beta), *map(_checks.positive, names, others)]


def checked_group(group: "dist.ProcessGroup | None", vocab_start: int | None) -> str | None:
    """With no target, a shard's place does not matter."""
    if vocab_start is not None:
        _shards.start_of(group, vocab_start)
    return _shards.name_of(group)


def _scoring(call: Any) -> dict[str, object]:
    return {
        "temperature": call.temperature,
        "student_scale": call.student_scale,
        "student_softcap": call.student_softcap,
        "teacher_scale": call.teacher_scale,
        "teacher_softcap": call.teacher_softcap,
        "FAST": call.fast,
    }


def _shares(beta: float) -> dict[str, object]:
    """Neither may round to 0, where the divergence jumps."""
    return {"beta": max(beta, _LEAST_F32) if beta > 0 else 0.0, "one_minus_beta": 1.0 - beta}


def scalars(call: Any) -> dict[str, object]:
    return {**_scoring(call), **_shares(call.beta)}


def empty_saved(rows: Tensor) -> Tensor:
    """The bits of what the backward kernel needs."""
    return per_row(rows, SAVED, dtype=torch.int32).zero_()


def _empty_fields(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Those of a `Divergence`, and what is saved."""
    return per_row(rows), per_row(rows), empty_saved(rows)


def evaluate(call: Any, student: Tensor, teacher: Tensor, fields: Sequence[Tensor]) -> None:
    rank = student.dim() - 1
    logits = {"student": student, "teacher": teacher}
    if call.group is None:
        outputs = dict(zip(("divergence", "entropy", "saved"), fields, strict=True))
        launch_rows(_FORWARD, rank, **logits, **outputs, **scalars(call), SAVED=SAVED)
        return
    state, mixtures = per_row(student, _STATE), None
    launch_rows(_FOLD, rank, **logits, state=state, **_scoring(call))
    _MERGE.launch(_shards.all_gather(as_rows(state), call.group), as_rows(state))
    shares = {**_shares(call.beta), "MIXTURE": _MIXTURE}
    if call.beta > 0:
        mixture = per_row(student, _MIXTURE)
        launch_rows(_MIX, rank, **logits, state=state, mixture=mixture, **_scoring(call), **shares)
        mixtures = _shards.all_gather(as_rows(mixture), call.group)
    value, entropy, saved = fields
    flat = value.view(-1), entropy.view(-1), as_rows(saved)
    _FINISH.launch(as_rows(state), mixtures, *flat, **shares, SAVED=SAVED)


def _forward(call: _Call) -> Sequence[Tensor]:
    fields = _empty_fields(call.student)
    evaluate(call, call.student, call.teacher, (*fields[:2], as_floats(fields[2])))
    return fields


def _backward(
    call: _Call, saved: Sequence[Tensor], grads: Sequence[Any], _: Sequence[bool]
) -> Gradients:
    grad_student = call.student.new_empty(call.student.shape)
    launch_rows(
        _BACKWARD,
        grads[0].dim(),
        student=call.student,
        teacher=call.teacher,
        saved=as_floats(saved[0]),
        grad_divergence=grads[0].contiguous(),
        grad_student=grad_student,
        **scalars(call),
        SAVED=SAVED,
    )
    return (grad_student,)


_OPERATOR = define_loss(
    "divergence",
    _Call,
    forward=_forward,
    fake=lambda call: _empty_fields(call.student),
    backward=_backward,
    trained=1,
    results=(1, 1, 1),
)
