"""With --slow, kiln-quantize's folders against Transformers and Model Optimizer."""

import json
import re

import pytest
import torch
from checkpoints import PROGRAMS, TEXT, folder_of, run

pytestmark = pytest.mark.slow

BLOCK = 16
# How far f32 rounding may move the norm of a block's error, as a share of its largest magnitude.
ROUNDING = 2.0**-20
FUSED = [("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj")]


@pytest.fixture
def transformers():
    pytest.importorskip("compressed_tensors")
    return pytest.importorskip("transformers")


@pytest.fixture
def nvfp4():
    return pytest.importorskip("modelopt.torch.quantization.qtensor").NVFP4QTensor


def load(folder):
    files = pytest.importorskip("safetensors.torch")
    return {k: v for path in folder.glob("*.safetensors") for k, v in files.load_file(path).items()}


def quantize(source, output, *options):
    return run(PROGRAMS / "kiln-quantize", source, "-o", f"{output}/", *options)


def dequantize(nvfp4, codes, scale, global_scale):
    tensor = nvfp4(torch.Size([codes.shape[0], 2 * codes.shape[1]]), torch.float32, codes)
    return tensor.dequantize(scale=scale, double_scale=global_scale, block_sizes={-1: BLOCK})


def round_trip(nvfp4, weight, scale=None, global_scale=None):
    quantized, *scales = nvfp4.quantize(weight, BLOCK, scale, global_scale)
    return dequantize(nvfp4, quantized._quantized_data, *scales)


def fake_quantize(nvfp4, model, is_chosen):
    """Rounds the chosen Linears in place, by Model Optimizer's arithmetic."""
    linears = {n: m for n, m in model.named_modules() if isinstance(m, torch.nn.Linear)}
    largest = {name: module.weight.data.abs().max().float() for name, module in linears.items()}
    for name in filter(is_chosen, linears):
        parent, _, leaf = name.rpartition(".")
        group = next((group for group in FUSED if leaf in group), [leaf])
        amax = max(largest[f"{parent}.{member}"] for member in group)
        weight = linears[name].weight.data
        weight.copy_(round_trip(nvfp4, weight, global_scale=amax / 2688))


def load_whole(model_class, folder, **options):
    model, report = model_class.from_pretrained(folder, output_loading_info=True, **options)
    assert not any(report.values())
    return model


def bytes_of(tensor):
    return tensor.reshape(-1).view(torch.uint8)


@torch.no_grad()
def test_transformers_loads_the_fake_quantised_model(real_model, transformers, nvfp4, tmp_path):
    source = folder_of(real_model)
    quantize(source, tmp_path, "--layout", "compressed-tensors")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokens = tokenizer(TEXT.read_text(), return_tensors="pt").input_ids[:, :1024]

    def perplexity(model):
        model(tokens[:, :1])  # The first call unpacks the weights.
        # In bf16, the activations' rounding alone moves a perplexity by 0.2%.
        return torch.nn.Module.float(model)(tokens, labels=tokens).loss.exp().item()

    original = perplexity(transformers.AutoModelForCausalLM.from_pretrained(source))
    model = transformers.AutoModelForCausalLM.from_pretrained(source)
    fake_quantize(nvfp4, model, lambda name: name != "lm_head")
    expected = perplexity(model)
    loaded = perplexity(load_whole(transformers.AutoModelForCausalLM, tmp_path))
    print(
        f"perplexity: {original:.4f} original, {expected:.4f} fake-quantised, {loaded:.4f} loaded"
    )
    assert loaded == pytest.approx(expected, rel=5e-4)
    assert expected > 1.02 * original  # Or else a model that is not quantised would pass.


def test_the_folder_is_model_optimizers_export(real_model, transformers, tmp_path):
    mtq = pytest.importorskip("modelopt.torch.quantization")
    export = pytest.importorskip("modelopt.torch.export")
    source, ours, theirs = folder_of(real_model), tmp_path / "ours", tmp_path / "theirs"
    quantize(source, ours)
    model = transformers.AutoModelForCausalLM.from_pretrained(source)
    export.export_hf_checkpoint(mtq.quantize(model, mtq.W4A16_NVFP4_CFG), export_dir=theirs)

    found, expected = load(ours), load(theirs)
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        assert (found[name].dtype, found[name].shape) == (tensor.dtype, tensor.shape), name
        assert torch.equal(bytes_of(found[name]), bytes_of(tensor)), name
    print(
        f"{len(expected)} tensors of {sum(t.nbytes for t in expected.values()):,} bytes are equal"
    )

    def configs(folder):
        inner = json.loads((folder / "config.json").read_text())["quantization_config"]
        own = json.loads((folder / "hf_quant_config.json").read_text())
        del inner["producer"]["version"], own["producer"]["version"]
        return inner, own

    assert configs(ours) == configs(theirs)


def test_the_sweep_and_unpack_agree_with_model_optimizer(real_model, nvfp4, tmp_path):
    kiln = pytest.importorskip("kiln")
    unpack = kiln.Module.from_library("nvfp4").kernel("unpack")
    source = folder_of(real_model)
    quantize(source, tmp_path, "--calibration", "mse")
    weights, output = load(source), load(tmp_path)
    names = sorted(name for name in weights if f"{name}_scale_2" in output)
    values = blocks = 0

    def errors(weight, restored):
        return (restored.double() - weight.double()).reshape(-1, BLOCK).norm(dim=1)

    for name in names:
        weight = weights[name]
        codes, scale, global_scale = (output[name + end] for end in ("", "_scale", "_scale_2"))
        theirs, _, _ = nvfp4.quantize(weight, BLOCK, scale, global_scale)
        assert torch.equal(codes, theirs._quantized_data), name
        restored = dequantize(nvfp4, codes, scale, global_scale)
        assert torch.equal(unpack(codes, scale, global_scale, T="f32"), restored), name
        values += weight.numel()
        if ".layers.0." not in name:
            continue
        least = torch.tensor(torch.inf, dtype=torch.float64)
        for pattern in range(1, 127):
            tried = torch.full(scale.shape, pattern, dtype=torch.uint8).view(scale.dtype)
            least = least.minimum(errors(weight, round_trip(nvfp4, weight, tried, global_scale)))
        slack = ROUNDING * weight.reshape(-1, BLOCK).abs().amax(dim=1).double()
        assert (errors(weight, restored) <= least + slack).all(), name
        blocks += len(least)
    print(
        f"{len(names)} weights of {values:,} values agree; {blocks:,} blocks have the least error"
    )
    assert blocks > 0


