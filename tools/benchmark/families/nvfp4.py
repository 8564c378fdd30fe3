"""NVFP4 quantisation and calibration of a weight matrix."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from .. import sweeps
from ..contenders import (
    MODEL_OPTIMIZER,
    Kiln,
    KilnCall,
    Settings,
    Setup,
    eager,
    like_first_input,
    pytorch_peers,
    sweep,
)
from ..rows import DeviceRow
from ..tensors import Check, RowWise, WrongResult, empty, exactly, randn
from . import nvfp4_format as nvfp4
from .nvfp4_format import BLOCK

_PACKED_BYTES = 1 / 2 + 1 / BLOCK
_SWEEP_CHECK_STRIDE = 97  # An exhaustive search of every row would take seconds.


def _weights(*shape: int) -> list[Tensor]:
    x = randn(*shape, std=0.02)
    return [x, nvfp4.amax(x)]


def _calibrated_weights(*shape: int) -> list[Tensor]:
    x, global_amax = _weights(*shape)
    return [x, 0.9 * nvfp4.block_amax(x), global_amax]


def _packed_weights(*shape: int) -> list[Tensor]:
    x, global_amax = _weights(*shape)
    return [*nvfp4.pack(x, global_amax), nvfp4.global_scale(global_amax)]


def _kiln_amax(launch: Callable[..., object], x: Tensor, running: Tensor) -> Tensor:
    launch(x, running)
    return running


def _kiln_pack(launch: Callable[..., object], x: Tensor, global_amax: Tensor) -> object:
    packed = empty(len(x), x.shape[1] // 2, dtype=torch.uint8)
    scale = empty(len(x), x.shape[1] // BLOCK, dtype=torch.float8_e4m3fn)
    launch(x, global_amax, packed=packed, scale=scale, global_scale=empty())
    return packed, scale


def _kiln_unpack(launch: Callable[..., object], packed: Tensor, *scales: Tensor) -> Tensor:
    y = empty(len(packed), 2 * packed.shape[1], dtype=torch.bfloat16)
    launch(packed, *scales, y=y)
    return y


def _kiln_sweep(launch: Callable[..., object], x: Tensor, global_amax: Tensor) -> Tensor:
    block_amax = empty(len(x), x.shape[1] // BLOCK)
    launch(x, global_amax, block_amax=block_amax)
    return block_amax


def _optimizer_fake_quant(x: Tensor, global_amax: Tensor, tile: tuple[int, int]) -> object:
    from modelopt.torch.kernels.quantization.gemm.fp4_kernel_hopper import fp4_fake_quant_block

    return fp4_fake_quant_block(x, global_amax, tile_rows=tile[0], tile_cols=tile[1])


def _optimizer_static(x: Tensor, block_amax: Tensor, global_amax: Tensor) -> Settings:
    """It is handed scales already rounded to e4m3, which spares it a pass and a C++ extension."""
    from modelopt.torch.kernels.quantization.gemm.fp4_kernel import static_blockwise_fp4_fake_quant

    rounded = 6 * nvfp4.steps(block_amax, global_amax)
    return {"": lambda: static_blockwise_fp4_fake_quant(x, rounded, quantize_block_scales=False)}


def _optimizer_sweep(x: Tensor, global_amax: Tensor) -> object:
    from modelopt.torch.kernels.quantization.gemm.nvfp4_fp8_sweep import nvfp4_fp8_scale_sweep

    return nvfp4_fp8_scale_sweep(x, global_amax).view(len(x), -1)


def _check_sweep(inputs: Sequence[Tensor], outputs: Sequence[Tensor], _: bool) -> None:
    values, global_amax = nvfp4.blocks(inputs[0][::_SWEEP_CHECK_STRIDE]), inputs[1]

    def error(step: Tensor) -> Tensor:
        return (nvfp4.round_e2m1(values / step) * step - values).square().sum(2)

    candidates = torch.arange(1, 127, device=values.device).byte().view(torch.float8_e4m3fn).float()
    least = torch.stack([error(c * nvfp4.global_scale(global_amax)) for c in candidates]).amin(0)
    found = error(nvfp4.steps(outputs[0][::_SWEEP_CHECK_STRIDE], global_amax)[..., None])
    if worse := int((~(found <= least * 1.0001)).sum()):
        raise WrongResult(f"{worse:,} of {least.numel():,} blocks have a better scale")


def rows(kiln: Kiln) -> list[DeviceRow]:
    def row(
        kernel: str,
        inputs: Callable[..., Sequence[Tensor]],
        call: KilnCall,
        check: Check,
        peers: Mapping[str, Setup],
        bytes_per_element: float = 0,
    ) -> DeviceRow:
        name = f"nvfp4.{kernel}"
        contenders = {**kiln.library_kernel(name, call), **peers}
        return DeviceRow(name, sweeps.WEIGHT, inputs, check, contenders, bytes_per_element)

    tiles = ((16, 64), (32, 128), (16, 256), (8, 512), (4, 1024), (1, 2048))
    kernels = [
        row(
            "fake_quant",
            _weights,
            like_first_input,
            RowWise(nvfp4.fake_quant, peer_outliers=0.02, shared=1),
            {
                MODEL_OPTIMIZER: sweep(_optimizer_fake_quant, tile=tiles),
                **pytorch_peers(nvfp4.fake_quant),
            },
            bytes_per_element=4,
        ),
        row(
            "fake_quant_static",
            _calibrated_weights,
            like_first_input,
            RowWise(nvfp4.fake_quant_static, peer_outliers=0.02, shared=1),
            {MODEL_OPTIMIZER: _optimizer_static, **pytorch_peers(nvfp4.fake_quant_static)},
            bytes_per_element=4 + 4 / BLOCK,
        ),
        row(
            "scale_sweep",
            _weights,
            _kiln_sweep,
            _check_sweep,
            {MODEL_OPTIMIZER: eager(_optimizer_sweep)},
        ),
        row(
            "amax",
            lambda *shape: [_weights(*shape)[0], empty().zero_()],
            _kiln_amax,
            exactly(lambda x, _: x.abs().max().float()),
            pytorch_peers(lambda x, _: nvfp4.amax(x)),
            bytes_per_element=2,
        ),
        row(
            "pack",
            _weights,
            _kiln_pack,
            RowWise(nvfp4.pack, peer_outliers=0.02, shared=1),
            pytorch_peers(nvfp4.pack),
            bytes_per_element=2 + _PACKED_BYTES,
        ),
        row(
            "unpack",
            _packed_weights,
            _kiln_unpack,
            RowWise(nvfp4.unpack, peer_outliers=0.02, shared=1),
            pytorch_peers(nvfp4.unpack),
            bytes_per_element=2 + _PACKED_BYTES,
        ),
    ]
    return kernels + [
        point
        for kernel in kernels
        for point in sweeps.over(
            kernel, "widths", sweeps.WEIGHTS, *kernel.contenders.keys() & {MODEL_OPTIMIZER}
        )
    ]
