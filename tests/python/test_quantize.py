"""NVFP4 and Q8_0 against their definitions."""

import kiln
import kiln.torch as kt
import pytest
import torch
from reference import leaf

FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def nvfp4(x, global_amax=None, block_amax=None):
    """On the CPU, whose division is IEEE's. Random values meet no ties."""
    blocks = x.detach().cpu().float().unflatten(-1, (-1, 16))
    g = (blocks.abs().max() if global_amax is None else global_amax.cpu()) / 2688
    b = blocks.abs().amax(-1) if block_amax is None else block_amax.cpu()
    step = ((b / (6 * g)).clamp(2**-9, 448).to(torch.float8_e4m3fn).float() * g)[..., None]
    nearest = FP4[((blocks / step).abs()[..., None] - FP4).abs().argmin(-1)]
    return (nearest.copysign(blocks) * step).flatten(-2).to(x.device, x.dtype)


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


def test_q8_0(device):
    x = torch.randn(2, 3, 64)
    blocks = x.unflatten(-1, (2, 32))
    d = blocks.abs().amax(-1, keepdim=True) / 127
    codes = (blocks * (1 / d)).round()
    packed = kt.q8_0_pack(x.to(device))
    expected = torch.cat([d.half().view(torch.uint8), codes.char().view(torch.uint8)], -1)
    assert torch.equal(packed.cpu(), expected)
    assert torch.equal(kt.q8_0_unpack(packed).cpu(), (codes * d.half()).flatten(-2))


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
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()
