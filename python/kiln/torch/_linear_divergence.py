"""`divergence` of two projections that are never held whole: six matrix products in all.

The Jensen-Shannon divergence takes two passes over a row, so the forward pass projects whole rows,
once. The backward pass goes by columns, and so never holds the weight's gradient in f32.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from kiln.torch import _checks, _divergence
from kiln.torch._divergence import SCALARS, Divergence, Fields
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

_HEADS = (
    "Tensor student_hidden, Tensor student_weight, Tensor? student_bias, "
    "Tensor teacher_hidden, Tensor teacher_weight, Tensor? teacher_bias, "
    "ScalarType student_dtype, ScalarType teacher_dtype"
)


def linear_divergence(
    student_hidden: Tensor,
    student_weight: Tensor,
    teacher_hidden: Tensor,
    teacher_weight: Tensor,
    *,
    beta: float,
    temperature: float = 1.0,
    student_bias: Tensor | None = None,
    student_scale: float = 1.0,
    student_softcap: float | None = None,
    teacher_bias: Tensor | None = None,
    teacher_scale: float = 1.0,
    teacher_softcap: float | None = None,
    fast: bool = False,
) -> Divergence:
    """`divergence` of each model's `hidden @ weight.T + bias`, holding a tile of each at a time.

    The two models share their leading dimensions and their vocabulary, but not their hidden size.
    """
    dtype = check_head("student_", student_hidden, student_weight, student_bias)
    teacher_dtype = check_head("teacher_", teacher_hidden, teacher_weight, teacher_bias)
    for part, student, teacher in (
        ("hidden", student_hidden, teacher_hidden),
        ("weight", student_weight, teacher_weight),
    ):
        shape = *student.shape[:-1], teacher.shape[-1]
        _checks.beside(f"teacher_{part}", teacher, shape, f"student_{part}", student)
    scalars = _divergence.checked_scalars(
        beta, temperature, student_scale, student_softcap, teacher_scale, teacher_softcap
    )
    fields = _forward(
        *(student_hidden, student_weight, student_bias),
        *(teacher_hidden.detach(), teacher_weight.detach()),
        None if teacher_bias is None else teacher_bias.detach(),
        *(dtype, teacher_dtype, *scalars, fast),
    )
    return Divergence(*fields[:2])


def _heads(arguments: tuple[Any, ...]) -> tuple[Head, Head, dict[str, object]]:
    """Reads `_HEADS` and the scalars."""
    student, teacher, dtypes = arguments[0:3], arguments[3:6], arguments[6:8]
    scalars = SCALARS.named(arguments[8:]) | {"SAVED": _divergence.SAVED}
    return Head.of(dtypes[0], *student), Head.of(dtypes[1], *teacher), scalars


@SCALARS.operator("linear_divergence", _HEADS, results=3)
def _forward(*arguments: Any) -> Fields:
    student, teacher, scalars = _heads(arguments)
    student, teacher = student.part(slice(None)), teacher.part(slice(None))
    tiling = Tiling.by_rows(*student.shape)
    s_buffer, t_buffer = tiling.buffer(student.hidden), tiling.buffer(teacher.hidden)
    value, entropy, saved = _divergence.empty_fields(arguments[0])
    for rows in tiling.rows:
        _divergence.FORWARD.launch(
            *_promoted(student.project(rows, s_buffer), teacher.project(rows, t_buffer)),
            divergence=value.view(-1)[rows],
            entropy=entropy.view(-1)[rows],
            saved=as_rows(saved)[rows],
            **scalars,
        )
    return value, entropy, saved


@SCALARS.operator(
    "linear_divergence_backward", f"bool[] needed, Tensor grad, Tensor saved, {_HEADS}", results=3
)
def _backward(needed: list[bool], grad: Tensor, saved: Tensor, *arguments: Any) -> Gradients:
    student, teacher, scalars = _heads(arguments)
    saved, grad = as_rows(saved), grad.contiguous().view(-1)
    tiling = Tiling.by_columns(*student.shape)
    t_buffer = tiling.buffer(teacher.hidden)

    def differentiate(logits: Tensor, rows: slice, columns: slice) -> None:
        s_logits, t_logits = _promoted(logits, teacher.part(columns).project(rows, t_buffer))
        _divergence.BACKWARD.launch(
            s_logits, t_logits, saved[rows], grad[rows], grad_student=s_logits, **scalars
        )
        if s_logits is not logits:
            logits.copy_(s_logits)

    grads = empty_gradients(needed, *arguments[:3])
    backpropagate(student, tiling, differentiate, grads)
    return grads


def _promoted(student: Tensor, teacher: Tensor) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(student.dtype, teacher.dtype)
    return student.to(dtype), teacher.to(dtype)


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Fields) -> None:
    ctx.options = inputs[6:]
    _divergence.save(ctx, output, *inputs[:6])


def _differentiate(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    *heads, saved = ctx.saved_tensors
    return gradients(ctx, *_backward(ctx.needs_input_grad[:3], grad, saved, *heads, *ctx.options))


_forward.register_fake(lambda hidden, *_: _divergence.empty_fields(hidden))
_forward.register_autograd(_differentiate, setup_context=_setup)
_backward.register_fake(lambda needed, _grad, _saved, *rest: empty_gradients(needed, *rest[:3]))
