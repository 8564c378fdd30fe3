"""Model Optimizer's own recipes with `kiln.integrations.modelopt`, and on a GPU without it too.

With `-s`, the comparisons print how many values differ.
"""

import collections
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
DYNAMIC_BLOCKS = {-1: 16, "type": "dynamic", "scale_bits": (4, 3)}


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
    """A value of `bfloat16` counts only if it is off by more than its last place."""
    counts = collections.Counter()
    for a, b in pairs:
        last_place = 2**-7 if a.dtype == torch.bfloat16 else 0
        a, b = a.cpu().float(), b.cpu().float()
        far = ~torch.isclose(a, b, rtol=last_place, atol=0)
        counts.update(values=a.numel(), unequal=int((a != b).sum()), far=int(far.sum()))
    print(f"\n{title}: {dict(counts)} differ")
    return counts["far"] / counts["values"]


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
    # Ties go another way where the export rounds otherwise: on a GPU it divides by a reciprocal,
    # and it works out a static scale in another order.
    assert share <= (0.003 if recipe == "four-over-six" or device == "cuda" else 0)


@pytest.mark.parametrize("recipe", [*RECIPES, "local-hessian, weights only"])
def test_a_recipe_agrees_with_model_optimizers_kernels(mtq, model, cuda, recipe, tmp_path):
    config = copy.deepcopy(getattr(mtq, RECIPES[recipe.partition(",")[0]]))
    if recipe.endswith("weights only"):
        config["quant_cfg"].append({"quantizer_name": "*input_quantizer", "enable": False})
    # A tie among quantised activations moves those of later layers, and so their Hessians.
    most = 0.05 if recipe == "local-hessian" else 0.01
    stock = Quantised(model, config, cuda, tmp_path / "stock")
    with enable():
        ours = Quantised(model, config, cuda, tmp_path / "kiln")
    assert ours.exported.keys() == stock.exported.keys()
    for suffix in ("_proj.weight", "weight_scale", "weight_scale_2", "input_scale"):
        names = [name for name in ours.exported if name.endswith(suffix)]
        pairs = [(ours.exported[name], stock.exported[name]) for name in names]
        if pairs or suffix != "input_scale":
            assert share_that_differs(f"{recipe}, exported {suffix}", pairs) < most
    pairs = [(weight, stock.weights[name]) for name, weight in ours.weights.items()]
    assert share_that_differs(f"{recipe}, weights in use", pairs) < most
    print(f"{recipe}, error of the logits: {ours.logit_error():.4f}, {stock.logit_error():.4f}")
    assert ours.logit_error() == pytest.approx(stock.logit_error(), rel=0.1)


def linear_weights(model, device):
    layers = (layer for layer in model.model.modules() if isinstance(layer, torch.nn.Linear))
    return [layer.weight.detach().to(device) for layer in layers]


def both_ways(kernel, *arguments):
    """Kiln's result, and then Model Optimizer's own."""
    kernels = part("kernels.quantization.gemm")
    with enable():
        ours = getattr(kernels, kernel)(*arguments)
    return ours.cpu(), getattr(kernels, kernel)(*arguments).cpu()


def is_tie(values, levels):
    """Whether each magnitude is halfway between two levels, but for rounding in f32."""
    middles = ((levels[1:] + levels[:-1]) / 2).double()
    bounds = (values.abs() * (1 + side * 2**-21) for side in (-1, 1))
    return torch.ne(*(torch.bucketize(bound, middles) for bound in bounds))


