"""Kernels written plainly in Triton. Each launcher's keyword arguments are swept."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice

from .tensors import empty, empty_product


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


@triton.jit
def _matmul(
    a: tl.tensor,
    b: tl.tensor,
    bias: tl.tensor,
    c: tl.tensor,
    m: int,
    n: int,
    k: int,
    # As `int`, a stride of 1 would not be specialised, and no load would be wide or pipelined.
    a_row: tl.tensor,
    a_col: tl.tensor,
    b_row: tl.tensor,
    b_col: tl.tensor,
    c_row: tl.tensor,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    # Bands of 16 row tiles, so that programs which run together share their operands in L2.
    down, across = tl.cdiv(m, ROWS), tl.cdiv(n, COLS)
    i, j = tl.swizzle2d(tl.program_id(0) // across, tl.program_id(0) % across, down, across, 16)
    rows = (i * ROWS + tl.arange(0, ROWS)[:, None]).to(tl.int64)
    cols = (j * COLS + tl.arange(0, COLS)[None, :]).to(tl.int64)
    a += rows * a_row + tl.arange(0, DEPTH)[None, :] * a_col
    b += tl.arange(0, DEPTH)[:, None] * b_row + cols * b_col
    total = tl.zeros([ROWS, COLS], tl.float32)
    for _ in range(k // DEPTH):
        total = tl.dot(tl.load(a, rows < m, other=0.0), tl.load(b, cols < n, other=0.0), total)
        a += DEPTH * a_col
        b += DEPTH * b_row
    if bias is not None:
        total += tl.load(bias + cols, cols < n, other=0.0).to(tl.float32)
        total *= tl.sigmoid(total)
    tl.store(c + rows * c_row + cols, total, (rows < m) & (cols < n))


def matmul(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    *,
    rows: int,
    cols: int,
    depth: int,
    stages: int,
) -> Tensor:
    """a @ b, or with a bias silu(a @ b + bias)."""
    c, (m, k), n = empty_product(a, b), a.shape, b.shape[1]
    if k % depth:
        raise ValueError(f"K is {k}, which is not a multiple of {depth}")
    strides = *a.stride(), *b.stride(), c.stride(0)
    warps = 8 if rows * cols > 128 * 128 else 4
    _matmul[(triton.cdiv(m, rows) * triton.cdiv(n, cols),)](
        a, b, bias, c, m, n, k, *strides, rows, cols, depth, num_warps=warps, num_stages=stages
    )
    return c


def linear_silu(x: Tensor, weight: Tensor, bias: Tensor, **options: int) -> Tensor:
    return matmul(x, weight.T, bias, **options)


@triton.jit
def _causal(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    n: int,
    gain: float,
    WIDTH: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    # The last queries have the most keys, so they start first.
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * QUERIES
    head = tl.program_id(1).to(tl.int64) * n * WIDTH
    rows, d = first + tl.arange(0, QUERIES)[:, None], tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + head + rows * WIDTH + d)
    top = tl.full([QUERIES], float("-inf"), tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    mixed = tl.zeros([QUERIES, WIDTH], tl.float32)
    # Unrolled into two loops, so that only the tiles on the diagonal pay for a mask.
    for on_diagonal in tl.static_range(2):
        for start in range(on_diagonal * first, first + on_diagonal * QUERIES, KEYS):
            keys = start + tl.arange(0, KEYS)
            tile = head + keys[:, None] * WIDTH + d
            scores = tl.dot(queries, tl.trans(tl.load(k + tile)))
            if on_diagonal:
                scores = tl.where(keys[None, :] <= rows, scores, float("-inf"))
            new_top = tl.maximum(top, tl.max(scores, 1) * gain)
            weights, shrink = tl.exp2(scores * gain - new_top[:, None]), tl.exp2(top - new_top)
            total = total * shrink + tl.sum(weights, 1)
            mixed = tl.dot(weights.to(queries.dtype), tl.load(v + tile), mixed * shrink[:, None])
            top = new_top
    tl.store(o + head + rows * WIDTH + d, mixed / total[:, None])


def causal(q: Tensor, k: Tensor, v: Tensor, queries: int, keys: int, stages: int) -> Tensor:
    """Flash attention's forward pass, on dense tensors of one shape."""
    o, (batch, heads, n, width) = torch.empty_like(q), q.shape
    if n % queries or queries % keys:
        raise ValueError(f"{n} positions are not whole tiles of {queries} queries and {keys} keys")
    gain = math.log2(math.e) / math.sqrt(width)
    _causal[(n // queries, batch * heads)](
        q, k, v, o, n, gain, width, queries, keys, num_warps=queries // 16, num_stages=stages
    )
    return o