SMALL = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
TEXT_MODEL = SMALL | {
    "vocab_size": 320,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "pad_token_id": 0,
}
MIXTURE = TEXT_MODEL | {"num_local_experts": 4, "num_experts_per_tok": 2}
TOWER = SMALL | {"image_size": 32, "patch_size": 16}
ARCHITECTURES = {
    **dict.fromkeys(["llama", "qwen2", "qwen3", "gemma2", "phi3", "starcoder2"], TEXT_MODEL),
    "gpt_neox": SMALL | {"vocab_size": 320},
    "opt": SMALL | {"vocab_size": 320, "ffn_dim": 96, "word_embed_proj_dim": 32},
    "falcon": SMALL | {"vocab_size": 320},
    "gpt_oss": MIXTURE,
    "granitemoe": MIXTURE,
    "llava": {
        "text_config": TEXT_MODEL,
        "vision_config": TOWER | {"model_type": "clip_vision_model"},
    },
    "gemma3": {"text_config": TEXT_MODEL, "vision_config": TOWER, "mm_tokens_per_image": 4},
}


def save_random_model(transformers, folder, model_type, settings):
    has_tower = "vision_config" in settings
    auto = (
        transformers.AutoModelForImageTextToText if has_tower else transformers.AutoModelForCausalLM
    )
    config = transformers.AutoConfig.for_model(model_type, **json.loads(json.dumps(settings)))
    auto.from_config(config).bfloat16().save_pretrained(folder, max_shard_size="100KB")
    return auto


@pytest.mark.parametrize("keep", ["", ".1.mlp"])
@pytest.mark.parametrize("model_type", ARCHITECTURES)
@torch.no_grad()
def test_other_architectures_load(model_type, keep, transformers, nvfp4, tmp_path):
    source, output = tmp_path / "source", tmp_path / "output"
    auto = save_random_model(transformers, source, model_type, ARCHITECTURES[model_type])
    flags = ["--keep", f"lm_head,{keep}"] if keep else []
    messages = quantize(source, output, "--layout", "compressed-tensors", *flags).stderr

    def is_chosen(name):
        is_kept = "vision" in name or "router" in name or (keep and keep in name)
        return re.search(r"\.\d+\.", name) and not is_kept

    expected = auto.from_pretrained(source)
    fake_quantize(nvfp4, expected, is_chosen)
    options = {}
    if "dequantize=True" in messages:
        options["quantization_config"] = transformers.CompressedTensorsConfig(dequantize=True)
    model = load_whole(auto, output, **options)
    tokens = torch.arange(10, 26)[None]
    torch.testing.assert_close(model(tokens).logits, expected(tokens).logits, rtol=0.02, atol=0.01)
    # The first call has unpacked the weights. A tie may round either way to bf16.
    for name, parameter in expected.named_parameters():
        torch.testing.assert_close(model.get_parameter(name), parameter, rtol=2**-7, atol=0)


@torch.no_grad()
def test_an_f32_model_loads_as_bf16(transformers, nvfp4, tmp_path):
    source, output = tmp_path / "source", tmp_path / "output"
    expected = transformers.LlamaForCausalLM(transformers.LlamaConfig(**TEXT_MODEL))
    expected.save_pretrained(source)
    assert 'dtype="bfloat16"' in quantize(source, output, "--layout", "compressed-tensors").stderr
    fake_quantize(nvfp4, expected, lambda name: name != "lm_head")
    model = load_whole(transformers.AutoModelForCausalLM, output, dtype="bfloat16")
    tokens = torch.arange(10, 26)[None]
    logits = model(tokens).logits.float()
    torch.testing.assert_close(logits, expected(tokens).logits, rtol=0.02, atol=0.01)


@pytest.mark.parametrize("model_type", ["mixtral", "qwen3_moe"])
def test_separate_experts_are_packed_and_named(model_type, transformers, nvfp4, tmp_path):
    source, output = tmp_path / "source", tmp_path / "output"
    save_random_model(transformers, source, model_type, MIXTURE)
    messages = quantize(source, output, "--layout", "compressed-tensors").stderr
    weights, packed = load(source), load(output)
    experts = [name for name in weights if ".experts." in name]
    assert len(experts) == 2 * 4 * 3
    for name in experts:
        assert f"  {name.partition('.experts.')[0]}.experts\n" in messages
        parent, leaf, _ = name.rsplit(".", 2)
        group = next((group for group in [*FUSED, ("w1", "w3")] if leaf in group), [leaf])
        amax = max(weights[f"{parent}.{member}.weight"].abs().max().float() for member in group)
        codes, scale, global_scale = nvfp4.quantize(weights[name], BLOCK, None, amax / 2688)
        assert torch.equal(packed[f"{name}_packed"], codes._quantized_data)
        assert torch.equal(bytes_of(packed[f"{name}_scale"]), bytes_of(scale))
        assert packed[f"{name}_global_scale"] == 1 / global_scale
