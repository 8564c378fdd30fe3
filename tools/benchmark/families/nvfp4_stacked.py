"""NVFP4 quantisation of a weight's rows as a stack of experts, each with its own global scale."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..contenders import MODEL_OPTIMIZER, Kiln, like_first_input
from ..rows import DeviceRow
from ..tensors import RowWise, as_tuple, exactly
from . import nvfp4_format as nvfp4
from .nvfp4 import PACKED_BYTES, kiln_amax, kiln_pack, kiln_unpack, optimizer_fake_quant
from .quantisers import PEER_OUTLIERS, quantiser_rows, weight

_EXPERTS = 16


def _each(function: Callable[..., object]) -> Callable[..., list[Tensor]]:
    def stacked(*stacks: Tensor) -> list[Tensor]:
        results = (as_tuple(function(*expert)) for expert in zip(*stacks, strict=True))
        return [torch.stack(parts) for parts in zip(*results, strict=True)]

    return stacked


def _experts(height: int, width: int) -> list[Tensor]:
    x = weight(height, width).view(math.gcd(height, _EXPERTS), -1, width)
    return [x, *_each(nvfp4.amax)(x)]


def _uncalibrated_experts(*shape: int) -> list[Tensor]:
    x, global_amax = _experts(*shape)
    return [x, global_amax.zero_()]


def _packed_experts(*shape: int) -> list[Tensor]:
    x, global_amax = _experts(*shape)
    return [*_each(nvfp4.pack)(x, global_amax), nvfp4.global_scale(global_amax)]


def rows(kiln: Kiln) -> list[DeviceRow]:
    row = functools.partial(quantiser_rows, kiln)
    return [
        *row(
            "nvfp4_stacked.fake_quant",
            _experts,
            like_first_input,
            RowWise(_each(nvfp4.fake_quant), peer_outliers=PEER_OUTLIERS),
            {MODEL_OPTIMIZER: optimizer_fake_quant()},
            bytes_per_element=4,
        ),
        *row(
            "nvfp4_stacked.amax",
            _uncalibrated_experts,
            kiln_amax,
            exactly(lambda x, _: x.abs().amax((1, 2)).float()),
            {},
            bytes_per_element=2,
        ),
        *row(
            "nvfp4_stacked.pack",
            _experts,
            kiln_pack,
            RowWise(_each(nvfp4.pack)),
            {},
            bytes_per_element=2 + PACKED_BYTES,
        ),
        *row(
            "nvfp4_stacked.unpack",
            _packed_experts,
            kiln_unpack,
            RowWise(_each(nvfp4.unpack)),
            {},
            bytes_per_element=2 + PACKED_BYTES,
        ),
    ]
