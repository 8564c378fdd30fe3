"""The OCP's MXFP4."""

from typing import NamedTuple

import torch
from torch import Tensor

from kiln.torch import _blocks, _checks
from kiln.torch._rows import as_rows

_BLOCK_BYTES = 16
# PyTorch 2.6 has no such type.
_SCALES = (torch.uint8, getattr(torch, "float8_e8m0fnu", torch.uint8))
_MXFP4 = _blocks.Family("mxfp4")
_fake_quant = _blocks.fake_quantiser(_MXFP4)


class MXFP4(NamedTuple):
    """Two codes in each byte, and an E8M0 byte for each block of 32."""

    packed: Tensor
    scale: Tensor


def mxfp4_fake_quant(x: Tensor) -> Tensor:
    """`x`, quantised and dequantised. Its gradient passes straight through."""
    _checks.tensor("x", x)
    return _fake_quant(x)


def mxfp4_pack(x: Tensor) -> MXFP4:
    """Quantises `x`, whose last axis is a multiple of 32."""
    _checks.tensor("x", x)
    packed, scale = _MXFP4.operators["pack"](as_rows(x.detach()))
    return MXFP4(_blocks.unflattened(packed, x), _blocks.unflattened(scale, x))


def mxfp4_unpack(packed: Tensor, scale: Tensor, *, dtype: torch.dtype = torch.float32) -> Tensor:
    """The values that `mxfp4_pack`'s two tensors stand for."""
    _checks.tensor("packed", packed, _blocks.BYTES)
    _checks.tensor("scale", scale, _SCALES)
    blocks = *packed.shape[:-1], packed.shape[-1] // _BLOCK_BYTES
    _checks.beside("scale", scale, blocks, "packed", packed)
    _checks.dtype(dtype)
    y = _MXFP4.operators["unpack"](as_rows(packed), as_rows(scale.view(torch.uint8)), dtype)
    return _blocks.unflattened(y, packed)
