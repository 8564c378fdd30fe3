"""ggml's Q8_0."""

import torch
from torch import Tensor

from kiln import ArgumentError
from kiln.torch import _blocks, _checks
from kiln.torch._rows import as_rows

_BLOCK_BYTES = 34
_Q8_0 = _blocks.Family("q8_0")
_fake_quant = _blocks.fake_quantiser(_Q8_0)


def q8_0_fake_quant(x: Tensor) -> Tensor:
    """`x`, quantised and dequantised. Its gradient passes straight through."""
    _checks.tensor("x", x)
    return _fake_quant(x)


def q8_0_pack(x: Tensor) -> Tensor:
    """ggml's Q8_0 bytes: `[..., K]` becomes `[..., K // 32, 34]`."""
    _checks.tensor("x", x)
    packed: Tensor = _Q8_0.operators["pack"](as_rows(x.detach()))
    return packed.view(*x.shape[:-1], *packed.shape[1:])


def q8_0_unpack(packed: Tensor, *, dtype: torch.dtype = torch.float32) -> Tensor:
    """The values of `q8_0_pack`'s `[..., blocks, 34]`, or of a GGUF file's `[..., bytes]`.

    A last axis of 34 is always read the first way.
    """
    _checks.tensor("packed", packed, _blocks.BYTES)
    _checks.dtype(dtype)
    width = packed.shape[-1]
    if width % _BLOCK_BYTES:
        raise ArgumentError(
            f"argument 'packed' has shape {list(packed.shape)}, but its last axis must be a "
            f"multiple of {_BLOCK_BYTES}, the bytes of a block"
        )
    if width != _BLOCK_BYTES or packed.dim() == 1:
        packed = torch.unflatten(packed, -1, (width // _BLOCK_BYTES, _BLOCK_BYTES))
    y: Tensor = _Q8_0.operators["unpack"](as_rows(packed, trailing=2), dtype)
    return y.view(*packed.shape[:-2], y.shape[-1])
