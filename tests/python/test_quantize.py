"""The operators of NVFP4, MXFP4 and Q8_0 against their definitions."""

import kiln
import kiln.torch as kt
import pytest
import torch
from formats import SCALES, blocks_of, mxfp4, nvfp4, nvfp4_losses, q8_0, random_hessian, rounded
from reference import leaf


def test_fake_quant_has_a_straight_through_gradient(device):
    x = leaf(2, 3, 48, device=device)
    y = kt.nvfp4_fake_quant(x)
    assert torch.equal(y, nvfp4(x))
    upstream = torch.randn_like(x)
    assert torch.equal(*torch.autograd.grad(y, x, upstream), upstream)


def test_given_calibration(device):
    x = leaf(2, 3, 48, device=device)
    amax, blocks = torch.tensor(5.0, device=device), leaf(2, 3, 3, device=device).abs() + 1
    y = kt.nvfp4_fake_quant(x, amax, blocks)
    assert torch.equal(y, nvfp4(x, amax, blocks.detach()))
    assert torch.equal(*torch.autograd.grad(y.sum(), x), torch.ones_like(x))
    assert kt.nvfp4_amax(x) == x.abs().max()


def test_pack_and_unpack(device):
    x = leaf(2, 3, 48, device=device)
    result = kt.nvfp4_pack(x)
    assert [tuple(field.shape) for field in result] == [(2, 3, 24), (2, 3, 3), ()]
    assert result.scale.dtype == torch.float8_e4m3fn
    assert torch.equal(kt.nvfp4_unpack(*result), nvfp4(x))
    assert torch.equal(kt.nvfp4_unpack(*result, dtype=torch.bfloat16), nvfp4(x).bfloat16())


def test_the_sweep_lowers_the_error(device):
    x = torch.randn(2, 3, 48).to(device)
    swept, plain = nvfp4(x, block_amax=kt.nvfp4_scale_sweep(x)), nvfp4(x)
    assert (swept - x).square().sum() < 0.9 * (plain - x).square().sum()


def test_a_static_quantiser_does_not_depend_on_the_batch(device):
    x, blocks = leaf(2, 3, 48, device=device), torch.rand(2, 3, 3).to(device) + 1
    expected = nvfp4(x, blocks.max(), blocks)
    assert torch.equal(kt.nvfp4_fake_quant(x, block_amax=blocks), expected)
    assert torch.equal(kt.nvfp4_unpack(*kt.nvfp4_pack(x, block_amax=blocks)), expected)
    louder = torch.stack([x[0], 100 * x[1]])
    assert torch.equal(kt.nvfp4_fake_quant(louder, block_amax=blocks)[0], expected[0])


@pytest.mark.parametrize("shape", [(3, 48), (3, 2, 5, 48)])
def test_each_expert_has_its_own_global_amax(device, shape):
    x = torch.stack([torch.randn(shape[1:]) * 7**expert for expert in range(3)]).to(device)
    amax, expected = kt.nvfp4_amax(x, stacked=True), torch.stack([nvfp4(each) for each in x])
    assert torch.equal(amax, x.flatten(1).abs().amax(1))
    kept_axes = amax.view(3, *[1] * (x.dim() - 1))
    assert torch.equal(kt.nvfp4_fake_quant(x, kept_axes), expected)
    packed = kt.nvfp4_pack(x, amax)
    assert packed.global_scale.shape == (3,)
    assert torch.equal(kt.nvfp4_unpack(*packed), expected)
    blocks = kt.nvfp4_scale_sweep(x, amax)
    expected = torch.stack([nvfp4(*each) for each in zip(x, amax, blocks, strict=True)])
    assert torch.equal(kt.nvfp4_fake_quant(x, amax, blocks), expected)


def test_another_block_size(device):
    x = leaf(2, 3, 64, device=device)
    assert torch.equal(kt.nvfp4_fake_quant(x, block_size=32), nvfp4(x, size=32))
    packed = kt.nvfp4_pack(x, block_size=32)
    assert torch.equal(kt.nvfp4_unpack(*packed, block_size=32), nvfp4(x, size=32))
    assert kt.nvfp4_scale_sweep(x, block_size=32).shape == packed.scale.shape == (2, 3, 2)


