"""ggml's Q8_0: blocks of 32 values, as an f16 scale and 32 signed bytes."""

from collections.abc import Callable

import torch
from torch import Tensor

from .. import sweeps
from ..contenders import TRITON, Kiln, pytorch_peers, triton_sweep
from ..rows import DeviceRow
from ..tensors import RowWise, divide, empty, randn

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


def rows(kiln: Kiln) -> list[DeviceRow]:
    packing = DeviceRow(
        "q8_0.pack",
        sweeps.WEIGHT,
        inputs=lambda *shape: [randn(*shape, std=0.02)],
        check=RowWise(pack, peer_outliers=0.02),
        contenders={
            **kiln.library_kernel("q8_0.pack", kiln_pack),
            TRITON: triton_sweep("q8_0_pack", blocks=(16, 32, 64, 128), warps=(2, 4, 8)),
            **pytorch_peers(pack),
        },
        bytes_per_element=_BYTES_PER_ELEMENT,
    )
    unpacking = DeviceRow(
        "q8_0.unpack",
        sweeps.WEIGHT,
        inputs=lambda *shape: [pack(randn(*shape, std=0.02))],
        check=RowWise(unpack),
        contenders={**kiln.library_kernel("q8_0.unpack", _kiln_unpack), **pytorch_peers(unpack)},
        bytes_per_element=_BYTES_PER_ELEMENT,
    )
    shapes = [shape for shape in sweeps.WEIGHTS if shape[1] % 32 == 0]
    return [
        packing,
        unpacking,
        *sweeps.over(packing, "widths", shapes, TRITON),
        *sweeps.over(unpacking, "widths", shapes),
    ]
