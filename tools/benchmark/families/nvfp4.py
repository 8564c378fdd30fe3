"""NVFP4 quantisation of a weight matrix."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..contenders import (
    MODEL_OPTIMIZER,
    Kiln,
    Settings,
    Setup,
    eager,
    like_first_input,
    pytorch_peers,
    sweep,
)
from ..rows import DeviceRow
from ..tensors import RowWise, divide, empty, exactly, randn
from . import nvfp4_format as nvfp4
from .nvfp4_format import BLOCK
from .quantisers import PEER_OUTLIERS, quantiser_rows, weight

PACKED_BYTES = 1 / 2 + 1 / BLOCK


def weights(*shape: int) -> list[Tensor]:
    x = weight(*shape)
    return [x, nvfp4.amax(x)]


def _calibrated_weights(*shape: int) -> list[Tensor]:
    x, global_amax = weights(*shape)
    return [x, 0.9 * nvfp4.block_amax(x), global_amax]


def _gradients(*shape: int) -> list[Tensor]:
    return [randn(*shape), *_calibrated_weights(*shape)]


def _packed_weights(*shape: int) -> list[Tensor]:
    x, global_amax = weights(*shape)
    return [*nvfp4.pack(x, global_amax), nvfp4.global_scale(global_amax)]


def _unquantised(x: Tensor, block_amax: Tensor, _: Tensor) -> Tensor:
    return nvfp4.rounded(x, divide(block_amax, 6)).flatten(1).to(x.dtype)


def _clipped(grad: Tensor, x: Tensor, block_amax: Tensor, _: Tensor) -> Tensor:
    return torch.where((nvfp4.blocks(x).abs() <= block_amax[..., None]).flatten(1), grad, 0)


def kiln_amax(launch: Callable[..., object], x: Tensor, running: Tensor) -> Tensor:
    launch(x, running)
    return running


def kiln_pack(launch: Callable[..., object], x: Tensor, global_amax: Tensor) -> object:
    packed = empty(*x.shape[:-1], x.shape[-1] // 2, dtype=torch.uint8)
    scale = empty(*x.shape[:-1], x.shape[-1] // BLOCK, dtype=torch.float8_e4m3fn)
    launch(x, global_amax, packed=packed, scale=scale, global_scale=torch.empty_like(global_amax))
    return packed, scale


def kiln_unpack(launch: Callable[..., object], packed: Tensor, *scales: Tensor) -> Tensor:
    y = empty(*packed.shape[:-1], 2 * packed.shape[-1], dtype=torch.bfloat16)
    launch(packed, *scales, y=y)
    return y


def _kiln_clip(
    launch: Callable[..., object], grad: Tensor, x: Tensor, block_amax: Tensor, global_amax: Tensor
) -> Tensor:
    grad_x = torch.empty_like(grad)
    launch(x, global_amax, block_amax, grad, grad_x)
    return grad_x


def optimizer_fake_quant(size: int = BLOCK) -> Setup:
    def run(x: Tensor, global_amax: Tensor, tile: tuple[int, int]) -> object:
        from modelopt.torch.kernels.quantization.gemm.fp4_kernel_hopper import fp4_fake_quant_block

        return fp4_fake_quant_block(x, global_amax, size, *tile)

    return sweep(run, tile=((16, 64), (32, 128), (16, 256), (8, 512), (4, 1024), (1, 2048)))


def _optimizer_unquantised(x: Tensor, block_amax: Tensor, _: Tensor) -> Settings:
    from modelopt.torch.kernels.quantization.gemm.fp4_kernel import static_blockwise_fp4_fake_quant

    return {"": lambda: static_blockwise_fp4_fake_quant(x, block_amax, quantize_block_scales=False)}


def _optimizer_static(x: Tensor, block_amax: Tensor, global_amax: Tensor) -> Settings:
    """It is handed scales already rounded to e4m3, which spares it a pass and a C++ extension."""
    return _optimizer_unquantised(x, 6 * nvfp4.steps(block_amax, global_amax), global_amax)


def _optimizer_clip(grad: Tensor, x: Tensor, block_amax: Tensor, _: Tensor) -> object:
    from modelopt.torch.quantization.tensor_quant import _fake_tensor_quant_backward

    bounds = block_amax.view(-1, 1)
    return _fake_tensor_quant_backward(x.view(-1, BLOCK), bounds, grad.view(-1, BLOCK)).view_as(x)


def rows(kiln: Kiln) -> list[DeviceRow]:
    row = functools.partial(quantiser_rows, kiln)
    by_definition = functools.partial(RowWise, peer_outliers=PEER_OUTLIERS, shared=1)
    return [
        *row(
            "nvfp4.fake_quant",
            weights,
            like_first_input,
            by_definition(nvfp4.fake_quant),
            {MODEL_OPTIMIZER: optimizer_fake_quant(), **pytorch_peers(nvfp4.fake_quant)},
            bytes_per_element=4,
        ),
        *row(
            "nvfp4.fake_quant/block-32",
            weights,
            like_first_input,
            by_definition(functools.partial(nvfp4.fake_quant, size=32)),
            {MODEL_OPTIMIZER: optimizer_fake_quant(32)},
            bytes_per_element=4,
            block=32,
            BLOCK_SIZE=32,
        ),
        *row(
            "nvfp4.fake_quant_static",
            _calibrated_weights,
            like_first_input,
            by_definition(nvfp4.fake_quant_static),
            {MODEL_OPTIMIZER: _optimizer_static, **pytorch_peers(nvfp4.fake_quant_static)},
            bytes_per_element=4 + 4 / BLOCK,
        ),
        *row(
            "nvfp4.fake_quant_static/f32-scales",
            _calibrated_weights,
            like_first_input,
            by_definition(_unquantised),
            {MODEL_OPTIMIZER: _optimizer_unquantised},
            bytes_per_element=4 + 4 / BLOCK,
            QUANTIZE_BLOCK_SCALES=False,
        ),
        *row(
            "nvfp4.fake_quant_backward",
            _gradients,
            _kiln_clip,
            by_definition(_clipped),
            {MODEL_OPTIMIZER: eager(_optimizer_clip), **pytorch_peers(_clipped)},
            bytes_per_element=6 + 4 / BLOCK,
        ),
        *row(
            "nvfp4.amax",
            lambda *shape: [weight(*shape), empty().zero_()],
            kiln_amax,
            exactly(lambda x, _: x.abs().max().float()),
            pytorch_peers(lambda x, _: nvfp4.amax(x)),
            bytes_per_element=2,
        ),
        *row(
            "nvfp4.pack",
            weights,
            kiln_pack,
            by_definition(nvfp4.pack),
            pytorch_peers(nvfp4.pack),
            bytes_per_element=2 + PACKED_BYTES,
        ),
        *row(
            "nvfp4.unpack",
            _packed_weights,
            kiln_unpack,
            by_definition(nvfp4.unpack),
            pytorch_peers(nvfp4.unpack),
            bytes_per_element=2 + PACKED_BYTES,
        ),
    ]