def test_four_over_six(device):
    x = torch.randn(2, 9, 48).to(device)
    amax, six, plain = x.abs().max(), blocks_of(x, 16).abs().amax(-1), torch.eye(16)[None]
    losses = [nvfp4_losses(x, amax, b, plain, top=256) for b in (six, 1.5 * six)]
    best = torch.where(losses[1] < losses[0], 1.5 * six, six)
    assert torch.equal(kt.nvfp4_scale_sweep(x, four_over_six=True).cpu(), best)
    expected = nvfp4(x, amax, best, top=256)
    assert torch.equal(kt.nvfp4_fake_quant(x, four_over_six=True), expected)
    assert torch.equal(kt.nvfp4_unpack(*kt.nvfp4_pack(x, four_over_six=True)), expected)


def test_the_sweep_weighs_errors_by_a_hessian(device):
    x, hessian = torch.randn(2, 5, 48).to(device), random_hessian(3).to(device)
    amax = x.abs().max()
    tried = (amax.cpu() * (scale / 448).expand(2, 5, 3) for scale in SCALES)
    least = torch.stack([nvfp4_losses(x, amax, b, hessian) for b in tried]).amin(0)
    for global_amax in (amax, amax.expand(2)):  # Experts may share one.
        found = kt.nvfp4_scale_sweep(x, global_amax, hessian=hessian)
        torch.testing.assert_close(nvfp4_losses(x, amax, found, hessian), least, rtol=1e-5, atol=0)


def test_block_scales_left_unquantised(device):
    x, blocks = leaf(2, 3, 48, device=device), torch.rand(2, 3, 3) + 1
    y = kt.nvfp4_fake_quant(x, None, blocks.to(device), quantize_block_scales=False)
    assert torch.equal(y, rounded(x, blocks / 6))


def test_the_clipped_gradient(device):
    x, upstream = (leaf(2, 3, 48, device=device) for _ in range(2))
    amax, blocks = torch.tensor([1.0, 0.5]).to(device), torch.rand(2, 3, 3).to(device)
    for calibration, bound in (
        ((amax[0],), 1),
        ((amax,), amax[:, None, None]),
        ((amax[0], blocks), blocks.repeat_interleave(16, -1)),
    ):
        y = kt.nvfp4_fake_quant(x, *calibration, pass_through_bwd=False)
        assert torch.equal(y, kt.nvfp4_fake_quant(x, *calibration))
        (grad,) = torch.autograd.grad(y, x, upstream, create_graph=True)
        assert torch.equal(grad, upstream * (x.abs() <= bound))
        assert torch.equal(*torch.autograd.grad(grad.sum(), upstream), (x.abs() <= bound).float())


@pytest.mark.parametrize(
    ("quantise", "definition"), [(kt.mxfp4_fake_quant, mxfp4), (kt.q8_0_fake_quant, q8_0)]
)
@pytest.mark.parametrize("shape", [(64,), (2, 3, 64), (0, 64)])
def test_the_other_fake_quantisers(device, quantise, definition, shape):
    x, upstream = leaf(*shape, device=device), torch.randn(shape).to(device)
    y = quantise(x)
    assert torch.equal(y, definition(x)[0])
    assert torch.equal(*torch.autograd.grad(y, x, upstream), upstream)


def test_mxfp4(device):
    x = leaf(2, 3, 64, device=device)
    (values, exponents), (packed, scale) = mxfp4(x), kt.mxfp4_pack(x)
    assert packed.shape == (2, 3, 32)
    assert torch.equal(scale.cpu(), (exponents + 127).byte())
    assert torch.equal(kt.mxfp4_unpack(packed, scale), values)
    if hasattr(torch, "float8_e8m0fnu"):
        typed = (2**exponents).to(device, torch.float8_e8m0fnu)
        assert torch.equal(kt.mxfp4_unpack(packed, typed, dtype=torch.bfloat16), values.bfloat16())


def test_q8_0(device):
    x = torch.randn(2, 3, 64).to(device)
    values, packed = q8_0(x)
    assert torch.equal(kt.q8_0_pack(x), packed)
    assert torch.equal(kt.q8_0_unpack(packed), values)


