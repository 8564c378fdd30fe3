"""What stands in for Model Optimizer's NVFP4 kernels. These tests do not need the package."""

import sys
import types

import kiln
import kiln.integrations.modelopt
import pytest
import torch
from formats import SCALES, nvfp4, nvfp4_losses, random_hessian, rounded
from kiln.integrations import _modelopt_nvfp4 as kernels
from kiln.integrations._patches import Handle


def test_dynamic_blocks(device):
    x = torch.randn(3, 5, 64).bfloat16().to(device)
    amax = x.abs().amax((1, 2))
    y = kernels.fp4_fake_quant_block(x, amax[:1], block_size=32, tile_rows=4)
    assert torch.equal(y, nvfp4(x, amax[0].float(), size=32))
    assert torch.equal(kernels.fp4_fake_quant_block(x, amax), torch.stack([*map(nvfp4, x)]))


@pytest.mark.parametrize("top", [448, 256, 112])
def test_static_blocks(device, top):
    x, amax = torch.randn(3, 5, 32).bfloat16().to(device), torch.rand(3, 5, 4).to(device) + 1
    y = kernels.static_blockwise_fp4_fake_quant(x, amax.flatten(), None, True, top, torch.float32)
    assert torch.equal(y, nvfp4(x.float(), amax.max(), amax, top=top))


def test_rounding_alone(device):
    x = 3 * torch.randn(5, 7).to(device)
    assert torch.equal(kernels.static_blockwise_fp4_cast(x), rounded(x, torch.ones(5, 1)))


def test_the_hessians_repeat_down_rows_of_one_block(device):
    x, hessian = torch.randn(7, 48).to(device), random_hessian(3)
    amax = x.abs().max().cpu()
    found = kernels.nvfp4_fp8_scale_sweep_hessian(x.view(-1, 16), amax, hessian).view(7, 3)
    tried = [amax * (scale / 448).expand(7, 3) for scale in SCALES]
    least = torch.stack([nvfp4_losses(x, amax, each, hessian) for each in tried]).amin(0)
    torch.testing.assert_close(nvfp4_losses(x, amax, found, hessian), least, rtol=1e-5, atol=0)


def test_a_sweep_of_zeros_gives_zeros(device):
    x = torch.zeros(2, 16, device=device)
    assert kernels.nvfp4_fp8_scale_sweep(x, x.max()).tolist() == [0, 0]


def test_sizes_that_do_not_divide_are_named():
    with pytest.raises(ValueError, match="64 elements of 'x' are not divisible by the 15 of 'bl"):
        kernels.nvfp4_fp8_scale_sweep(torch.ones(64), torch.ones(()), block_size=15)


def test_a_handle_restores_a_registry_and_removes_a_name_that_it_added():
    registry, module = {"format": "stock"}, types.ModuleType("kernels")
    with Handle([(registry, "format", "kiln"), (module, "kernel", "kiln")]):
        assert registry["format"] == module.kernel == "kiln"
    assert registry == {"format": "stock"} and not hasattr(module, "kernel")


def test_an_unknown_version_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "modelopt", types.SimpleNamespace(__version__="0.4.9"))
    with pytest.raises(kiln.Error, match=r"found Model Optimizer 0\.4\.9, but .* only 0\.49"):
        kiln.integrations.modelopt.enable()
