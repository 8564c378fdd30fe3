"""With --slow, examples/gguf against llama.cpp's programs, which must be on the path."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import torch
from checkpoints import ROOT, TEXT, folder_of, run

pytestmark = pytest.mark.slow
EXAMPLE = sys.executable, ROOT / "examples/gguf/quantize_q8_0.py"


@pytest.fixture
def gguf():
    if not shutil.which("llama-quantize"):
        pytest.skip("needs llama.cpp")
    return pytest.importorskip("gguf")


def add_tokenizer(gguf, writer, folder, config):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [kinds.CONTROL if i in special else kinds.NORMAL for i in range(len(vocabulary))]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tensor(gguf, writer, name, tensor, kind):
    kind = gguf.GGMLQuantizationType["F32" if tensor.ndim == 1 else kind]
    writer.add_tensor(name, gguf.quantize(tensor.float().numpy(), kind), raw_dtype=kind)


def start_llama(gguf, path, config):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    return writer


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(gguf, folder, path, kind):
    """llama.cpp's packages come without its converter."""
    config = json.loads((folder / "config.json").read_text())
    writer = start_llama(gguf, path, config)
    add_tokenizer(gguf, writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    files = pytest.importorskip("safetensors.torch")
    for name, tensor in files.load_file(folder / "model.safetensors").items():
        if re.search("[qk]_proj", name):
            # llama.cpp rotates neighbouring rows, where Transformers pairs a head's two halves.
            tensor = tensor.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        add_tensor(gguf, writer, names.get_name(name, try_suffixes=[".weight"]), tensor, kind)
    finish(writer)


def assert_same_as_llama_quantize(gguf, source):
    """Returns the example's file."""
    ours, theirs = source.with_name("ours.gguf"), source.with_name("theirs.gguf")
    run(*EXAMPLE, source, ours)
    run("llama-quantize", source, theirs, "Q8_0", "2")
    found, expected = gguf.GGUFReader(ours), gguf.GGUFReader(theirs)
    tensors = {tensor.name: tensor for tensor in found.tensors}
    assert len(tensors) == len(expected.tensors)
    for tensor in expected.tensors:
        assert tensors[tensor.name].tensor_type == tensor.tensor_type, tensor.name
        assert tensors[tensor.name].data.tobytes() == tensor.data.tobytes(), tensor.name

    def metadata(reader):
        return {key: (field.types, field.contents()) for key, field in reader.fields.items()}

    assert metadata(found) == metadata(expected)
    print(f"{len(tensors)} tensors of {sum(t.n_bytes for t in found.tensors):,} bytes are equal")
    return ours


def perplexity(model):
    options = "--ctx-size", "512", "--chunks", "2", "--threads", "2", "--gpu-layers", "0"
    result = run("llama-perplexity", "--model", model, "--file", TEXT, *options)
    return float(re.search(r"PPL = ([\d.]+)", result.stdout + result.stderr)[1])


@pytest.mark.parametrize("kind", ["F16", "BF16"])
def test_a_real_model_is_llama_quantizes_and_runs(kind, gguf, real_model, tmp_path):
    source = tmp_path / "source.gguf"
    write_gguf(gguf, folder_of(real_model), source, kind)
    before, after = perplexity(source), perplexity(assert_same_as_llama_quantize(gguf, source))
    print(f"perplexity in llama.cpp: {before} for {kind}, {after} for Q8_0")
    assert before < 30  # Or else the file that was written is not the model.
    assert after == pytest.approx(before, rel=0.03)


@pytest.fixture
def small_file(gguf, tmp_path):
    sizes = ["hidden_size", "intermediate_size", "max_position_embeddings"]
    ones = ["num_hidden_layers", "num_attention_heads", "num_key_value_heads"]
    config = dict.fromkeys(sizes, 64) | dict.fromkeys(ones, 1)
    path = tmp_path / "source.gguf"
    writer = start_llama(gguf, path, config | {"rope_theta": 1e4, "rms_norm_eps": 1e-5})
    for name, shape, kind in [
        ("token_embd.weight", (8, 64), "F32"),
        ("blk.0.attn_v.weight", (64, 64), "BF16"),
        ("blk.0.attn_v.bias", (2, 64), "F16"),
        ("blk.0.attn_q_norm.weight", (2, 64), "F16"),
        ("blk.0.ffn_gate_inp.weight", (4, 64), "F32"),
        ("blk.0.ffn_up_exps.weight", (4, 3, 64), "F16"),
        ("blk.0.ffn_up.weight", (1, 64), "F16"),
        ("blk.0.ssm_conv1d.weight", (4, 32), "F32"),
    ]:
        add_tensor(gguf, writer, name, torch.randn(shape), kind)
    finish(writer)
    return path


def test_it_chooses_as_llama_quantize_does(gguf, small_file):
    assert_same_as_llama_quantize(gguf, small_file)


def test_bad_input_is_named_and_nothing_is_lost(small_file):
    folder = small_file.parent
    run(*EXAMPLE, small_file, folder / "q8.gguf")
    (folder / "cut.gguf").write_bytes(small_file.read_bytes()[:100])
    (folder / "text.gguf").write_text("This is not a model.")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for source, output, message in [
        ("source.gguf", "./source.gguf", "it is the input"),
        ("q8.gguf", "out.gguf", "token_embd.weight is Q8_0"),
        ("cut.gguf", "q8.gguf", "not a whole GGUF file"),
        ("text.gguf", "out.gguf", "magic"),
        ("absent.gguf", "out.gguf", "No such file"),
    ]:
        command = [*EXAMPLE, folder / source, folder / output]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 1
        assert re.fullmatch(f"error: .*{message}.*\n", result.stderr)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
