"""`custom_op` on kernels that are not the library's."""

import kiln
import pytest
import torch
from kiln.torch import custom_op
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

MODULE = kiln.Module.from_string("""
const BLOCK = 64

kernel block_sums[T: (f32, bf16)](
    x: T[M, N], inout calls: i32[], scale: f32 = 1.0, bias: f32[M]?,
    out sums: f32[M, cdiv(N, BLOCK)], out first: T[M]?,
):
    grid(cdiv(N, BLOCK), M)
    block, row = program_id(0), program_id(1)
    total = sum(f32(load(x[row, block * BLOCK + arange(BLOCK)]))) * scale
    store(sums[row, block], total + load(bias[row]) if has(bias) else total)
    if has(first):
        store(first[row], load(x[row, 0]), mask=block == 0)
    atomic_add(calls[()], 1, mask=block + row == 0)

kernel pad(x: f32[M, N], out y: f32[M, WIDTH], const WIDTH = next_pow2(N)):
    grid(M)
    store(y[program_id(0), arange(WIDTH)], load(x[program_id(0), arange(WIDTH)]))

kernel round_up(x: f32[M, N], out y: f32[M, next_pow2(N)]):
    grid(1)

kernel fill[T: (i32, u64)](out y: T[N], value: u64):
    grid(1)
    store(y[arange(BLOCK)], T(value))

kernel bump(step: f32 = 1.0, inout x: f32[N]):
    grid(1)
    store(x[arange(BLOCK)], load(x[arange(BLOCK)]) + step)
""")
block_sums, pad, round_up, fill, bump = (
    custom_op(f"test::{name}", MODULE.kernel(name)) for name in MODULE.kernel_names
)
narrow_sums = custom_op("test::narrow", MODULE.kernel("block_sums"), without=["first"], BLOCK=32)


def counter(device):
    return torch.zeros((), dtype=torch.int32, device=device)


def test_the_schema_follows_the_signature():
    assert str(torch.ops.test.block_sums.default._schema) == (
        "test::block_sums(Tensor x, Tensor(a1!) calls, Scalar? scale=None, Tensor? bias=None) "
        "-> (Tensor, Tensor)"
    )
    assert (
        str(torch.ops.test.bump.default._schema) == "test::bump(Scalar? step, Tensor(a1!) x) -> ()"
    )


def test_values_and_mutation(device):
    x, bias, calls = torch.randn(3, 128).to(device), torch.randn(3).to(device), counter(device)
    sums, first = block_sums(x, calls, 2.0, bias)
    torch.testing.assert_close(sums, 2 * x.view(3, 2, 64).sum(-1) + bias[:, None])
    assert torch.equal(first, x[:, 0])
    torch.testing.assert_close(narrow_sums(x, calls=calls), x.view(3, 4, 32).sum(-1))
    assert (calls.item(), calls._version) == (2, 2)


def test_what_no_input_settles_is_an_argument(device):
    largest = 2**64 - 1 if torch.__version__ >= "2.10" else 2**63 - 1  # That a Scalar surely holds.
    y = fill(largest, T=torch.uint64, N=3, device=device)
    assert (y.device.type, y.tolist()) == (device, [largest] * 3)
    assert fill(7, N=1).dtype == torch.int32


def test_opcheck(device):
    x = torch.randn(3, 100, device=device)
    torch.library.opcheck(block_sums, (x.bfloat16(), counter(device), 0.5))
    torch.library.opcheck(pad, (x,))
    torch.library.opcheck(fill, (7, None, 5, torch.device(device)))
    torch.library.opcheck(bump, (None, x[0]))


def test_fake_shapes_stay_symbolic():
    environment = ShapeEnv()
    with FakeTensorMode(shape_env=environment) as mode:
        real = torch.empty(0)
    x = mode.from_tensor(torch.empty(5, 100), static_shapes=False)
    with mode:
        sums, _ = block_sums(x, calls=real.new_zeros((), dtype=torch.int32))
        assert not environment.guards
        padded, rounded = pad(x), round_up(x)
    assert [y.shape[0].node.expr.is_number for y in (padded, rounded)] == [False, False]
    assert (sums.shape, padded.shape, rounded.shape) == ((5, 2), (5, 128), (5, 128))


SIZES = """
const TABLE = (3, 5, 7, 11, 13, 17)

def padded(n, to=8):
    return cdiv(n, to) * to

kernel k(x: f32[M, N], w: f32[D], b: f32[N]?, out y: f32[{}],
         const D: i64, const E = 2 * D + N if has(b) else 0):
    grid(1)
"""


@pytest.mark.parametrize(
    ("formula", "size", "specialised"),
    [
        ("padded(N) + M ** 2", 104 + 49, ""),
        ("maximum(N - M, 1) % 10 << 1", 6, ""),
        ("D * N", 500, ""),
        ("E // 2", 55, ""),
        ("M * TABLE[D]", 7 * 17, "MD"),
        ("N if N > 50 else 0", 100, "ND"),
        ("TABLE[M % 4]", 11, "MD"),
    ],
)
def test_fake_shapes_follow_the_lowered_formulas(formula, size, specialised):
    kernel = kiln.Module.from_string(SIZES.format(formula)).kernel()
    operator = custom_op(f"test::sized_{formula.encode().hex()}", kernel)
    real = torch.empty(7, 100), torch.empty(5), torch.empty(100)
    assert kernel.outputs(*real)[0].shape == (size,)

    mode = FakeTensorMode(shape_env=ShapeEnv())
    x, w, b = (mode.from_tensor(tensor, static_shapes=False) for tensor in real)
    with mode:
        y = operator(x, w, b)
    symbols = zip("MND", (*x.shape, *w.shape), strict=True)
    assert "".join(name for name, extent in symbols if extent.node.expr.is_number) == specialised
    assert y.shape == (size,)


def test_a_compiled_graph_keeps_the_mutation(device):
    def twice(x, calls):
        return block_sums(x, calls, 0.5)[0] + block_sums(x, calls, 1.5)[0], calls + 0

    compiled = torch.compile(twice, fullgraph=True, dynamic=True, backend="aot_eager")
    for width in (128, 320):
        x, calls = torch.randn(3, width, device=device), counter(device)
        sums, seen = compiled(x, calls)
        torch.testing.assert_close(sums, 2 * x.view(3, -1, 64).sum(-1))
        assert (calls, seen) == (2, 2)


def test_a_bad_argument_is_named():
    with pytest.raises(kiln.ArgumentError, match="'without' has 'sums'"):
        custom_op("test::unused", MODULE.kernel("block_sums"), without="sums")
    with pytest.raises(kiln.ArgumentError, match="'BLOK'"):
        custom_op("test::unused", MODULE.kernel("block_sums"), BLOK=32)(
            torch.ones(1, 1), counter("cpu")
        )
    with pytest.raises(kiln.ArgumentError, match="'calls' has dtype i64"):
        block_sums(torch.ones(1, 1), torch.tensor(0))
    for device in ("cpu", "meta"):
        with pytest.raises(kiln.ArgumentError, match=r"'x' has shape \[4\]"):
            pad(torch.ones(4, device=device))
