"""NVFP4 and Q8_0, in blocks along the last axis."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch._library.custom_ops import CustomOpDef

from kiln import Kernel, Module
from kiln.torch import _checks
from kiln.torch._custom_op import custom_op
from kiln.torch._operators import autograd_function, gradients, is_unobserved, needs_gradient
from kiln.torch._rows import as_rows, launch_rows

_NVFP4_BLOCK = 16
_F32 = (torch.float32,)
_BYTES = (torch.uint8,)


def _register(family: str) -> dict[str, CustomOpDef]:
    module = Module.from_library(family)
    return {
        name: custom_op(f"kiln::{family}_{name}", module.kernel(name))
        for name in module.kernel_names
    }


_NVFP4, _Q8_0 = _register("nvfp4"), _register("q8_0")
# The straight-through estimator.
_NVFP4["fake_quant"].register_autograd(gradients)
_NVFP4["fake_quant_static"].register_autograd(gradients)
# A model calls these at every step, for every layer.
_AMAX, _FAKE_QUANT, _FAKE_QUANT_STATIC = map(
    Module.from_library("nvfp4").kernel, ("amax", "fake_quant", "fake_quant_static")
)


class NVFP4(NamedTuple):
    """A checkpoint's `weight`, `weight_scale` and `weight_scale_2`."""

    packed: Tensor
    scale: Tensor
    global_scale: Tensor


def nvfp4_amax(x: Tensor) -> Tensor:
    """The largest finite magnitude in `x`, as an f32 scalar."""
    _checks.tensor("x", x)
    amax = x.new_zeros((), dtype=torch.float32)
    if is_unobserved((x,)):
        _launch(_AMAX, x, amax)
    else:
        _NVFP4["amax"](as_rows(x.detach()), amax)
    return amax


def nvfp4_fake_quant(
    x: Tensor, global_amax: Tensor | None = None, block_amax: Tensor | None = None
) -> Tensor:
    """`x`, quantised and dequantised. Its gradient passes straight through.

    `global_amax` is a scalar and `block_amax` has one value for each 16 of `x`. Without them, the
    largest magnitudes are measured.
    """
    global_amax, block_amax = _calibration(x, global_amax, block_amax)
    if is_unobserved((x, global_amax, block_amax)):
        quantise = _straight_through if needs_gradient(x) else _fake_quant
        y: Tensor = quantise(x, global_amax, block_amax)
        return y
    if block_amax is None:
        return _unflattened(_NVFP4["fake_quant"](as_rows(x), global_amax), x)
    return _unflattened(_NVFP4["fake_quant_static"](as_rows(x), block_amax, global_amax), x)


def _launch(kernel: Kernel, x: Tensor, *others: Tensor) -> None:
    """Unlike a tensor with a value for each row, a scalar gains no axis beside a single row."""
    if x.dim() == 1:
        x, others = x[None], tuple(other[None] if other.dim() else other for other in others)
    launch_rows(kernel, x.dim() - 1, x, *others)


def _fake_quant(x: Tensor, global_amax: Tensor, block_amax: Tensor | None) -> Tensor:
    y = torch.empty_like(x, memory_format=torch.contiguous_format)
    if block_amax is None:
        _launch(_FAKE_QUANT, x, global_amax, y)
    else:
        _FAKE_QUANT_STATIC.launch(as_rows(x), block_amax, global_amax, as_rows(y))
    return y


_straight_through = autograd_function(_fake_quant, gradients, setup=lambda *_: None)


def nvfp4_scale_sweep(x: Tensor, global_amax: Tensor | None = None) -> Tensor:
    """The `block_amax` that gives each block its least squared error."""
    global_amax, _ = _calibration(x, global_amax, None)
    return _unflattened(_NVFP4["scale_sweep"](as_rows(x.detach()), global_amax), x)


def nvfp4_pack(
    x: Tensor, global_amax: Tensor | None = None, block_amax: Tensor | None = None
) -> NVFP4:
    """Quantises `x`, whose last axis is a multiple of 16, as `nvfp4_fake_quant` does."""
    calibration = _calibration(x, global_amax, block_amax)
    packed, scale, global_scale = _NVFP4["pack"](as_rows(x.detach()), *calibration)
    return NVFP4(_unflattened(packed, x), _unflattened(scale, x), global_scale)


def nvfp4_unpack(
    packed: Tensor, scale: Tensor, global_scale: Tensor, *, dtype: torch.dtype = torch.float32
) -> Tensor:
    """The values that `nvfp4_pack`'s three tensors stand for."""
    _checks.tensor("packed", packed, _BYTES)
    _checks.tensor("scale", scale, (torch.float8_e4m3fn,))
    blocks = *packed.shape[:-1], packed.shape[-1] * 2 // _NVFP4_BLOCK
    _checks.beside("scale", scale, blocks, "packed", packed)
    _checks.tensor("global_scale", global_scale, _F32, least_rank=0)
    _checks.dtype(dtype)
    y = _NVFP4["unpack"](as_rows(packed), as_rows(scale.detach()), global_scale.detach(), dtype)
    return _unflattened(y, packed)


def q8_0_pack(x: Tensor) -> Tensor:
    """ggml's Q8_0 bytes: `[..., K]` becomes `[..., K // 32, 34]`."""
    _checks.tensor("x", x)
    return _unflattened(_Q8_0["pack"](as_rows(x.detach())), x)


def q8_0_unpack(packed: Tensor, *, dtype: torch.dtype = torch.float32) -> Tensor:
    """The values that `q8_0_pack`'s bytes stand for."""
    _checks.tensor("packed", packed, _BYTES, least_rank=2)
    _checks.dtype(dtype)
    return _unflattened(_Q8_0["unpack"](as_rows(packed, trailing=2), dtype), packed, trailing=2)


def _calibration(
    x: Tensor, global_amax: Tensor | None, block_amax: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    _checks.tensor("x", x)
    if block_amax is not None:
        _checks.tensor("block_amax", block_amax)
        blocks = *x.shape[:-1], (x.shape[-1] + _NVFP4_BLOCK - 1) // _NVFP4_BLOCK
        _checks.beside("block_amax", block_amax, blocks, "x", x)
        block_amax = as_rows(block_amax.detach().float())
    if global_amax is None:
        return nvfp4_amax(x), block_amax
    _checks.tensor("global_amax", global_amax, least_rank=0)
    _checks.beside("global_amax", global_amax, (), "x", x)
    return (global_amax.detach() if global_amax.requires_grad else global_amax).float(), block_amax


def _unflattened(rows: Tensor, like: Tensor, trailing: int = 1) -> Tensor:
    return rows.view(*like.shape[:-trailing], *rows.shape[1:])
