"""`divergence` of two projections that are never held whole.

The forward pass projects whole rows, since it may pass over them more than once. It keeps the
gradient, whose difference of probabilities it forms in f32, and so rounds only once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _divergence, _keeping, _shards, _states
from kiln.torch._backpropagation import Directions, Sums, Tiles, backpropagate
from kiln.torch._divergence import Divergence
from kiln.torch._losses import Gradients, as_floats, define_loss
from kiln.torch._projection import MERGE, Head, check_head
from kiln.torch._rows import as_rows, per_row
from kiln.torch._selection import Selection

_PROJECT_AND_FOLD, _COMPARE, _DIRECTION, _SCALE = map(
    Module.from_library("_torch_divergence").kernel,
    ("project_and_fold", "compare", "direction", "scale"),
)


class _Call(NamedTuple):
    student_hidden: Tensor
    student_weight: Tensor
    student_bias: Tensor | None
    teacher_hidden: Tensor
    teacher_weight: Tensor
    teacher_bias: Tensor | None
    student_dtype: torch.dtype
    teacher_dtype: torch.dtype
    beta: float
    temperature: float
    student_scale: float
    student_softcap: float | None
    teacher_scale: float
    teacher_softcap: float | None
    fast: bool
    group: str | None = None
    mask: Tensor | None = None
    logits_dtype: torch.dtype | None = None
    keep: int = _keeping.NOTHING
    max_saved_bytes: int | None = None


def linear_divergence(
    student_hidden: Tensor,
    student_weight: Tensor,
    teacher_hidden: Tensor,
    teacher_weight: Tensor,
    *,
    beta: float,
    mask: Tensor | None = None,
    temperature: float = 1.0,
    student_bias: Tensor | None = None,
    student_scale: float = 1.0,
    student_softcap: float | None = None,
    teacher_bias: Tensor | None = None,
    teacher_scale: float = 1.0,
    teacher_softcap: float | None = None,
    fast: bool = False,
    logits_dtype: torch.dtype = torch.float32,
    max_saved_bytes: int | None = None,
    group: "dist.ProcessGroup | None" = None,
    vocab_start: int | None = None,
) -> Divergence:
    """`divergence` of each model's `hidden @ weight.T + bias`, holding a tile of each at a time.

    The two models share their leading dimensions and their vocabulary, but not their hidden size.
    With a `group`, both weights and biases hold this rank's tokens.
    """
    name = _divergence.checked_group(group, vocab_start)
    student = _shards.whole_head("student_", student_hidden, student_weight, student_bias, name)
    teacher = _shards.whole_head("teacher_", teacher_hidden, teacher_weight, teacher_bias, name)
    dtypes = check_head("student_", *student), check_head("teacher_", *teacher)
    for part, own, other in (
        ("hidden", student[0], teacher[0]),
        ("weight", student[1], teacher[1]),
    ):
        shape = *own.shape[:-1], other.shape[-1]
        _checks.beside(f"teacher_{part}", other, shape, f"student_{part}", own)
    scalars = _divergence.checked_scalars(
        beta, temperature, student_scale, student_softcap, teacher_scale, teacher_softcap
    )
    _checks.dtype(logits_dtype, "logits_dtype")
    fields = _OPERATOR(
        *student,
        *(x.detach() if x is not None and x.requires_grad else x for x in teacher),
        *(*dtypes, *scalars, fast, name),
        _checks.mask(mask, "student_hidden", student[0]),
        logits_dtype,
        _keeping.choose(*student, dtypes[0]),
        _keeping.checked_limit(max_saved_bytes),
    )
    return Divergence(*fields[:2])


def _heads(call: _Call, selection: Selection) -> tuple[Head, Head]:
    def head(hidden: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Head:
        return Head.of(selection.take(hidden), weight, bias, dtype, call.logits_dtype, call.group)

    return (
        head(call.student_hidden, call.student_weight, call.student_bias, call.student_dtype),
        head(call.teacher_hidden, call.teacher_weight, call.teacher_bias, call.teacher_dtype),
    )


def _empty_saved(call: _Call) -> tuple[Tensor, Tensor | None]:
    """Both are in the order of a `Selection`, with room for every row."""
    hidden, weight = call.student_hidden, call.student_weight
    kept = _keeping.empty(call.keep, hidden, weight, call.student_dtype, call.max_saved_bytes)
    return _divergence.empty_saved(hidden), kept


def _fake(call: _Call) -> tuple[Tensor | None, ...]:
    return per_row(call.student_hidden), per_row(call.student_hidden), *_empty_saved(call)


def _forward(call: _Call) -> tuple[Tensor | None, ...]:
    all_saved, all_kept = _empty_saved(call)
    selection = Selection(call.mask, call.student_hidden.shape[:-1])
    (student, teacher), saved = _heads(call, selection), as_rows(as_floats(all_saved))
    value, entropy = student.floats(student.count), student.floats(student.count)
    for chunk, kept in _keeping.chunks(student, call.keep, all_kept):
        fields = value[chunk], entropy[chunk], saved[chunk]
        _evaluate_chunk(call, student.part(chunk), teacher.part(chunk), fields, kept)
    return selection.put(value), selection.put(entropy), all_saved, all_kept


def _evaluate_chunk(
    call: _Call, student: Head, teacher: Head, fields: Sequence[Tensor], kept: Tensor | None
) -> None:
    tiles = student.row_tiles(student.shared_width)
    buffers = [student.buffer(tiles[0].stop, student.width) for _ in range(2)]
    is_fused = student.is_fused and teacher.is_fused and call.group is None
    scalars = _divergence.scalars(call)
    for rows in tiles:
        heads, own = (student.part(rows), teacher.part(rows)), [field[rows] for field in fields]
        s, t = (buffer[: heads[0].count, : student.width] for buffer in buffers)
        room = None if kept is None else kept[rows, : student.width]
        if is_fused:
            states = _project_and_fold(call, heads, buffers)
            _COMPARE.launch(s, t, *states, *own, room, **scalars)
        else:
            logits = heads[0].project(buffers[0]), heads[1].project(buffers[1])
            _divergence.evaluate(call, *logits, own)
        if room is not None:
            # A launch of no rows compiles the kernel, so that a new beta need not.
            count = 0 if is_fused and call.beta == 0 else len(room)
            _DIRECTION.launch(*(x[:count] for x in (s, t, own[2], room)), **scalars)


def _project_and_fold(
    call: _Call, heads: Sequence[Head], buffers: Sequence[Tensor]
) -> list[Tensor]:
    """Fills the buffers with logits, and gives the state of each model's softmax."""
    sides = (call.student_scale, call.student_softcap), (call.teacher_scale, call.teacher_softcap)
    no_target = heads[0].hidden.new_full((heads[0].count,), -1, dtype=torch.int64)
    states = []
    for head, buffer, (scale, softcap) in zip(heads, buffers, sides, strict=True):
        scalars = _states.scoring(call.temperature, scale, softcap, call.fast)
        parts, state = head.empty_parts(), _states.empty(head.hidden, is_full=False)
        _PROJECT_AND_FOLD.launch(
            **head.operands, logits=buffer[: head.count], parts=parts, **scalars
        )
        MERGE.launch(parts, head.floats(head.count), no_target, state, V=head.width, **scalars)
        states.append(state)
    return states


