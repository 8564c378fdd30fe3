"""Model Optimizer's own recipes with `kiln.integrations.modelopt`, and on a GPU without it too.

With `-s`, the comparisons print how many values differ.
"""

import contextlib
import copy
import importlib
from unittest import mock

import formats
import kiln.torch as kt
import pytest
import torch
import torch.distributed as dist
from kiln.integrations.modelopt import enable

pytestmark = pytest.mark.slow

RECIPES = {
    "default": "NVFP4_DEFAULT_CFG",
    "mse": "NVFP4_W4A4_WEIGHT_MSE_FP8_SWEEP_CFG",
    "four-over-six": "NVFP4_FOUR_OVER_SIX_CFG",
    "local-hessian": "NVFP4_W4A4_WEIGHT_LOCAL_HESSIAN_CFG",
}
LAYERS = 3


@pytest.fixture(autouse=True)
def mtq():
    return pytest.importorskip("modelopt.torch.quantization")


def part(name):
    return importlib.import_module(f"modelopt.torch.{name}")


@pytest.fixture
def model(real_model):
    """The first layers of a real one."""
    transformers = pytest.importorskip("transformers")
    config = transformers.AutoConfig.from_pretrained(real_model)
    config.num_hidden_layers = LAYERS
    load = transformers.AutoModelForCausalLM.from_pretrained
    return load(real_model, config=config, dtype=torch.bfloat16).eval()


@pytest.fixture
def experts():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 64, "moe_intermediate_size": 96, "vocab_size": 256, "num_experts": 4}
    config = transformers.Qwen3MoeConfig(
        **sizes, num_hidden_layers=1, num_attention_heads=4, num_experts_per_tok=2
    )
    config.architectures = ["Qwen3MoeForCausalLM"]
    return transformers.Qwen3MoeForCausalLM(config).bfloat16().eval()


class Quantised:
    """A calibrated copy of a model: its logits, each `Linear`'s weight in use, and its export."""

    def __init__(self, model, config, device, folder):
        model = copy.deepcopy(model).to(device)
        generator = torch.Generator().manual_seed(1)
        tokens = torch.randint(model.config.vocab_size, (4, 64), generator=generator).to(device)
        with torch.no_grad():
            self.original_logits = model(tokens).logits
            part("quantization").quantize(model, copy.deepcopy(config), lambda m: m(tokens))
            self.logits = model(tokens).logits
            self.weights = {
                f"{name}.weight": layer.weight_quantizer(layer.weight).cpu()
                for name, layer in model.named_modules()
                if isinstance(layer, torch.nn.Linear) and layer.weight_quantizer.is_enabled
            }
        part("export").export_hf_checkpoint(model, export_dir=folder)
        load = importlib.import_module("safetensors.torch").load_file
        self.exported = load(folder / "model.safetensors")

    def logit_error(self):
        return float(
            (self.logits - self.original_logits).float().norm() / self.logits.float().norm()
        )

    def decoded(self, name):
        """By the format's definition."""
        packed, scale, outer = (self.exported[name + end] for end in ("", "_scale", "_scale_2"))
        codes = torch.stack([packed & 15, packed >> 4], -1).flatten(1).long()
        values = formats.blocks_of(torch.cat([formats.FP4, -formats.FP4])[codes], 16)
        return (values * (scale.float() * outer)[..., None]).flatten(1).bfloat16()


def share_that_differs(title, pairs):
    pairs = [(a.cpu().float(), b.cpu().float()) for a, b in pairs]
    differing, total = sum(int((a != b).sum()) for a, b in pairs), sum(a.numel() for a, _ in pairs)
    print(f"\n{title}: {differing:,} of {total:,} differ")
    return differing / total


