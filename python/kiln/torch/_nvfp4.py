"""NVFP4, with one global scale, or with one for each index of the first axis."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kiln import ArgumentError
from kiln._libraries import python_number
from kiln.torch import _blocks, _checks
from kiln.torch._operators import gradients, is_unobserved, needs_gradient
from kiln.torch._rows import as_rows, empty_like

_BLOCK_SIZES = (2, 4, 8, 16, 32, 64, 128, 256)
_HESSIAN_BLOCK_SIZES = _BLOCK_SIZES[:-2]

# By the rank of `global_amax`.
_FAMILIES = _blocks.Family("nvfp4"), _blocks.Family("nvfp4_stacked")


class NVFP4(NamedTuple):
    """A checkpoint's `weight`, `weight_scale` and `weight_scale_2`."""

    packed: Tensor
    scale: Tensor
    global_scale: Tensor


def nvfp4_amax(x: Tensor, *, stacked: bool = False) -> Tensor:
    """The largest finite magnitude in `x` as an f32 scalar, or if `stacked` in each `x[i]`."""
    stacked = _checks.flag("stacked", stacked)
    _checks.tensor("x", x, least_rank=2 if stacked else 1)
    amax = x.new_zeros(x.shape[:1] if stacked else (), dtype=torch.float32)
    family = _FAMILIES[amax.dim()]
    if is_unobserved((x,)) and not stacked:
        _blocks.launch(family.kernels["amax"], x, amax)
    else:
        family.operators["amax"](_matrices(x.detach(), amax), amax)
    return amax


def nvfp4_fake_quant(
    x: Tensor,
    global_amax: Tensor | None = None,
    block_amax: Tensor | None = None,
    *,
    block_size: int = 16,
    four_over_six: bool = False,
    quantize_block_scales: bool = True,
    pass_through_bwd: bool = True,
) -> Tensor:
    """`x`, quantised and dequantised.

    `block_amax` has a value for each block, and `global_amax` one for `x` or for each `x[i]`.
    Where one is missing, it is the largest magnitude of the blocks, or of `block_amax`.

    The gradient passes straight through. With `pass_through_bwd=False` it is 0 for an element
    beyond its `block_amax`, or without that beyond `global_amax`.
    """
    block_size = _block_size(block_size)
    constants = _constants(block_size, four_over_six)
    if not _checks.flag("quantize_block_scales", quantize_block_scales):
        constants["QUANTIZE_BLOCK_SCALES"] = False
    global_amax, block_amax = _calibration(x, global_amax, block_amax, block_size)
    if not _checks.flag("pass_through_bwd", pass_through_bwd) and needs_gradient(x):
        x = _ClipGradient.apply(x, global_amax, block_amax, block_size)  # type: ignore[no-untyped-call]
    if is_unobserved((x, global_amax, block_amax)):
        return _fake_quant(x, global_amax, block_amax, constants)
    operators, rows = _FAMILIES[global_amax.dim()].operators, _matrices(x, global_amax)
    if block_amax is None:
        y = operators["fake_quant"](rows, global_amax, **constants)
    else:
        y = operators["fake_quant_static"](rows, block_amax, global_amax, **constants)
    return _blocks.unflattened(y, x)


@_blocks.straight_through
def _fake_quant(
    x: Tensor, global_amax: Tensor, block_amax: Tensor | None, constants: dict[str, object]
) -> Tensor:
    y, kernels = empty_like(x), _FAMILIES[global_amax.dim()].kernels
    if block_amax is None and global_amax.dim() == 0:
        _blocks.launch(kernels["fake_quant"], x, global_amax, y, **constants)
        return y
    source, target = _matrices(x, global_amax), _matrices(y, global_amax)
    if block_amax is None:
        kernels["fake_quant"].launch(source, global_amax, target, **constants)
    else:
        kernels["fake_quant_static"].launch(source, block_amax, global_amax, target, **constants)
    return y


