"""The products of examples/kernels/matmul.kiln, beside cuBLAS. A shape is M x K x N."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..contenders import CUBLAS, TRITON, Kiln, Settings, eager, triton_sweep
from ..races import RacedRow
from ..rows import DeviceRow
from ..tensors import BF16_ROUNDING, RowWise, empty_product, randn
from . import q8_0

_Shape = tuple[int, int, int]

# Each operand is "n" if it is stored by rows, or "t" if it is a transposed view.
_LARGE: dict[str, tuple[str, _Shape]] = {
    "nn": ("nn", (8192, 8192, 8192)),
    "tn": ("tn", (8192, 8192, 8192)),
    "tt": ("tt", (8192, 8192, 8192)),
    "nt": ("nt", (8192, 8192, 8192)),
    "nt-ragged": ("nt", (8179, 8192, 8187)),  # As many tiles as the row above.
    "head": ("nt", (4096, 4096, 151808)),
    "head-shallow": ("nt", (16384, 1024, 151808)),
}
# Decoding: a few tokens through a model's head, and through an MLP's down projection.
_FEW_ROWS: dict[str, tuple[_Shape, dict[str, int]]] = {
    "head-1": ((1, 4096, 151936), {"BM": 16, "BN": 128, "BK": 256}),
    "head-16": ((16, 4096, 151936), {"BM": 16, "BN": 128, "BK": 256}),
    "head-64": ((64, 4096, 151936), {"BM": 64, "BN": 128, "BK": 128}),
    "down-1": ((1, 14336, 4096), {"BM": 16, "BN": 32, "BK": 256}),
    "down-16": ((16, 14336, 4096), {"BM": 16, "BN": 32, "BK": 256}),
    "down-64": ((64, 14336, 4096), {"BM": 64, "BN": 32, "BK": 256}),
}
_UP_PROJECTION = (4096, 4096, 14336)

_WEIGHT_STD = 0.02
# The absolute part is for sums that cancel. It is a fifth of a typical term, so a lost one shows.
_check = functools.partial(RowWise, absolute=_WEIGHT_STD / 5, relative=BF16_ROUNDING)
_triton_large = functools.partial(
    triton_sweep, rows=(128,), cols=(128, 256), depth=(64,), stages=(3, 4)
)


def _operands(order: str, m: int, k: int, n: int) -> list[Tensor]:
    a = randn(m, k) if order[0] == "n" else randn(k, m).T
    b = randn(k, n, std=_WEIGHT_STD) if order[1] == "n" else randn(n, k, std=_WEIGHT_STD).T
    return [a, b]


def _kiln_matmul(launch: Callable[..., object], a: Tensor, b: Tensor) -> Tensor:
    c = empty_product(a, b)
    launch(a, b, c)
    return c


def _cublas(a: Tensor, b: Tensor) -> Tensor:
    return torch.mm(a, b, out=empty_product(a, b))


def _kiln_linear(launch: Callable[..., object], x: Tensor, weight: Tensor, *bias: Tensor) -> Tensor:
    y = x.new_empty(len(x), len(weight))
    launch(x, weight, *bias, y)
    return y


def _linear_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.silu(torch.addmm(bias, x, weight.T), inplace=True)


def _linear_q8_0(x: Tensor, packed: Tensor) -> Tensor:
    return x @ q8_0.unpack(packed).to(x.dtype).T


def _cublas_unpacked(x: Tensor, packed: Tensor) -> Settings:
    """It cannot read Q8_0, so it gets the weight in bf16, and the unpacking is not timed."""
    return eager(_cublas)(x, q8_0.unpack(packed).T)


def _large(kiln: Kiln, name: str, order: str, shape: _Shape) -> DeviceRow:
    return RacedRow(
        f"matmul/{name}",
        shape,
        inputs=functools.partial(_operands, order),
        check=_check(torch.mm, shared=1),
        contenders={
            **kiln.example("matmul", "matmul", _kiln_matmul),
            CUBLAS: eager(_cublas),
            TRITON: _triton_large("matmul"),
        },
        group="dot",
        baseline=CUBLAS,
    )


def _few_rows(kiln: Kiln, name: str, shape: _Shape, tile: dict[str, int]) -> DeviceRow:
    m, k, n = shape
    return DeviceRow(
        f"matmul/{name}",
        shape,
        inputs=functools.partial(_operands, "nt"),
        check=_check(torch.mm, shared=1),
        contenders={
            **kiln.example("matmul", "matmul", _kiln_matmul, **tile),
            CUBLAS: eager(_cublas),
            TRITON: triton_sweep(
                "matmul", rows=(max(m, 16),), cols=(32, 64, 128), depth=(128, 256), stages=(4,)
            ),
        },
        bytes_per_element=2 * (m * k + k * n + m * n) / (m * k * n),
        group="dot",
    )


def rows(kiln: Kiln) -> list[DeviceRow]:
    fused = functools.partial(RacedRow, shape=_UP_PROJECTION, group="dot", baseline=CUBLAS)
    return [
        *(_large(kiln, name, *row) for name, row in _LARGE.items()),
        *(_few_rows(kiln, name, *row) for name, row in _FEW_ROWS.items()),
        fused(
            "linear_silu",
            inputs=lambda m, k, n: [randn(m, k), randn(n, k, std=_WEIGHT_STD), randn(n)],
            check=_check(_linear_silu, shared=2),
            contenders={
                **kiln.example("matmul", "linear_silu", _kiln_linear),
                CUBLAS: eager(_linear_silu),
                TRITON: _triton_large("linear_silu"),
            },
        ),
        fused(
            "linear_q8_0",
            inputs=lambda m, k, n: [randn(m, k), q8_0.pack(randn(n, k, std=_WEIGHT_STD))],
            check=_check(_linear_q8_0, shared=1),
            contenders={
                **kiln.example("matmul", "linear_q8_0", _kiln_linear),
                CUBLAS: _cublas_unpacked,
            },
        ),
    ]
