"""The NVFP4 functions of `modelopt.torch.kernels.quantization.gemm`, under their own signatures."""

import torch
from torch import Tensor

import kiln.torch as kt
from kiln import ArgumentError

_MAX_CODE = 6.0
_MAX_SCALE = 448.0
_MAX_SCALE_OF_FOUR_OVER_SIX = 256.0


def fp4_fake_quant_block(
    x: Tensor, global_amax: Tensor, block_size: int = 16, *_tiling: object, **_tuning: object
) -> Tensor:
    global_amax = global_amax.to(x.device, torch.float32)
    global_amax = global_amax.reshape(() if global_amax.numel() == 1 else (-1,))
    return kt.nvfp4_fake_quant(x.detach(), global_amax, block_size=block_size)


def static_blockwise_fp4_fake_quant(
    x: Tensor,
    amax: Tensor,
    global_amax: Tensor | None = None,
    quantize_block_scales: bool = True,
    fp8_max_for_normalization: float = _MAX_SCALE,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    block_size = _quotient(x.numel(), "elements of 'x'", amax.numel(), "values of 'amax'")
    amax = amax.to(x.device, torch.float32).reshape(-1, 1)
    global_amax = kt.nvfp4_amax(amax) if global_amax is None else _scalar(global_amax, x)
    four_over_six = fp8_max_for_normalization == _MAX_SCALE_OF_FOUR_OVER_SIX
    if not four_over_six and fp8_max_for_normalization != _MAX_SCALE:
        global_amax = global_amax * (_MAX_SCALE / fp8_max_for_normalization)
    out_dtype = out_dtype or x.dtype
    y = kt.nvfp4_fake_quant(
        (x if out_dtype == x.dtype else x.float()).detach().reshape(-1, block_size),
        global_amax,
        amax,
        block_size=block_size,
        four_over_six=four_over_six,
        quantize_block_scales=bool(quantize_block_scales),
    )
    return y.to(out_dtype).view(x.shape)


def static_blockwise_fp4_cast(x: Tensor, out_dtype: torch.dtype | None = None) -> Tensor:
    """Rounding alone is quantisation with scales of 1."""
    top = x.new_full((), _MAX_CODE, dtype=torch.float32)
    blocks = top.expand((x.numel() + 15) // 16)
    y = kt.nvfp4_fake_quant(x.detach().flatten(), top, blocks, quantize_block_scales=False)
    return y.to(out_dtype or x.dtype).view(x.shape)


def nvfp4_fp8_scale_sweep(x: Tensor, global_amax: Tensor, block_size: int = 16) -> Tensor:
    blocks = x.reshape(_block_count(x, block_size), block_size)
    return _sweep(blocks, global_amax, None, block_size)


def nvfp4_fp8_scale_sweep_hessian(
    x: Tensor, global_amax: Tensor, hessian: Tensor, block_size: int = 16
) -> Tensor:
    height = _quotient(_block_count(x, block_size), "blocks of 'x'", len(hessian), "of 'hessian'")
    weight = x.reshape(height, len(hessian) * block_size)
    return _sweep(weight, global_amax, hessian.to(x.device), block_size)


KERNELS = (
    fp4_fake_quant_block,
    static_blockwise_fp4_fake_quant,
    static_blockwise_fp4_cast,
    nvfp4_fp8_scale_sweep,
    nvfp4_fp8_scale_sweep_hessian,
)


def _sweep(x: Tensor, global_amax: Tensor, hessian: Tensor | None, block_size: int) -> Tensor:
    global_amax = _scalar(global_amax, x)
    found = kt.nvfp4_scale_sweep(x, global_amax, hessian=hessian, block_size=block_size).flatten()
    # Model Optimizer's candidates are PyTorch's quotients, which on a GPU have other last bits.
    scales = (found / global_amax * _MAX_SCALE).nan_to_num().to(torch.float8_e4m3fn)
    return global_amax * (scales.float() / _MAX_SCALE)


def _scalar(value: Tensor, beside: Tensor) -> Tensor:
    return value.to(beside.device, torch.float32).reshape(())


def _block_count(x: Tensor, block_size: int) -> int:
    return _quotient(x.numel(), "elements of 'x'", block_size, "of 'block_size'")


def _quotient(total: int, of_what: str, divisor: int, of_which: str) -> int:
    if divisor <= 0 or total % divisor:
        raise ArgumentError(f"the {total} {of_what} are not divisible by the {divisor} {of_which}")
    return total // divisor