class _ClipGradient(torch.autograd.Function):
    @staticmethod
    def forward(x: Tensor, _global: Tensor, _block: Tensor | None, _size: int) -> Tensor:
        return x.view_as(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, global_amax, block_amax, ctx.block_size = inputs
        ctx.save_for_backward(x, global_amax, block_amax)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, global_amax, block_amax = ctx.saved_tensors
        rows, grad = _matrices(x.detach(), global_amax), _matrices(grad, global_amax)
        return _clip(rows, global_amax, block_amax, grad, ctx.block_size).view_as(x), *[None] * 3


def _clip(
    x: Tensor, global_amax: Tensor, block_amax: Tensor | None, grad: Tensor, block_size: int
) -> Tensor:
    family, inputs = _FAMILIES[global_amax.dim()], (x, global_amax, block_amax, grad)
    if not is_unobserved(inputs) or needs_gradient(grad):
        clipped: Tensor = family.operators["fake_quant_backward"](*inputs, block_size)
    else:
        clipped = empty_like(grad)
        family.kernels["fake_quant_backward"].launch(*inputs, clipped, block_size)
    return clipped


def _keep_bounds(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.block_size = inputs[4]


def _clip_again(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """Clipping is linear in the gradient, and is its own transpose."""
    x, global_amax, block_amax = ctx.saved_tensors
    clipped = _clip(x, global_amax, block_amax, grad, ctx.block_size)
    return gradients(ctx, None, None, None, clipped)


for _family in _FAMILIES:
    _family.operators["fake_quant_backward"].register_autograd(
        _clip_again, setup_context=_keep_bounds
    )


def nvfp4_scale_sweep(
    x: Tensor,
    global_amax: Tensor | None = None,
    *,
    hessian: Tensor | None = None,
    block_size: int = 16,
    four_over_six: bool = False,
) -> Tensor:
    """The `block_amax` that gives each block its least squared error.

    With a `hessian` of shape `[K // block_size, block_size, block_size]`, a block's error `e`
    counts as `e @ H @ e`. With `four_over_six`, only that method's two scales are tried.
    """
    block_size = _block_size(block_size, _BLOCK_SIZES if hessian is None else _HESSIAN_BLOCK_SIZES)
    constants = _constants(block_size, four_over_six)
    global_amax, _ = _calibration(x, global_amax, None, block_size)
    if hessian is not None:
        _checks.tensor("hessian", hessian, (*_checks.FLOATS, torch.float64))
        shared = x.shape[-1] // block_size, block_size, block_size
        each = *global_amax.shape, *shared
        _checks.beside("hessian", hessian, shared if hessian.dim() == 3 else each, "x", x)
        hessian = hessian.detach().float().expand(each)
    sweep = _FAMILIES[global_amax.dim()].operators["scale_sweep"]
    rows = _matrices(x.detach(), global_amax)
    return _blocks.unflattened(sweep(rows, global_amax, hessian, **constants), x)


def nvfp4_pack(
    x: Tensor,
    global_amax: Tensor | None = None,
    block_amax: Tensor | None = None,
    *,
    block_size: int = 16,
    four_over_six: bool = False,
) -> NVFP4:
    """Quantises `x`, whose last axis holds whole blocks, as `nvfp4_fake_quant` does."""
    block_size = _block_size(block_size)
    constants = _constants(block_size, four_over_six)
    global_amax, block_amax = _calibration(x, global_amax, block_amax, block_size)
    pack = _FAMILIES[global_amax.dim()].operators["pack"]
    rows = _matrices(x.detach(), global_amax)
    packed, scale, global_scale = pack(rows, global_amax, block_amax, **constants)
    return NVFP4(_blocks.unflattened(packed, x), _blocks.unflattened(scale, x), global_scale)


def nvfp4_unpack(
    packed: Tensor,
    scale: Tensor,
    global_scale: Tensor,
    *,
    dtype: torch.dtype = torch.float32,
    block_size: int = 16,
) -> Tensor:
    """The values that `nvfp4_pack`'s three tensors stand for."""
    block_size = _block_size(block_size)
    _checks.tensor("packed", packed, _blocks.BYTES)
    _checks.tensor("scale", scale, (torch.float8_e4m3fn,))
    blocks = *packed.shape[:-1], packed.shape[-1] * 2 // block_size
    _checks.beside("scale", scale, blocks, "packed", packed)
    _checks.tensor("global_scale", global_scale, (torch.float32,), least_rank=0)
    _checks.dtype(dtype)
    global_scale = _for_each_matrix("global_scale", global_scale, "packed", packed)
    unpack = _FAMILIES[global_scale.dim()].operators["unpack"]
    codes, scale = _matrices(packed, global_scale), _matrices(scale.detach(), global_scale)
    return _blocks.unflattened(unpack(codes, scale, global_scale, block_size, dtype), packed)


def _block_size(given: Any, choices: tuple[int, ...] = _BLOCK_SIZES) -> int:
    size = given if type(given) is int else python_number(given)
    if not isinstance(size, (int, torch.SymInt)) or size not in choices:
        raise ArgumentError(
            f"argument 'block_size' is {given!r}, but it must be a power of two from "
            f"{choices[0]} to {choices[-1]}"
        )
    return int(size)


def _constants(block_size: int, four_over_six: bool) -> dict[str, object]:
    """Those that differ from their defaults, since each one slows a launch."""
    constants: dict[str, object] = {} if block_size == 16 else {"BLOCK_SIZE": block_size}
    if _checks.flag("four_over_six", four_over_six):
        constants["FOUR_OVER_SIX"] = True
    return constants


def _calibration(
    x: Tensor, global_amax: Tensor | None, block_amax: Tensor | None, block_size: int
) -> tuple[Tensor, Tensor | None]:
    """Both as the kernels take them."""
    _checks.tensor("x", x)
    if block_amax is not None:
        _checks.tensor("block_amax", block_amax)
        blocks = *x.shape[:-1], (x.shape[-1] + block_size - 1) // block_size
        _checks.beside("block_amax", block_amax, blocks, "x", x)
        block_amax = block_amax.detach().float()
    if global_amax is None:
        global_amax = nvfp4_amax(x if block_amax is None else block_amax)
    else:
        _checks.tensor("global_amax", global_amax, least_rank=0)
        global_amax = _for_each_matrix("global_amax", global_amax, "x", x).float()
    return global_amax, None if block_amax is None else _matrices(block_amax, global_amax)


def _for_each_matrix(name: str, value: Tensor, other_name: str, other: Tensor) -> Tensor:
    """A scalar, or a value for each `other[i]`, which may have kept its other axes."""
    shape: tuple[int, ...] = ()
    if value.dim() > 0 and other.dim() > 1:
        shape = other.shape[0], *[1] * (other.dim() - 1 if value.dim() == other.dim() else 0)
    _checks.beside(name, value, shape, other_name, other)
    value = value.detach() if value.requires_grad else value
    return value.flatten() if value.dim() > 1 else value


def _matrices(tensor: Tensor, global_amax: Tensor) -> Tensor:
    """As one matrix, or as a stack with one for each global amax."""
    if global_amax.dim() == 0:
        return as_rows(tensor)
    return tensor.reshape(tensor.shape[0], math.prod(tensor.shape[1:-1]), tensor.shape[-1])
