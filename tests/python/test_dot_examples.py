"""The example kernels that use `dot`, against float64, on ragged shapes of more than one tile.

Each element has a bound of its own, which is the sum of the roundings that the kernel may make.
"""

import functools
import math
from pathlib import Path

import kiln
import pytest
import torch

EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"
BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32
F32_ULP = 2**-23


@functools.cache
def example(file, name):
    return kiln.Module.from_file(str(EXAMPLES / f"{file}.kiln")).kernel(name)


def randn(*shape, dtype, device, std=1.0):
    return (torch.randn(shape) * std).to(device, dtype)


def run(file, name, inputs, shape, **arguments):
    """The output is a window among NaNs, so an element that is missed shows, as does a stray."""
    frame = inputs[0].new_full([*shape[:-2], shape[-2] + 1, shape[-1] // 8 * 8 + 8], math.nan)
    window = frame[..., : shape[-2], : shape[-1]]
    example(file, name).launch(*inputs, window, **arguments)
    result = window.clone()
    window.fill_(math.nan)
    assert frame.isnan().all()
    return result


def rounding(x, dtype):
    """Half a unit in the last place at most, of a subnormal too."""
    info = torch.finfo(dtype)
    return info.eps / 2 * x.abs().clamp(min=info.smallest_normal)


def assert_within(actual, expected, error):
    """`error` bounds the result before it is rounded to its type."""
    bound = error + rounding(expected.abs() + error, actual.dtype)
    assert ((actual.double() - expected).abs() / bound).max() <= 1


def product(a, b):
    """With its error: tensor cores truncate, so each term may cost a whole unit of f32."""
    a, b = a.double(), b.double()
    return a @ b, a.shape[-1] * F32_ULP * (a.abs() @ b.abs())


def attention(q, k, v, is_visible, scale):
    """Of [heads, tokens, width], with its error. A query that sees no key gives 0."""
    k, v = (x.double().repeat_interleave(len(q) // len(x), 0) for x in (k, v))
    scores, score_error = product(q, k.mT)
    weights = (scores * scale).masked_fill(~is_visible, -math.inf).softmax(-1)
    # An error in a score is a relative one in its weight, and in the weights' sum. The units of f32
    # are for that sum, the second product and `exp2`.
    drift = weights * scale * score_error
    drift += weights * (drift.sum(-1, keepdim=True) + (2 * k.shape[1] + 32) * F32_ULP)
    return weights @ v, (drift + rounding(weights, q.dtype)) @ v.abs()


@pytest.mark.parametrize(
    ("dtype", "order", "shape", "tile"),
    [
        (BF16, "nt", (131, 200, 261), {}),
        (F16, "tn", (136, 75, 264), {}),
        (BF16, "tt", (3, 301, 37), {"BM": 16, "BN": 32, "BK": 128}),  # No row is aligned.
        (F32, "nn", (35, 41, 37), {"BM": 32, "BN": 32}),
    ],
)
def test_matmul(device, dtype, order, shape, tile):
    m, k, n = shape
    draw = functools.partial(randn, dtype=dtype, device=device)
    a = draw(m, k) if order[0] == "n" else draw(k, m).T
    b = draw(k, n) if order[1] == "n" else draw(n, k).T
    assert_within(run("matmul", "matmul", (a, b), (m, n), **tile), *product(a, b))


def test_linear_silu(device):
    draw = functools.partial(randn, dtype=F16, device=device)
    x, weight, bias = draw(131, 136), draw(261, 136, std=0.2), draw(261)
    z, error = product(x, weight.T)
    z += bias
    y = run("matmul", "linear_silu", (x, weight, bias), z.shape)
    # The slope of silu is at most 1.1, and its own arithmetic takes a few units of f32.
    assert_within(y, z * z.sigmoid(), 1.1 * error + 8 * F32_ULP * z.abs())


def test_linear_q8_0(device):
    outputs, blocks = 70, 5
    x = randn(131, 32 * blocks, dtype=BF16, device=device)
    scales = randn(outputs, blocks, 1, dtype=F16, device=device, std=0.01)
    codes = torch.randint(-128, 128, (outputs, blocks, 32), dtype=torch.int8).to(device)
    packed = torch.cat([scales.view(torch.uint8), codes.view(torch.uint8)], 2)
    weight = (codes.float() * scales.float()).flatten(1).to(BF16)
    y = run("matmul", "linear_q8_0", (x, packed), (len(x), outputs))
    assert_within(y, *product(x, weight.T))


@pytest.mark.parametrize(
    ("dtype", "heads", "shared", "tokens", "width"), [(BF16, 4, 2, 150, 40), (F16, 1, 1, 197, 64)]
)
def test_causal(device, dtype, heads, shared, tokens, width):
    # Views of [batch, tokens, heads, width], as a projection leaves them.
    q, k, v = (
        randn(2, tokens, count, width, dtype=dtype, device=device).transpose(1, 2)
        for count in (heads, shared, shared)
    )
    is_visible = torch.ones(tokens, tokens, dtype=torch.bool, device=device).tril()
    o = run("attention", "causal", (q, k, v), q.shape, scale=0.3)
    for actual, *sequence in zip(o, q, k, v, strict=True):
        assert_within(actual, *attention(*sequence, is_visible, 0.3))


@pytest.mark.parametrize(
    ("dtype", "heads", "shared", "page", "width"), [(BF16, 6, 2, 16, 40), (F16, 2, 2, 5, 64)]
)
def test_paged_decode(device, dtype, heads, shared, page, width):
    draw = functools.partial(randn, dtype=dtype, device=device)
    lengths = torch.tensor([141, 0, 1, 64], dtype=torch.int32, device=device)
    pages = len(lengths) * math.ceil(141 / page)
    table = torch.randperm(pages, dtype=torch.int32).view(len(lengths), -1).to(device)
    q = draw(len(lengths), heads, width)
    # A slot that holds no token must not reach the result, even with a weight of 0.
    caches = q.new_full((2, pages, page, shared, width), math.nan)
    histories = [draw(2, length, shared, width) for length in lengths.tolist()]
    for own_pages, history in zip(table, histories, strict=True):
        tokens = torch.arange(history.shape[1], device=device)
        caches[:, own_pages[tokens // page], tokens % page] = history
    o = run("attention", "paged_decode", (q, *caches, table, lengths), q.shape, scale=0.3)
    everything = torch.tensor(True, device=device)
    for actual, query, history in zip(o, q, histories, strict=True):
        k, v = history.transpose(1, 2)
        assert_within(actual[:, None], *attention(query[:, None], k, v, everything, 0.3))
