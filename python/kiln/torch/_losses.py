"""A loss as a pair of operators, whose schemas come from the named tuple of its arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from kiln.torch._operators import Operator, gradients

# For each of the arguments that may have one.
Gradients = tuple[Tensor | None, ...]

_SCHEMA_TYPES: dict[object, str] = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    torch.dtype: "ScalarType",
    torch.dtype | None: "ScalarType?",
    bool: "bool",
    int: "SymInt",
    int | None: "SymInt?",
    float: "float",
    float | None: "float?",
    str | None: "str?",
}


def define_loss(
    name: str,
    call_type: Any,
    *,
    forward: Callable[[Any], Sequence[Tensor | None]],
    fake: Callable[[Any], Sequence[Tensor | None]],
    backward: Callable[[Any, Sequence[Any], Sequence[Tensor | None], Sequence[bool]], Gradients],
    trained: int,
    results: tuple[int, int, int],
) -> Operator:
    """The first `trained` of a call's fields may have gradients.

    `results` counts those that have a gradient, those that have none, and those that are only saved
    for `backward(call, saved, grads, needed)`. A gradient that nobody gave is None.
    """
    differentiable, _, saved_count = results
    arguments = ", ".join(_declaration(call_type, field) for field in call_type._fields)
    operator = Operator(
        name,
        f"({arguments}) -> {_returns(sum(results))}",
        lambda *values: tuple(forward(call_type(*values))),
        lambda *values: tuple(fake(call_type(*values))),
    )

    places = operator.places

    def run(saved: Any, grads: Any, needed: list[bool], *values: Any) -> Any:
        return _unwrapped(backward(call_type(*values), saved, grads, needed))

    def empty(_saved: Any, _grads: Any, needed: list[bool], *values: Any) -> Any:
        return _unwrapped(_empty_gradients(needed, values))

    schema = f"(Tensor?[] saved, Tensor?[] grads, bool[] needed, {arguments})"
    differentiate = Operator(f"{name}_backward", f"{schema} -> {_returns(trained)}", run, empty)

    def setup(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor | None, ...]) -> None:
        ctx.options = options = list(inputs)
        for index in places:
            options[index] = None
        ctx.save_for_backward(*output[-saved_count:], *[inputs[index] for index in places])
        ctx.mark_non_differentiable(*[x for x in output[differentiable:] if x is not None])
        ctx.set_materialize_grads(False)

    def gradient(ctx: Any, *grads: Tensor | None) -> Gradients:
        tensors, values = ctx.saved_tensors, list(ctx.options)
        for index, tensor in zip(places, tensors[saved_count:], strict=True):
            values[index] = tensor
        needed, given = list(ctx.needs_input_grad[:trained]), list(grads[:differentiable])
        if not any(needed) or all(grad is None for grad in given):
            return gradients(ctx)
        found = differentiate(list(tensors[:saved_count]), given, needed, *values)
        return gradients(ctx, *(found if trained > 1 else [found]))

    operator.register_autograd(gradient, setup)
    return operator


def as_bits(table: Tensor | None) -> Tensor | None:
    """A saved table holds NaN, and PyTorch's checks of an operator compare its results."""
    return None if table is None else table.view(torch.int32)


def as_floats(bits: Tensor) -> Tensor:
    return bits.view(torch.float32)


def _empty_gradients(needed: Sequence[bool], inputs: Sequence[Any]) -> Gradients:
    return tuple(
        x.new_empty(x.shape) if wanted else None for wanted, x in zip(needed, inputs, strict=False)
    )


def _declaration(call_type: Any, field: str) -> str:
    default = f"={call_type._field_defaults[field]}" if field in call_type._field_defaults else ""
    return f"{_SCHEMA_TYPES[call_type.__annotations__[field]]} {field}{default}"


def _returns(count: int) -> str:
    return "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"


def _unwrapped(grads: Gradients) -> Any:
    return grads[0] if len(grads) == 1 else grads
