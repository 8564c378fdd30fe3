"""Bundles, by way of the one that the format's first release wrote."""

from pathlib import Path

import kiln
import kiln.torch
import pytest
import torch

PATH = Path(__file__).parents[1] / "released/bundle-1/kernels.kilnb"


@pytest.mark.parametrize(
    "given", [PATH, str(PATH), PATH.read_bytes(), memoryview(PATH.read_bytes())], ids=type
)
def test_opens_a_path_or_bytes(given):
    module = kiln.Module.from_bundle(given)
    assert module.kernel_names == ("scale", "centre", "product")
    outputs = module.kernel("scale").outputs(torch.zeros(3, 100), torch.zeros(100))
    assert outputs == [kiln.Output("y", "f32", (3, 100))]


def test_errors_name_the_cause():
    with pytest.raises(kiln.SourceError, match="damaged: it has 100 bytes"):
        kiln.Module.from_bundle(PATH.read_bytes()[:100])
    scale = kiln.Module.from_bundle(PATH).kernel("scale")
    with pytest.raises(kiln.ArgumentError, match="for T = bf16; it has code for T = f32"):
        scale(torch.zeros(3, 100, dtype=torch.bfloat16), torch.zeros(100))
    with pytest.raises(kiln.ArgumentError, match="only for GPUs"):
        scale(torch.zeros(3, 100), torch.zeros(100))


def test_launches_without_compiling(cuda):
    scale = kiln.Module.from_bundle(PATH).kernel("scale")
    x, bias = torch.randn(100, 7, device=cuda).T, torch.randn(100, device=cuda)
    compiles = kiln.cache_statistics().compiles
    assert torch.equal(scale(x, bias), x * 2 + 0.5 + bias)
    assert kiln.cache_statistics().compiles == compiles


def test_becomes_an_operator(cuda):
    scale = kiln.torch.custom_op(
        "test_bundle::scale", kiln.Module.from_bundle(PATH).kernel("scale")
    )
    compiled = torch.compile(
        lambda x, bias: scale(x, bias), fullgraph=True, dynamic=True, backend="eager"
    )
    x, bias = torch.randn(7, 100, device=cuda), torch.randn(100, device=cuda)
    assert torch.equal(compiled(x, bias), x * 2 + 0.5 + bias)
