"""The OCP's MXFP4: blocks of 32 e2m1 codes, each with a power of two."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..contenders import Kiln, like_first_input, pytorch_peers
from ..rows import DeviceRow
from ..tensors import RowWise, empty
from . import nvfp4_format as fp4
from .nvfp4 import kiln_unpack
from .quantisers import PEER_OUTLIERS, quantiser_rows, weight, weight_alone

_BLOCK = 32
_BYTES_PER_ELEMENT = 2 + 1 / 2 + 1 / _BLOCK


def _scales(x: Tensor) -> Tensor:
    """For normal values: the exponent of each block's largest, less that of the largest code."""
    return ((fp4.block_amax(x, _BLOCK).view(torch.int32) >> 23) - 2).byte()


def _steps(scales: Tensor) -> Tensor:
    return (scales.int() << 23).view(torch.float32)


def _fake_quant(x: Tensor) -> Tensor:
    return fp4.rounded(x, _steps(_scales(x))).flatten(1).to(x.dtype)


def _pack(x: Tensor) -> tuple[Tensor, Tensor]:
    scales = _scales(x)
    return fp4.encode(x, _steps(scales)), scales


def _unpack(packed: Tensor, scales: Tensor) -> Tensor:
    return fp4.decode(packed, _steps(scales))


def _kiln_pack(launch: Callable[..., object], x: Tensor) -> object:
    packed = empty(len(x), x.shape[1] // 2, dtype=torch.uint8)
    scale = empty(len(x), x.shape[1] // _BLOCK, dtype=torch.uint8)
    launch(x, packed, scale)
    return packed, scale


def rows(kiln: Kiln) -> list[DeviceRow]:
    row = functools.partial(quantiser_rows, kiln, block=_BLOCK)
    by_definition = functools.partial(RowWise, peer_outliers=PEER_OUTLIERS)
    return [
        *row(
            "mxfp4.fake_quant",
            weight_alone,
            like_first_input,
            by_definition(_fake_quant),
            pytorch_peers(_fake_quant),
            bytes_per_element=4,
        ),
        *row(
            "mxfp4.pack",
            weight_alone,
            _kiln_pack,
            by_definition(_pack),
            pytorch_peers(_pack),
            bytes_per_element=_BYTES_PER_ELEMENT,
        ),
        *row(
            "mxfp4.unpack",
            lambda *shape: _pack(weight(*shape)),
            kiln_unpack,
            by_definition(_unpack),
            pytorch_peers(_unpack),
            bytes_per_element=_BYTES_PER_ELEMENT,
        ),
    ]
