"""Kernels written plainly in Triton. Each launcher's keyword arguments are swept."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice

from .tensors import empty


@triton.jit
def _add(x: tl.tensor, y: tl.tensor, z: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(z + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def add(x: Tensor, y: Tensor, z: Tensor) -> None:
    n = x.numel()
    _add[((n + 1023) // 1024,)](x, y, z, n, 1024)


@triton.jit
def _logprob(
    logits: tl.tensor,
    target: tl.tensor,
    logprob: tl.tensor,
    entropy: tl.tensor,
    n: int,
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    logits += row * n
    top, total, moment = -1e30, 0.0, 0.0
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        z = tl.load(logits + cols, cols < n, other=-1e30).to(tl.float32) * 1.4426950408889634
        new_top = tl.maximum(top, tl.max(z))
        weight, rescale = tl.exp2(z - new_top), tl.exp2(top - new_top)
        total = total * rescale + tl.sum(weight)
        moment = moment * rescale + tl.sum(weight * z)
        top = new_top
    log_z = (top + tl.log2(total)) * 0.6931471805599453
    tl.store(logprob + row, tl.load(logits + tl.load(target + row)).to(tl.float32) - log_z)
    tl.store(entropy + row, log_z - moment / total * 0.6931471805599453)


def logprob(logits: Tensor, target: Tensor, block: int, warps: int) -> tuple[Tensor, Tensor]:
    rows, n = logits.shape
    outputs = empty(rows), empty(rows)
    _logprob[(rows,)](logits, target, *outputs, n, block, num_warps=warps)
    return outputs


@triton.jit
def _q8_0_pack(x: tl.tensor, packed: tl.tensor, n: int, BLOCKS: tl.constexpr) -> None:
    block = tl.program_id(0) * BLOCKS + tl.arange(0, BLOCKS)[:, None]
    within = tl.arange(0, 32)[None, :]
    values = tl.load(x + block * 32 + within, block < n).to(tl.float32)
    d = tl.div_rn(tl.max(tl.abs(values), 1, keep_dims=True), 127.0)
    codes = libdevice.round(values * tl.where(d == 0, 0.0, tl.div_rn(1.0, d))).to(tl.int8)
    tl.store((packed + block * 34).to(tl.pointer_type(tl.float16)), d.to(tl.float16), block < n)
    tl.store(packed + block * 34 + 2 + within, codes.to(tl.uint8, bitcast=True), block < n)


def q8_0_pack(x: Tensor, blocks: int, warps: int) -> Tensor:
    packed, n = empty(len(x), x.shape[1] // 32, 34, dtype=torch.uint8), x.numel() // 32
    _q8_0_pack[(triton.cdiv(n, blocks),)](x, packed, n, blocks, num_warps=warps)
    return packed


@triton.jit
def _rmsnorm(
    x: tl.tensor,
    weight: tl.tensor,
    y: tl.tensor,
    n: int,
    eps: float,
    BLOCK: tl.constexpr,
    WHOLE: tl.constexpr,
) -> None:
    start = tl.program_id(0).to(tl.int64) * n
    cols = tl.arange(0, BLOCK)
    if WHOLE:
        values = tl.load(x + start + cols, cols < n, other=0.0).to(tl.float32)
        values *= tl.rsqrt(tl.sum(values * values) / n + eps)
        tl.store(y + start + cols, values * tl.load(weight + cols, cols < n), cols < n)
    else:
        squares = tl.zeros([BLOCK], tl.float32)
        for done in range(0, n, BLOCK):
            values = tl.load(x + start + done + cols, done + cols < n, other=0.0).to(tl.float32)
            squares += values * values
        scale = tl.rsqrt(tl.sum(squares) / n + eps)
        for done in range(0, n, BLOCK):
            i = done + cols
            values = tl.load(x + start + i, i < n).to(tl.float32)
            tl.store(y + start + i, values * scale * tl.load(weight + i, i < n), i < n)


def rmsnorm(x: Tensor, weight: Tensor, eps: float, block: int, warps: int) -> Tensor:
    y, (rows, n) = torch.empty_like(x), x.shape
    _rmsnorm[(rows,)](x, weight, y, n, eps, block, block >= n, num_warps=warps)
    return y


@triton.jit
def _swiglu(gate: tl.tensor, up: tl.tensor, y: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    i = tl.program_id(1).to(tl.int64) * n + cols
    g = tl.load(gate + i, cols < n).to(tl.float32)
    tl.store(y + i, g * tl.sigmoid(g) * tl.load(up + i, cols < n), cols < n)


def swiglu(gate: Tensor, up: Tensor, block: int, warps: int) -> Tensor:
    y, (rows, n) = torch.empty_like(gate), gate.shape
    _swiglu[(triton.cdiv(n, block), rows)](gate, up, y, n, block, num_warps=warps)
    return y


@triton.jit
def _transpose(
    x: tl.tensor, y: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLS: tl.constexpr
) -> None:
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.program_id(0) * COLS + tl.arange(0, COLS)[None, :]
    inside = (rows < m) & (cols < n)
    tl.store(y + cols * m + rows, tl.load(x + rows * n + cols, inside), inside)


def transpose(x: Tensor, rows: int, cols: int, warps: int) -> Tensor:
    m, n = x.shape
    y = x.new_empty(n, m)
    _transpose[(triton.cdiv(n, cols), triton.cdiv(m, rows))](
        x, y, m, n, rows, cols, num_warps=warps
    )
    return y
