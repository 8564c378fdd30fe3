"""The divergence between a student's and a teacher's distributions, from their logits."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kiln import ArgumentError, Module
from kiln.torch import _checks
from kiln.torch._operators import Scalars, gradients
from kiln.torch._rows import VECTOR, launch_rows, per_row

FORWARD, BACKWARD = map(Module.from_library("divergence").kernel, ("forward", "backward"))

# An operator returns the fields of a `Divergence`, and then what the backward kernel needs.
Fields = tuple[Tensor, Tensor, Tensor]

# Widened, so that any slice of the saved rows is aligned, and so shares one kernel.
SAVED = math.ceil(FORWARD.constant("SAVED") / VECTOR) * VECTOR

SCALARS = Scalars(
    beta="float",
    temperature="float",
    student_scale="float",
    student_softcap="float?",
    teacher_scale="float",
    teacher_softcap="float?",
    FAST="bool",
)


class Divergence(NamedTuple):
    """One value for each row. The entropy is the student's, and has no gradient."""

    divergence: Tensor
    entropy: Tensor


def divergence(
    student: Tensor,
    teacher: Tensor,
    *,
    beta: float,
    temperature: float = 1.0,
    student_scale: float = 1.0,
    student_softcap: float | None = None,
    teacher_scale: float = 1.0,
    teacher_softcap: float | None = None,
    fast: bool = False,
) -> Divergence:
    """The divergence of each row of two `[..., V]` logits, in f32. The teacher gets no gradient.

    `beta` 0 is KL(teacher || student), 1 is KL(student || teacher), and between them it is the
    generalised Jensen-Shannon divergence.
    """
    _checks.tensor("student", student)
    _checks.tensor("teacher", teacher)
    _checks.beside("teacher", teacher, student.shape, "student", student)
    scalars = checked_scalars(
        beta, temperature, student_scale, student_softcap, teacher_scale, teacher_softcap
    )
    dtype = torch.promote_types(student.dtype, teacher.dtype)
    return Divergence(*_forward(student.to(dtype), teacher.detach().to(dtype), *scalars, fast)[:2])


def checked_scalars(beta: float, *others: float | None) -> list[float | None]:
    beta = _checks.number("beta", beta)
    if not 0.0 <= beta <= 1.0:
        raise ArgumentError(f"argument 'beta' is {beta}, but it must be between 0 and 1")
    return [beta, *_checks.positive(**dict(zip(SCALARS.names[1:-1], others, strict=True)))]


def empty_fields(rows: Tensor) -> Fields:
    return per_row(rows), per_row(rows), per_row(rows, SAVED).zero_()


def save(ctx: Any, fields: Fields, *inputs: Tensor | None) -> None:
    ctx.save_for_backward(*inputs, fields[2])
    ctx.mark_non_differentiable(*fields[1:])


@SCALARS.operator("divergence", "Tensor student, Tensor teacher", results=3)
def _forward(student: Tensor, teacher: Tensor, *scalars: object) -> Fields:
    value, entropy, saved = empty_fields(student)
    outputs = {"divergence": value, "entropy": entropy, "saved": saved, "SAVED": SAVED}
    launch_rows(
        FORWARD, value.shape, student=student, teacher=teacher, **outputs, **SCALARS.named(scalars)
    )
    return value, entropy, saved


@SCALARS.operator(
    "divergence_backward", "Tensor student, Tensor teacher, Tensor saved, Tensor grad"
)
def _backward(
    student: Tensor, teacher: Tensor, saved: Tensor, grad: Tensor, *scalars: object
) -> Tensor:
    grad_student = student.new_empty(student.shape)
    launch_rows(
        BACKWARD,
        grad.shape,
        student=student,
        teacher=teacher,
        saved=saved,
        SAVED=SAVED,
        grad_divergence=grad.contiguous(),
        grad_student=grad_student,
        **SCALARS.named(scalars),
    )
    return grad_student


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Fields) -> None:
    student, teacher, *ctx.options = inputs
    save(ctx, output, student, teacher)


def _differentiate(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    return gradients(ctx, _backward(*ctx.saved_tensors, grad, *ctx.options))


_forward.register_fake(lambda student, *_: empty_fields(student))
_forward.register_autograd(_differentiate, setup_context=_setup)
_backward.register_fake(lambda student, *_: student.new_empty(student.shape))