@pytest.mark.parametrize("kind", ["dynamic", "static", "four-over-six"])
def test_fake_quant_differs_from_model_optimizers_only_at_ties(model, cuda, kind):
    top, counts = 256 if kind == "four-over-six" else 448, collections.Counter()
    for weight in linear_weights(model, cuda):
        x = weight.float().view(-1, 16)
        amax = x.abs().amax(1, keepdim=True) * (1.5 if top == 256 else 1)
        largest = x.abs().max()
        if kind == "dynamic":
            ours, theirs = both_ways("fp4_fake_quant_block", x, largest)
        else:
            ours, theirs = both_ways("static_blockwise_fp4_fake_quant", x, amax, largest, True, top)
        unit = largest.double().cpu() / (6 * top)
        scale = amax.double().cpu() / (6 * unit)
        quotients = x.double().cpu() / (scale.to(torch.float8_e4m3fn).double() * unit)
        left = ~torch.isclose(ours, theirs, rtol=2**-21, atol=0)
        causes = {"scale": is_tie(scale, formats.SCALES), "code": is_tie(quotients, formats.FP4)}
        for cause, is_cause in causes.items():
            counts[f"ties of a {cause}"] += int((left & is_cause).sum())
            left &= ~is_cause
        counts.update(values=x.numel(), unexplained=int(left.sum()))
    print(f"\n{kind}: {dict(counts)} differ")
    assert counts["values"] > 0 and counts["unexplained"] == 0


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sweep_is_never_worse_than_model_optimizers(model, cuda, weighted):
    kernel, pairs = "nvfp4_fp8_scale_sweep" + "_hessian" * weighted, []
    for weight in linear_weights(model, cuda):
        largest, blocks = weight.abs().max().float(), weight.shape[1] // 16
        hessian = formats.random_hessian(blocks) if weighted else torch.eye(16)[None]
        pairs.append(both_ways(kernel, weight, largest, *[hessian] * weighted))
        ours, theirs = (
            formats.nvfp4_losses(weight, largest, found.view(-1, blocks), hessian)
            for found in pairs[-1]
        )
        assert (ours <= theirs * 1.0001).all()
    assert share_that_differs(kernel, pairs) < 0.01


@pytest.mark.parametrize("recipe", RECIPES)
def test_stacked_experts_calibrate_and_export(mtq, experts, device, recipe, tmp_path):
    with enable():
        result = Quantised(experts, getattr(mtq, RECIPES[recipe]), device, tmp_path)
    for index, weight in enumerate(experts.model.layers[0].mlp.experts.down_proj):
        decoded = result.decoded(f"model.layers.0.mlp.experts.{index}.down_proj.weight")
        assert 0.05 < (decoded - weight).float().norm() / weight.float().norm() < 0.11
    assert result.logit_error() < 0.3


def test_the_clipped_gradient_of_a_quantiser(mtq, device):
    config = mtq.QuantizerAttributeConfig(
        num_bits=(2, 1), block_sizes=DYNAMIC_BLOCKS, pass_through_bwd=False
    )
    quantiser = mtq.nn.TensorQuantizer(config, amax=1.5).to(device)
    x = torch.randn(5, 48).to(device).requires_grad_()
    with enable():
        y = quantiser(x)
    assert torch.equal(y, formats.nvfp4(x, torch.tensor(1.5)))
    assert torch.equal(*torch.autograd.grad(y.sum(), x), (x.abs() <= 1.5).float())


def test_a_quantiser_compiles(mtq, device):
    config = mtq.QuantizerAttributeConfig(num_bits=(2, 1), block_sizes=DYNAMIC_BLOCKS)
    quantiser = mtq.nn.TensorQuantizer(config, amax=5.0).to(device)
    x = torch.randn(5, 48).to(device).requires_grad_()
    with enable():
        y = torch.compile(quantiser, backend="aot_eager")(x)
    assert torch.equal(y, formats.nvfp4(x, torch.tensor(5.0)))
    assert torch.equal(*torch.autograd.grad(y.sum(), x), torch.ones_like(x))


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


def quantised_to_q8_0(model, device, folder, algorithm=None):
    recipe = importlib.import_module("modelopt.recipe").load_recipe("general/ptq/q8_0")
    return Quantised(model, recipe.quantize.model_dump() | {"algorithm": algorithm}, device, folder)


def test_q8_0_has_the_bits_of_model_optimizers_reference(experts, device, tmp_path):
    # On the CPU, since CUDA 13.0's assembler spoils the scales of its CUDA packer.
    stock = quantised_to_q8_0(experts, "cpu", tmp_path / "stock")
    with enable(), counted("q8_0_fake_quant", "q8_0_pack") as (fake_quant, pack):
        ours = quantised_to_q8_0(experts, device, tmp_path / "kiln")
    assert pack.called and fake_quant.called and len(ours.weights) == 4
    torch.testing.assert_close(ours.exported, stock.exported, rtol=0, atol=0)
    torch.testing.assert_close(ours.weights, stock.weights, rtol=0, atol=0)


def test_q8_0_keeps_the_codes_that_gptq_chose(experts, tmp_path):
    stock = quantised_to_q8_0(experts, "cpu", tmp_path / "stock", "gptq")
    with enable():
        ours = quantised_to_q8_0(experts, "cpu", tmp_path / "kiln", "gptq")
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