def test_q8_0_as_a_gguf_file_holds_it(device):
    values, packed = q8_0(torch.randn(2, 3, 64).to(device))
    for index in ((), (0,), (0, 0)):
        assert torch.equal(kt.q8_0_unpack(packed.flatten(-2)[index]), values[index])
    assert torch.equal(kt.q8_0_unpack(packed[0, 0, 0]), values[0, 0, :32])


def test_opcheck(device):
    x, amax, ops = leaf(3, 64, device=device), torch.tensor(5.0, device=device), torch.ops.kiln
    torch.library.opcheck(ops.nvfp4_fake_quant, (x, amax))
    torch.library.opcheck(ops.nvfp4_amax, (x.detach(), amax))
    torch.library.opcheck(ops.q8_0_unpack, (kt.q8_0_pack(x), torch.float32))


@pytest.mark.slow
def test_opcheck_of_the_rest(device):
    x, amax, ops = leaf(3, 64, device=device), torch.tensor(5.0, device=device), torch.ops.kiln
    torch.library.opcheck(ops.nvfp4_fake_quant_static, (x, kt.nvfp4_scale_sweep(x), amax))
    torch.library.opcheck(ops.nvfp4_scale_sweep, (x.detach(), amax))
    torch.library.opcheck(ops.q8_0_pack, (x.detach(),))
    torch.library.opcheck(ops.q8_0_fake_quant, (x,))
    torch.library.opcheck(ops.mxfp4_fake_quant, (x,))
    torch.library.opcheck(ops.mxfp4_pack, (x.detach(),))
    torch.library.opcheck(ops.nvfp4_fake_quant_backward, (x.detach(), amax / 5, None, x))
    # test_schema compares tensors by arithmetic, which PyTorch lacks for 8-bit floats.
    checks = "test_faketensor", "test_aot_dispatch_dynamic"
    torch.library.opcheck(ops.nvfp4_unpack, tuple(kt.nvfp4_pack(x)), test_utils=checks)
    torch.library.opcheck(ops.nvfp4_pack, (x.detach(), amax), test_utils=checks)


X = torch.ones(2, 32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kt.nvfp4_fake_quant(X.int()), "'x' has dtype torch.int32"),
        (lambda: kt.nvfp4_fake_quant(X, 6.0), "'global_amax' is of type float"),
        (lambda: kt.nvfp4_fake_quant(X, None, X), r"'block_amax' has shape \[2, 32\]"),
        (lambda: kt.nvfp4_pack(X[:, :20]), "the width of x must be a multiple of 16"),
        (lambda: kt.q8_0_pack(X[:, :16]), "the width of x must be a multiple of 32"),
        (lambda: kt.q8_0_unpack(X.byte()), "'packed' has shape"),
        (lambda: kt.q8_0_unpack(X.byte(), dtype=torch.int8), "'dtype' is torch.int8"),
        (
            lambda: kt.nvfp4_fake_quant(X, torch.ones(3)),
            r"'global_amax' has shape \[3\].* be \[2\]",
        ),
        (lambda: kt.nvfp4_fake_quant(X, block_size=24), "'block_size' is 24, but .* 2 to 256"),
        (lambda: kt.nvfp4_pack(X, block_size=16.0), "'block_size' is 16.0"),
        (lambda: kt.nvfp4_pack(X, block_size=64), "a multiple of the block size"),
        (lambda: kt.nvfp4_pack(X, four_over_six="no"), "'four_over_six' is 'no'"),
        (lambda: kt.nvfp4_unpack(*kt.nvfp4_pack(X, block_size=32)), "'scale' has shape"),
        (lambda: kt.nvfp4_scale_sweep(X, hessian=X), r"'hessian' has shape .* be \[2, 16, 16\]"),
        (lambda: kt.nvfp4_scale_sweep(X, hessian=X, block_size=128), "from 2 to 64"),
        (lambda: kt.nvfp4_amax(X[0], stacked=True), "its rank must be 2 or more"),
        (lambda: kt.mxfp4_pack(X[:, :16]), "the width of x must be a multiple of 32"),
        (lambda: kt.mxfp4_unpack(X.byte(), X.byte()), r"'scale' has shape \[2, 32\]"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()
