"""Operators that PyTorch can trace, and that skip its dispatcher where nothing traces."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch._library.custom_ops import CustomOpDef
from torch.autograd import forward_ad

_PLAIN = (Tensor, torch.nn.Parameter)

# A call that is made while this is set runs its backward pass in the context that it makes.
around_backward: ContextVar[Callable[[], contextlib.AbstractContextManager[object]]] = ContextVar(
    "around_backward", default=contextlib.nullcontext
)


def define(
    name: str, mutated: Sequence[str] = (), schema: str | None = None
) -> Callable[[Callable[..., object]], CustomOpDef]:
    """`torch.library.custom_op`, for an operator that outlives the exit handlers.

    PyTorch's handler would free it under a daemon thread that is still calling it.
    """

    def register(function: Callable[..., object]) -> CustomOpDef:
        definition = torch.library.custom_op(name, function, mutates_args=mutated, schema=schema)
        for reference in weakref.getweakrefs(definition._lib):
            if isinstance(reference.__callback__, weakref.finalize):
                reference.__callback__.atexit = False
        return definition

    return register


def refuse_tangents(values: Iterable[object]) -> None:
    """PyTorch would take an operator's forward-mode derivative for 0."""
    if forward_ad._current_level < 0:
        return
    unpack: Any = forward_ad.unpack_dual
    for value in values:
        if isinstance(value, Tensor) and unpack(value).tangent is not None:
            raise NotImplementedError("Kiln's operators have no forward-mode derivatives")


def is_unobserved(tensors: Sequence[Any]) -> bool:
    """Whether a call may skip the dispatcher, which takes longer than a launch."""
    if torch.compiler.is_compiling():
        return False
    refuse_tangents(tensors)
    for tensor in tensors:
        if tensor is not None and (type(tensor) not in _PLAIN or tensor.is_meta or tensor.is_neg()):
            return False
    return not (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._get_tracing_state()
    )


def needs_gradient(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.requires_grad and torch.is_grad_enabled()


class Operator:
    """`kiln::name`, which mutates nothing. `fake` gives results like those of `run`, but empty.

    Where there are several results, one that is not wanted may be None. An operator cannot return
    that, so through the dispatcher it is a tensor with no elements.
    """

    def __init__(
        self, name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]
    ) -> None:
        self._run = run
        self._definition = define(f"kiln::{name}", schema=schema)(_with_no_none(run))
        self._definition.register_fake(_with_no_none(fake))
        self._apply: Callable[..., Any] = self._definition
        kinds = [str(argument.type) for argument in self._definition._opoverload._schema.arguments]
        self.places = [i for i, kind in enumerate(kinds) if kind in ("Tensor", "Optional[Tensor]")]

    def register_autograd(self, backward: Callable[..., Any], setup: Callable[..., None]) -> None:
        self._definition.register_autograd(backward, setup_context=setup)
        self._apply = autograd_function(self._run, backward, setup)

    def __call__(self, *arguments: Any) -> Any:
        tensors = [arguments[index] for index in self.places]
        if not is_unobserved(tensors):
            return self._definition(*arguments)
        for tensor in tensors:
            if needs_gradient(tensor):
                return self._apply(*arguments)
        return self._run(*arguments)


def autograd_function(
    run: Callable[..., Any], backward: Callable[..., Any], setup: Callable[..., None]
) -> Callable[..., Any]:
    """`run`, with the gradient that `register_autograd` would give an operator."""

    class Kiln(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: object) -> Any:
            output = run(*inputs)
            ctx.around = around_backward.get()
            setup(ctx, inputs, output)
            return output

        @staticmethod
        def backward(ctx: Any, *grads: Tensor | None) -> Any:
            with ctx.around():
                return backward(ctx, *grads)

    # Its own `apply` first looks for the transforms that `is_unobserved` has ruled out.
    apply: Callable[..., Any] = super(torch.autograd.Function, Kiln).apply
    return apply


def _with_no_none(function: Callable[..., Any]) -> Callable[..., Any]:
    def filled(*arguments: Any) -> Any:
        results = function(*arguments)
        if not isinstance(results, tuple):
            return results
        model = next(result for result in results if result is not None)
        return tuple(model.new_empty(0) if result is None else result for result in results)

    return filled


def gradients(ctx: Any, *leading: Tensor | None) -> tuple[Tensor | None, ...]:
    """One entry for each input: the gradients of the first ones where needed, and else None."""
    return tuple(
        leading[index] if needed and index < len(leading) else None
        for index, needed in enumerate(ctx.needs_input_grad)
    )
