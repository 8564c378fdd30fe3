"""Kernels as a user would first write them: those of examples/kernels, and the same in Triton."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..contenders import LIGER, TRITON, Kiln, eager, like_first_input, pytorch_peers, triton_sweep
from ..rows import DeviceRow
from ..tensors import BF16_ROUNDING, RowWise, exactly, randn

_EPS = 1e-6


def _rmsnorm(x: Tensor, weight: Tensor) -> Tensor:
    return torch.rms_norm(x, weight.shape, weight, _EPS)


def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return torch.nn.functional.silu(gate) * up


def _transpose(x: Tensor) -> Tensor:
    return x.t().contiguous()


def _kiln_rmsnorm(launch: Callable[..., object], x: Tensor, weight: Tensor) -> Tensor:
    return like_first_input(functools.partial(launch, eps=_EPS), x, weight)


def _kiln_transpose(launch: Callable[..., object], x: Tensor) -> Tensor:
    y = x.new_empty(x.shape[::-1])
    launch(x, y)
    return y


def _liger_rmsnorm(x: Tensor, weight: Tensor) -> object:
    from liger_kernel.ops import LigerRMSNormFunction

    return LigerRMSNormFunction.apply(x, weight, _EPS)


def _liger_swiglu(gate: Tensor, up: Tensor) -> object:
    from liger_kernel.ops import LigerSiLUMulFunction

    return LigerSiLUMulFunction.apply(gate, up)


def _rows_of(kiln: Kiln, suffix: str, shape: tuple[int, int]) -> list[DeviceRow]:
    row = functools.partial(DeviceRow, shape=shape, group="plain")
    return [
        row(
            f"rmsnorm{suffix}",
            inputs=lambda *shape: [randn(*shape), randn(shape[1])],
            check=RowWise(_rmsnorm, relative=BF16_ROUNDING, shared=1),
            contenders={
                **kiln.example("rmsnorm", "forward", _kiln_rmsnorm),
                TRITON: triton_sweep(
                    "rmsnorm", eps=(_EPS,), block=(1024, 2048, 4096, 8192), warps=(2, 4, 8, 16, 32)
                ),
                LIGER: eager(_liger_rmsnorm),
                **pytorch_peers(_rmsnorm),
            },
            bytes_per_element=4,
        ),
        row(
            f"swiglu{suffix}",
            inputs=lambda *shape: [randn(*shape), randn(*shape)],
            check=RowWise(_swiglu, relative=BF16_ROUNDING),
            contenders={
                **kiln.example("swiglu", "swiglu", like_first_input),
                TRITON: triton_sweep(
                    "swiglu", block=(256, 512, 1024, 2048, 4096), warps=(1, 2, 4, 8)
                ),
                LIGER: eager(_liger_swiglu),
                **pytorch_peers(_swiglu),
            },
            bytes_per_element=6,
        ),
        row(
            f"transpose{suffix}",
            inputs=lambda *shape: [randn(*shape)],
            check=exactly(Tensor.t),
            contenders={
                **kiln.example("transpose", "transpose", _kiln_transpose),
                TRITON: triton_sweep(
                    "transpose", rows=(64, 128, 256), cols=(32, 64, 128), warps=(4, 8, 16)
                ),
                **pytorch_peers(_transpose),
            },
            bytes_per_element=4,
        ),
    ]


def rows(kiln: Kiln) -> list[DeviceRow]:
    aligned = _rows_of(kiln, "", (16384, 8192))
    odd = _rows_of(kiln, "/odd", (16383, 8191))
    return [row for pair in zip(aligned, odd, strict=True) for row in pair]
