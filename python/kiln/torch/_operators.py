"""What the definitions of the operators share."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._library.custom_ops import CustomOpDef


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


class Scalars:
    """The scalars that a family's kernels take, each with its type in an operator's schema."""

    def __init__(self, **types: str) -> None:
        self.names = tuple(types)
        self._schema = ", ".join(f"{kind} {name}" for name, kind in types.items())

    def operator(
        self, name: str, arguments: str, results: int = 1
    ) -> Callable[[Callable[..., object]], CustomOpDef]:
        """Defines an operator that takes `arguments` and then the scalars, and mutates nothing."""
        returns = "Tensor" if results == 1 else f"({', '.join(['Tensor'] * results)})"
        schema = f"({arguments}, {self._schema}) -> {returns}"
        return define(f"kiln::{name}", schema=schema)

    def named(self, values: Sequence[object]) -> dict[str, object]:
        return dict(zip(self.names, values, strict=True))


def gradients(ctx: Any, *leading: Tensor) -> tuple[Tensor | None, ...]:
    """One entry for each input: the gradients of the first ones where needed, and else None."""
    return tuple(
        leading[index] if needed and index < len(leading) else None
        for index, needed in enumerate(ctx.needs_input_grad)
    )
