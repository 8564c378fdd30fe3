"""Kernel source keeps its meaning."""

import math

import kiln
import numpy as np
import pytest
import reference
from reference import KERNELS, near, normal, same


def kernel(name, file="language"):
    return kiln.Module.from_file(KERNELS / f"{file}.kiln").kernel(name)


def end_to_end(*arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def test_constants():
    expected = [31, 15, 5, 1000, 1000, 0.5, 4, -4, 2, 3.5, 0, 7, 7, 64, 4, 1, 1, 1, 1, 4]
    same(kernel("constants")(), expected)


@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
def test_integers(dtype):
    limits = np.iinfo(dtype)
    x = np.random.RandomState(1).randint(limits.min, limits.max, (2, 32)).astype(dtype)
    x[1, :4] = 0, 1, 7, 100
    a, b = x.astype(np.int64)
    patterns = [int(v) % 2**limits.bits for v in a]
    with np.errstate(divide="ignore"):
        expected = [a + b, a - b, a * b, a // b, a % b, a & b, a | b, a ^ b, ~a]
    expected += [a << (b & 7), a >> (b & 7), np.minimum(a, b), np.maximum(a, b)]
    expected += [a * b >> limits.bits, [v.bit_count() for v in patterns]]
    expected += [[limits.bits - v.bit_length() for v in patterns], abs(a)]
    same(kernel("integers")(x), np.array(expected).astype(dtype))


def test_comparisons():
    a, b = x = np.round(normal(2, 32))
    a[:3] = np.nan, np.inf, -np.inf
    expected = [a == b, a != b, a < b, a <= b, a > b, a >= b, np.isnan(a), np.isfinite(a)]
    same(kernel("comparisons")(x), [*expected, (a < 0) & ~(b < 0), (a < 0) ^ (b < 0)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats(dtype):
    # Quarters, whose products are exact.
    a, b = x = (np.round(normal(2, 32) * 4) / 4).astype(dtype)
    a[:4], b[b == 0] = (0.5, 1.5, 2.5, -2.5), 3
    expected = [
        a + b,
        a - b,
        a * b,
        a / b,
        -a,
        a,
        np.floor(a),
        np.ceil(a),
        np.trunc(a),
        np.round(a),
    ]
    expected += [np.trunc(a + np.copysign(0.5, a)), np.copysign(a, b), np.sqrt(abs(a)), a * b + 1]
    same(kernel("floats")(x), [*expected, np.clip(a, -1, b * b), np.where(a < b, a, 0)])


def test_functions():
    x = np.linspace(0.1, 5, 32, dtype=np.float32)
    v = x.astype(np.float64)
    expected = [v**-0.5, np.exp(v), 2**v, np.log(v), np.log2(v), np.log1p(v), np.tanh(v)]
    expected += [1 / (1 + np.exp(-v)), [math.erf(item) for item in v], np.sin(v), np.cos(v)]
    y, rough = kernel("functions")(x)
    near(y, expected, 1e-6)
    near(rough, [2**v, np.log2(v), np.tanh(v), 1 / v], 2e-3)


def test_casts():
    x = normal(32)
    x[:6] = 0, 300.5, -300.5, 40000, 2.5, 0.25
    whole = np.trunc(x)
    integers = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint64)
    expected = [x != 0, *(whole.clip(float(i.min), float(i.max)) for i in map(np.iinfo, integers))]
    expected += [whole % 256, x.astype(np.float16), reference.round_to(x, 7, -126, np.inf)]
    expected += [reference.e4m3(x), reference.round_to(x, 2, -14, 57344), reference.e2m1(x)]
    result = kernel("casts")(x)
    same(result.y, expected)
    same(result.nibbles, reference.nibbles(reference.e2m1(x)))
    same(result.bytes, x.view(np.uint8))


def test_tiles():
    t = np.arange(1, 33, dtype=np.int32).reshape(4, 8)
    expected = end_to_end(
        *([3] * 4, [0] * 2, t.T, t[:, 0], t[2:4, 4:], t[-1]),
        *(t.reshape(2, 2, 8).transpose(2, 0, 1), t[[1, 1]], t, t + 1, t[:2]),
        np.pad(t[:, :0:-1], ((0, 0), (1, 0))),
    )
    same(kernel("tiles")(t, N=len(expected)), expected)


def test_reductions():
    t = np.random.RandomState(2).randint(-9, 10, (4, 8)).astype(np.int32)
    states = [t[0] + 1]
    for row in t[1:]:
        states.append(states[-1] * row + row + 1)
    expected = end_to_end(
        *(t.sum(), t.sum(0), t.max(1), t.min(), t.argmax(1), t.argmin(), (t > 7).any(0)),
        *((t > -8).all(1), t.cumsum(1), t[0].cumsum(), t.max(1), t.argmax(1)),
        *(np.bitwise_or.reduce(t & 5), states),
    )
    same(kernel("reductions")(t, N=len(expected)), expected)


def test_statements():
    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    down = 0
    for i in range(27, 0, -4):
        down = down * 3 + i
    updated = ((((27 + 2 - 1) * 3 // 2 % 1000) << 3 >> 1 | 3) & 254) ^ 2
    expected = [sum(range(1, 21, 2)), down, 34, updated, collatz(27), -1, collatz(collatz(27)), 1]
    same(kernel("statements")(n=27), expected)


def test_memory():
    x, index = np.arange(10, 20, dtype=np.float32), np.array([3, -1, 9, 10, 0, 3, -7, 5], np.int32)
    bins, low, marks = np.zeros(4, np.int32), np.array(0, np.int64), np.zeros(8, np.uint8)
    high, total = np.array(1, np.float32), np.array(1, np.float32)
    gathered = kernel("memory")(x, index, None, bins, low, high, total, marks)
    same(gathered[0], [13, -1, 19, -1, 10, 13, -1, 15])
    same(gathered[1], [10, 0, 12, 0, 14, 0, 16, 0])
    same(gathered[2], [16, 17, 18, 19, 0, 0, 0, 0])
    same(bins, [2, 4, 2, 4])
    same([low, high, total], [-7, 11, 1.5])
    same(marks, [1, 1, 1, 1, 1, 10, 10, 10])


def test_header():
    header, x = kernel("header"), normal(3, 8)
    same(header(x), np.arange(12, dtype=np.int32).reshape(3, 2, 2))
    y = header(x, cap=5, T="i64", GROUP=8, DEPTH=3, GAIN=2.0)
    same(y, 2 * np.arange(9).clip(0, 5).reshape(3, 1, 3))
    assert y.dtype == np.int64
    with pytest.raises(kiln.ArgumentError, match="the width must hold whole blocks"):
        header(normal(3, 7))


def test_print(capfd):
    kernel("prints")(n=4710)
    first, second = capfd.readouterr().out.splitlines()
    assert first.endswith("marker 4710 4710") and second.endswith("marker 4710 4711")


def test_names_that_are_not_reserved():
    same(kernel("functions", "names")(n=7), [71, 75, 13, 14, 28, 121 + 21 + 100])
    same(kernel("parameters", "names")(record=np.ones(3, np.float32), topk=2), [3, 3, 3])
    same(kernel("transpose", "names")(normal(4, 8)), normal(4, 8).T)
    same(kernel("record", "record")(), [3, 3, 3])


def test_imports_from_the_library():
    same(kernel("constants", "imports")(), [3, 5, 9])

    # A test vector that Philox's authors publish.
    counter = np.array([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], np.uint32)
    key = np.array([0xA4093822, 0x299F31D0], np.uint32)
    expected = [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]
    same(kernel("philox", "imports")(counter, key), expected)

    words, uniform = kernel("words", "imports")(N=40, seed=2 << 32 | 1, offset=4 << 32 | 3)
    expected = np.array([reference.philox((3, 4, i, 0), (1, 2)) for i in range(40)])
    same(words, expected)
    same(uniform, (expected[:, 0] >> 8) / 2**24)