def _backward(
    call: _Call, tensors: Sequence[Any], grads: Sequence[Any], needed: Sequence[bool]
) -> Gradients:
    selection = Selection(call.mask, call.student_hidden.shape[:-1], again=True)
    student, teacher = _heads(call, selection)
    saved, kept = as_rows(as_floats(tensors[0]))[: student.count], tensors[1]
    scale, dtype = student.floats(student.count), _keeping.direction_dtype(call.student_dtype)
    _SCALE.launch(saved, selection.take_gradient(grads[0]), scale)

    def projector(most_rows: int, most_columns: int) -> Tiles:
        s_buffer, t_buffer = (student.buffer(most_rows, most_columns) for _ in range(2))
        room = student.buffer(most_rows, most_columns, dtype)

        def tiles(rows: slice, columns: slice) -> Tensor:
            s = student.part(rows, columns).project(s_buffer)
            t = teacher.part(rows, columns).project(t_buffer)
            tile = room[: s.shape[0], : s.shape[1]]
            _DIRECTION.launch(s, t, saved[rows], tile, **_divergence.scalars(call))
            return tile

        return tiles

    if call.keep == _keeping.PRODUCTS:
        sums = Sums(kept[: student.count], None, None)
    else:
        sums = Sums.empty(student, needed, call.student_weight.dtype)
        kept = kept if call.keep == _keeping.DIRECTIONS else None
        scale = backpropagate(student, Directions(scale, None, dtype, kept, projector), sums)
    return sums.rounded(scale, call, selection, call.group)


_OPERATOR = define_loss(
    "linear_divergence",
    _Call,
    forward=_forward,
    fake=_fake,
    backward=_backward,
    trained=3,
    results=(1, 1, 2),
)
