"""NVFP4 by its definition, in PyTorch: the reference, and the plain peer."""

import torch
from torch import Tensor

from ..tensors import divide

BLOCK = 16
_LEVELS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


def blocks(x: Tensor, size: int = BLOCK) -> Tensor:
    return x.float().view(len(x), -1, size)


def amax(x: Tensor) -> Tensor:
    largest: Tensor = torch.linalg.vector_norm(x, torch.inf)
    return largest.float()


def block_amax(x: Tensor, size: int = BLOCK) -> Tensor:
    return blocks(x, size).abs().amax(2)


def global_scale(global_amax: Tensor) -> Tensor:
    return divide(global_amax, 6 * 448)


def block_scales(largest: Tensor, global_amax: Tensor) -> Tensor:
    return (largest / (6 * global_scale(global_amax))).clamp(2**-9, 448).to(torch.float8_e4m3fn)


def steps(largest: Tensor, global_amax: Tensor) -> Tensor:
    """What a code of 1.0 stands for in each block."""
    return block_scales(largest, global_amax).float() * global_scale(global_amax)


def round_e2m1(values: Tensor) -> Tensor:
    size = values.abs()
    spacing = torch.where(size < 2, 0.5, torch.where(size < 4, 1.0, 2.0))
    return ((values / spacing).round() * spacing).clamp(-6, 6)


def rounded(x: Tensor, step: Tensor) -> Tensor:
    """In f32, and in as many blocks as there are steps."""
    step = step[..., None]
    return round_e2m1(blocks(x, x.shape[1] // step.shape[1]) / step) * step


def fake_quant_static(x: Tensor, largest: Tensor, global_amax: Tensor) -> Tensor:
    return rounded(x, steps(largest, global_amax)).flatten(1).to(x.dtype)


def fake_quant(x: Tensor, global_amax: Tensor, size: int = BLOCK) -> Tensor:
    return fake_quant_static(x, block_amax(x, size), global_amax)


def encode(x: Tensor, step: Tensor) -> Tensor:
    """Two codes to a byte."""
    size = round_e2m1(blocks(x, x.shape[1] // step.shape[1]) / step[..., None]).flatten(1).abs()
    codes = torch.where(size <= 2, 2 * size, (size + 2).clamp(max=7)).int() + 8 * x.signbit()
    return (codes[:, ::2] + 16 * codes[:, 1::2]).byte()


def decode(packed: Tensor, step: Tensor) -> Tensor:
    levels = step.new_tensor([*_LEVELS, *(-level for level in _LEVELS)])
    values = levels[torch.stack([packed & 15, packed >> 4], 2).flatten(1).int()]
    return (values.view(*step.shape, -1) * step[..., None]).flatten(1).bfloat16()


def pack(x: Tensor, global_amax: Tensor) -> tuple[Tensor, Tensor]:
    largest = block_amax(x)
    unsigned_zeros = x + 0.0
    return encode(unsigned_zeros, steps(largest, global_amax)), block_scales(largest, global_amax)


def unpack(packed: Tensor, scales: Tensor, scale: Tensor) -> Tensor:
    return decode(packed, scales.float() * scale)
