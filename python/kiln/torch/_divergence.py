"""The divergence between a student's and a teacher's distributions, from their logits."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from kiln import ArgumentError, Module
from kiln.torch import _checks
from kiln.torch._autograd import gradients
from kiln.torch._rows import launch_rows, per_row

FORWARD, BACKWARD = map(Module.from_library("divergence").kernel, ("forward", "backward"))

# An operator returns the fields of a `Divergence`, and then what the backward kernel needs.
Fields = tuple[Tensor, Tensor, Tensor]
_SAVED = int(FORWARD.constant("SAVED"))

# The kernels' scalars, in the order in which the operators take them.
_SCALARS = (
    *("beta", "temperature", "student_scale", "student_softcap"),
    *("teacher_scale", "teacher_softcap", "FAST"),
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
    scalars = beta, temperature, student_scale, student_softcap, teacher_scale, teacher_softcap
    check_scalars(*scalars)
    dtype = torch.promote_types(student.dtype, teacher.dtype)
    return Divergence(*_forward(student.to(dtype), teacher.detach().to(dtype), *scalars, fast)[:2])


def check_scalars(beta: float, *others: float | None) -> None:
    _checks.number("beta", beta)
    if not 0.0 <= beta <= 1.0:
        raise ArgumentError(f"argument 'beta' is {beta}, but it must be between 0 and 1")
    _checks.positive(**dict(zip(_SCALARS[1:-1], others, strict=True)))


def named(*scalars: float | None) -> dict[str, object]:
    return dict(zip(_SCALARS, scalars, strict=True))


def empty_fields(rows: Tensor) -> Fields:
    return per_row(rows), per_row(rows), per_row(rows, _SAVED)


def save(ctx: Any, fields: Fields, *inputs: Tensor | None) -> None:
    ctx.save_for_backward(*inputs, fields[2])
    ctx.mark_non_differentiable(*fields[1:])


@torch.library.custom_op("kiln::divergence", mutates_args=())
def _forward(
    student: Tensor,
    teacher: Tensor,
    beta: float,
    temperature: float,
    s_scale: float,
    s_softcap: float | None,
    t_scale: float,
    t_softcap: float | None,
    fast: bool,
) -> Fields:
    value, entropy, saved = empty_fields(student)
    launch_rows(
        FORWARD,
        value.shape,
        student=student,
        teacher=teacher,
        divergence=value,
        entropy=entropy,
        saved=saved,
        **named(beta, temperature, s_scale, s_softcap, t_scale, t_softcap, fast),
    )
    return value, entropy, saved


@torch.library.custom_op("kiln::divergence_backward", mutates_args=())
def _backward(
    student: Tensor,
    teacher: Tensor,
    saved: Tensor,
    grad: Tensor,
    beta: float,
    temperature: float,
    s_scale: float,
    s_softcap: float | None,
    t_scale: float,
    t_softcap: float | None,
    fast: bool,
) -> Tensor:
    grad_student = student.new_empty(student.shape)
    launch_rows(
        BACKWARD,
        grad.shape,
        student=student,
        teacher=teacher,
        saved=saved,
        grad_divergence=grad.contiguous(),
        grad_student=grad_student,
        **named(beta, temperature, s_scale, s_softcap, t_scale, t_softcap, fast),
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
