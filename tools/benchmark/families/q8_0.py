"""ggml's Q8_0: blocks of 32 values, as an f16 scale and 32 signed bytes."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..contenders import (
    MODEL_OPTIMIZER,
    TRITON,
    Kiln,
    Settings,
    like_first_input,
    pytorch_peers,
    triton_sweep,
)
from ..rows import DeviceRow
from ..tensors import RowWise, divide, empty
from .quantisers import PEER_OUTLIERS, quantiser_rows, weight, weight_alone

_BYTES_PER_ELEMENT = 2 + 34 / 32


def pack(x: Tensor) -> Tensor:
    values = x.float().unflatten(1, (-1, 32))
    d = divide(values.abs().amax(2, keepdim=True), 127)
    scaled = values * torch.where(d == 0, 0, d.reciprocal())
    whole = scaled.trunc()
    codes = whole + (2 * (scaled - whole)).trunc()  # Halves round away from zero.
    bits = d.half().view(torch.int16)  # torch.compile fails on a view as bytes.
    return torch.cat([(bits & 255).byte(), (bits >> 8).byte(), codes.char().view(torch.uint8)], 2)


def unpack(packed: Tensor) -> Tensor:
    d, codes = packed[..., :2].view(torch.float16), packed[..., 2:].view(torch.int8)
    return (codes.float() * d.float()).flatten(1).bfloat16()


def kiln_pack(launch: Callable[..., object], x: Tensor) -> Tensor:
    packed = x.new_empty(len(x), x.shape[1] // 32, 34, dtype=torch.uint8)
    launch(x, packed)
    return packed


def _kiln_unpack(launch: Callable[..., object], packed: Tensor) -> Tensor:
    y = empty(len(packed), 32 * packed.shape[1], dtype=torch.bfloat16)
    launch(packed, y)
    return y


def _fake_quant(x: Tensor) -> Tensor:
    return unpack(pack(x))


def _optimizer_pack(x: Tensor) -> Settings:
    """Its CUDA kernel, which it builds on first use. `quantize_q8_0` would hide a failed build."""
    from modelopt.torch.quantization.extensions import get_cuda_ext_ggml

    extension = get_cuda_ext_ggml(raise_if_failed=True)
    return {"": lambda: extension.q8_0_pack(x.view(-1, 32)).view(len(x), -1, 34)}


def rows(kiln: Kiln) -> list[DeviceRow]:
    row = functools.partial(quantiser_rows, kiln, block=32)
    packers = {
        MODEL_OPTIMIZER: _optimizer_pack,
        TRITON: triton_sweep("q8_0_pack", blocks=(16, 32, 64, 128), warps=(2, 4, 8)),
        **pytorch_peers(pack),
    }
    return [
        *row(
            "q8_0.fake_quant",
            weight_alone,
            like_first_input,
            RowWise(_fake_quant),
            {},
            bytes_per_element=4,
        ),
        *row(
            "q8_0.pack",
            weight_alone,
            kiln_pack,
            RowWise(pack, peer_outliers=PEER_OUTLIERS),
            packers,
            bytes_per_element=_BYTES_PER_ELEMENT,
        ),
        *row(
            "q8_0.unpack",
            lambda *shape: [pack(weight(*shape))],
            _kiln_unpack,
            RowWise(unpack),
            pytorch_peers(unpack),
            bytes_per_element=_BYTES_PER_ELEMENT,
        ),
    ]
