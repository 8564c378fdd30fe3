"""What the kernels should compute, from the definitions of the formats and in float64."""

import json
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
KERNELS = HERE / "kernels"
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def round_to(values, fraction_bits, least_exponent, largest):
    """The nearest value of a small float type, ties to even, saturating."""
    values = np.asarray(values, np.float64)
    step = 2.0 ** (np.maximum(np.frexp(values)[1] - 1, least_exponent) - fraction_bits)
    return np.clip(np.round(values / step) * step, -largest, largest)


def e4m3(values):
    return round_to(values, 3, -6, 448)


def e2m1(values):
    return round_to(values, 1, 0, 6)


def nibbles(codes):
    """f4e2m1 values in pairs, the first in the low half of its byte."""
    bits = (np.searchsorted(E2M1, abs(codes)) + 8 * np.signbit(codes)).astype(np.uint8)
    return bits[..., 0::2] | bits[..., 1::2] << 4


def nvfp4(x, global_amax, block_amax=None):
    """The codes, the block scales, the global scale and the values that they stand for."""
    blocks = x.reshape(len(x), -1, 16)
    amax = abs(blocks).max(-1) if block_amax is None else block_amax
    outer = np.float32(global_amax) / np.float32(2688)
    scale = e4m3(np.clip(amax / (6 * outer), 2.0**-9, 448)).astype(np.float32)
    codes = e2m1(blocks / (scale * outer)[..., None]).astype(np.float32)
    values = codes * (scale * outer)[..., None]
    return codes.reshape(x.shape), scale, outer, values.reshape(x.shape)


def q8_0(x):
    """ggml's bytes, and the values that they stand for."""
    blocks = x.reshape(len(x), -1, 32)
    scale = abs(blocks).max(-1, keepdims=True) / np.float32(127)
    scaled = (blocks * (1 / scale)).astype(np.float64)
    codes = np.trunc(scaled + np.copysign(0.5, scaled)).astype(np.int8)
    stored = scale.astype("<f2")
    packed = np.concatenate([stored.view(np.uint8), codes.view(np.uint8)], -1)
    return packed, (codes * stored.astype(np.float32)).reshape(x.shape)


def log_softmax(logits, temperature=1.0, scale=1.0, softcap=None):
    z = logits.astype(np.float64) * scale
    z = (softcap * np.tanh(z / softcap) if softcap else z) / temperature
    return z - np.log(np.exp(z).sum(-1, keepdims=True)), z


def philox(counter, key):
    """Philox4x32-10, on Python's integers."""
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return [a, b, c, d]


def read_safetensors(path):
    types = {"F32": "<f4", "I32": "<i4", "I64": "<i8", "U64": "<u8", "U8": "u1", "BOOL": "?"}
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {
        name: np.frombuffer(
            content[start:][slice(*entry["data_offsets"])], types[entry["dtype"]]
        ).reshape(entry["shape"])
        for name, entry in header.items()
    }


def normal(*shape, seed=0):
    """Single-precision numbers with a deviation of 2. NumPy keeps this generator's stream."""
    return (2 * np.random.RandomState(seed).standard_normal(shape)).astype(np.float32)


def near(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def same(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_array_equal(actual, expected)
