"""What the operators of the quantised formats share. Their blocks lie along the last axis."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch._library.custom_ops import CustomOpDef

from kiln import Kernel, Module
from kiln.torch._custom_op import custom_op
from kiln.torch._operators import autograd_function, gradients, is_unobserved, needs_gradient
from kiln.torch._rows import as_rows, empty_like, launch_rows

BYTES = (torch.uint8,)


class Family:
    """The kernels of a library module, and each as an operator."""

    def __init__(self, name: str) -> None:
        module = Module.from_library(name)
        self.kernels = {kernel: module.kernel(kernel) for kernel in module.kernel_names}
        self.operators: dict[str, CustomOpDef] = {
            key: custom_op(f"kiln::{name}_{key}", kernel) for key, kernel in self.kernels.items()
        }
        for key in self.operators.keys() & {"fake_quant", "fake_quant_static"}:
            self.operators[key].register_autograd(gradients)  # The straight-through estimator.


def straight_through(run: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`run(x, ...)`, with the gradient of `x` itself, for calls that skip the dispatcher."""
    differentiable = autograd_function(run, gradients, setup=lambda *_: None)

    def call(x: Tensor, *others: object) -> Tensor:
        y: Tensor = (differentiable if needs_gradient(x) else run)(x, *others)
        return y

    return call


def fake_quantiser(family: Family) -> Callable[[Tensor], Tensor]:
    """Of a format whose `fake_quant` takes nothing but `x`."""

    @straight_through
    def directly(x: Tensor) -> Tensor:
        y = empty_like(x)
        launch(family.kernels["fake_quant"], x, y)
        return y

    def fake_quant(x: Tensor) -> Tensor:
        if is_unobserved((x,)):
            return directly(x)
        return unflattened(family.operators["fake_quant"](as_rows(x)), x)

    return fake_quant


def launch(kernel: Kernel, x: Tensor, *others: Tensor, **constants: object) -> None:
    """Unlike a tensor with a value for each row, a scalar gains no axis beside a single row."""
    if x.dim() == 1:
        x, others = x[None], tuple(other[None] if other.dim() else other for other in others)
    launch_rows(kernel, x.dim() - 1, x, *others, **constants)


def unflattened(rows: Tensor, like: Tensor) -> Tensor:
    """With the leading axes of `like`, and its own last one."""
    return rows.view(*like.shape[:-1], rows.shape[-1])