@contextlib.contextmanager
def counted(*operators):
    with contextlib.ExitStack() as stack:
        patches = (mock.patch.object(kt, name, wraps=getattr(kt, name)) for name in operators)
        yield [stack.enter_context(patch) for patch in patches]


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_calibrates_and_exports(mtq, model, device, recipe, tmp_path):
    with enable(), counted("nvfp4_fake_quant", "nvfp4_scale_sweep") as (fake_quant, sweep):
        result = Quantised(model, getattr(mtq, RECIPES[recipe]), device, tmp_path)
    assert fake_quant.called and sweep.called == (recipe in ("mse", "local-hessian"))
    assert len(result.weights) == 7 * LAYERS
    # Fused weights with dynamic scales come to share a global scale only in the export.
    names = [n for n in result.weights if recipe != "default" or "o_proj" in n or "down_proj" in n]
    pairs = [(result.weights[name], result.decoded(name)) for name in names]
    share = share_that_differs(f"{recipe}, in use against exported", pairs)
    # The export works out a static scale in another order, which decides four-over-six's ties.
    assert share <= (0.002 if recipe == "four-over-six" else 0)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_agrees_with_model_optimizers_kernels(mtq, model, cuda, recipe, tmp_path):
    config = getattr(mtq, RECIPES[recipe])
    stock = Quantised(model, config, cuda, tmp_path / "stock")
    with enable():
        ours = Quantised(model, config, cuda, tmp_path / "kiln")
    assert ours.exported.keys() == stock.exported.keys()
    for suffix in ("_proj.weight", "weight_scale", "weight_scale_2", "input_scale"):
        names = [name for name in ours.exported if name.endswith(suffix)]
        pairs = [(ours.exported[name], stock.exported[name]) for name in names]
        assert share_that_differs(f"{recipe}, exported {suffix}", pairs) < 0.01
    pairs = [(weight, stock.weights[name]) for name, weight in ours.weights.items()]
    assert share_that_differs(f"{recipe}, weights in use", pairs) < 0.01
    print(f"{recipe}, error of the logits: {ours.logit_error():.4f}, {stock.logit_error():.4f}")
    assert ours.logit_error() == pytest.approx(stock.logit_error(), rel=0.1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_stacked_experts_calibrate_and_export(mtq, experts, device, recipe, tmp_path):
    with enable():
        result = Quantised(experts, getattr(mtq, RECIPES[recipe]), device, tmp_path)
    for index, weight in enumerate(experts.model.layers[0].mlp.experts.down_proj):
        decoded = result.decoded(f"model.layers.0.mlp.experts.{index}.down_proj.weight")
        assert 0.05 < (decoded - weight).float().norm() / weight.float().norm() < 0.11
    assert result.logit_error() < 0.3


def test_the_clipped_gradient_of_a_quantiser(mtq, device):
    sizes = {-1: 16, "type": "dynamic", "scale_bits": (4, 3)}
    config = mtq.QuantizerAttributeConfig(
        num_bits=(2, 1), block_sizes=sizes, pass_through_bwd=False
    )
    quantiser = mtq.nn.TensorQuantizer(config, amax=1.5).to(device)
    x = torch.randn(5, 48).to(device).requires_grad_()
    with enable():
        y = quantiser(x)
    assert torch.equal(y, formats.nvfp4(x, torch.tensor(1.5)))
    assert torch.equal(*torch.autograd.grad(y.sum(), x), (x.abs() <= 1.5).float())


def test_torch_export_keeps_model_optimizers_operator(mtq):
    with enable():
        layer = mtq.quantize(
            torch.nn.Sequential(torch.nn.Linear(32, 32)),
            mtq.NVFP4_DEFAULT_CFG,
            lambda m: m(torch.randn(4, 32)),
        )
        with part("quantization.utils").export_torch_mode():
            graph = str(torch.export.export(layer, (torch.randn(4, 32),), strict=False).graph)
    assert "tensorrt.dynamic_block_quantize_op" in graph and "kiln" not in graph


@pytest.mark.parametrize("algorithm", [None, "gptq"])
def test_q8_0_is_model_optimizers_to_the_bit(experts, device, algorithm, tmp_path):
    recipe = importlib.import_module("modelopt.recipe").load_recipe("general/ptq/q8_0")
    config = recipe.quantize.model_dump() | {"algorithm": algorithm}
    stock = Quantised(experts, config, device, tmp_path / "stock")
    with enable(), counted("q8_0_fake_quant", "q8_0_pack") as (fake_quant, pack):
        ours = Quantised(experts, config, device, tmp_path / "kiln")
    assert pack.called and (fake_quant.called or algorithm)
    torch.testing.assert_close(ours.exported, stock.exported, rtol=0, atol=0)
    assert torch.equal(ours.logits, stock.logits) and ours.logit_error() > 0


def sharded_log_softmax(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.manual_seed(0)
    whole, columns = 5 * torch.randn(2, 3, 100), slice(50 * rank, 50 * rank + 50)
    with enable(), counted("log_softmax") as (log_softmax,):
        shard = part("quantization.algorithms")._get_log_softmax_dist(whole[..., columns], None)
    assert log_softmax.called
    torch.testing.assert_close(shard, whole.log_softmax(-1)[..., columns])
    dist.destroy_process_group()


def test_the_vocabulary_parallel_log_softmax(tmp_path):
    torch.multiprocessing.spawn(sharded_log_softmax, (tmp_path,), nprocs=2)


def test_disabling_puts_everything_back():
    names = "kernels.quantization.gemm", "quantization.tensor_quant", "quantization.ggml"
    owners = [vars(part(name)) for name in names] + [part(names[-1]).GGML_FORMAT_REGISTRY]
    before = [dict(owner) for owner in owners]
    with enable():
        assert all(owner != old for owner, old in zip(owners, before, strict=True))
    assert owners == before
