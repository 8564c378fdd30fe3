"""Checks `kiln run` on GPT-2's real weights and logits, against references that share no code.

    pip install gguf huggingface_hub ml_dtypes numpy safetensors
    python tests/real_model/check_gpt2.py [--device cuda]

It downloads openai-community/gpt2 (550 MB), so CI does not run it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "openai-community/gpt2"
LAYERS, HEADS = 12, 12
TOLERANCES = {"logprob": 2e-5, "entropy": 1e-4}
TEXT = (
    "A kiln is an oven that gets hot enough to turn clay into pottery. The potter stacks the dry "
    "pots on shelves, closes the door, and raises the temperature slowly over many hours, because "
    "water that is trapped in the clay would otherwise turn to steam and crack it. At about 1,000 "
    "degrees the particles begin to fuse. Nobody can see inside, so the potter watches small cones "
    "that bend at known temperatures. Cooling takes longer than heating: open the door too soon, "
    "and a week of work may be lost in a second."
)


class Kiln:
    def __init__(self, program, device, scratch):
        self.program, self.device, self.scratch = program, device, scratch

    def run(self, kernel, **values):
        """Each value is a VALUE of the command line, or an array."""
        output = self.scratch / "out.safetensors"
        command = [self.program, "run", kernel, "--device", self.device, "-o", output]
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                np.save(self.scratch / f"{name}.npy", value)
                command.append(f"{name}={self.scratch / name}.npy")
            else:
                command.append(f"{name}={value}")
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return load_file(output)


def nvfp4_reference(x):
    """Quantises blocks of 16 to e2m1 under an e4m3 scale, and back, in float32."""
    f32 = np.float32
    blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % 16)]).reshape(x.shape[0], -1, 16)
    global_scale = np.abs(x).max() / f32(2688) or f32(1)
    scale = np.abs(blocks).max(axis=2, keepdims=True) / (f32(6) * global_scale)
    scale = np.clip(np.where(scale == 0, f32(1), scale), f32(2**-9), f32(448))
    step = scale.astype(ml_dtypes.float8_e4m3fn).astype(f32) * global_scale
    codes = np.clip(blocks / step + f32(0), -6, 6).astype(ml_dtypes.float4_e2m1fn)
    return (codes.astype(f32) * step).reshape(x.shape[0], -1)[:, : x.shape[1]]


def count_differences(got, expected):
    bits = f"u{expected.itemsize}"
    return np.count_nonzero(got.view(bits).ravel() != expected.view(bits).ravel())


def check_weights(kiln, checkpoint, weights):
    matrices = {name: weight for name, weight in weights.items() if weight.ndim == 2}
    wrong = 0
    for name, weight in sorted(matrices.items()):
        x = f"{checkpoint}:{name}"
        y = kiln.run("nvfp4.fake_quant", x=x, global_amax=float(np.abs(weight).max()))["y"]
        differences = {"NVFP4 values": count_differences(y, nvfp4_reference(weight))}
        if weight.shape[1] % 32 == 0:
            packed = kiln.run("q8_0.pack", x=x)["packed"]
            expected = gguf.quants.quantize(weight, gguf.GGMLQuantizationType.Q8_0)
            differences["Q8_0 bytes"] = count_differences(packed, expected)
        wrong += sum(differences.values())
        counts = ", ".join(f"{count} {what}" for what, count in differences.items())
        print(f"{name:26}{weight.shape!s:14}{counts} differ", flush=True)
    elements = sum(weight.size for weight in matrices.values())
    print(f"{len(matrices)} weights, {elements:,} elements: {wrong} differences\n")
    return wrong == 0


def log_softmax(x):
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def tokenize(text):
    """Takes the longest token at each step, which for plain English is close to GPT-2's way."""
    tokenizer = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    rest, tokens = text.replace(" ", "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"), []
    while rest:
        token = next(rest[:end] for end in range(len(rest), 0, -1) if rest[:end] in vocabulary)
        tokens.append(vocabulary[token])
        rest = rest.removeprefix(token)
    return np.array(tokens, np.int64)


def gpt2_logits(weights, tokens):
    def linear(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    count = len(tokens)
    future = np.triu(np.full((count, count), -np.inf, np.float32), 1)
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][:count]
    for layer in (f"h.{index}" for index in range(LAYERS)):
        qkv = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = qkv.reshape(count, 3, HEADS, -1).transpose(1, 2, 0, 3)
        attention = np.exp(log_softmax(q @ k.transpose(0, 2, 1) / q.shape[-1] ** 0.5 + future))
        x += linear((attention @ v).transpose(1, 0, 2).reshape(count, -1), f"{layer}.attn.c_proj")
        h = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        gelu = h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3)))
        x += linear(gelu, f"{layer}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T


def check_logits(kiln, logits, targets):
    passed = True
    for dtype in (np.float32, np.float16, ml_dtypes.bfloat16):
        rounded = logits.astype(dtype)
        got = kiln.run("logprob.forward", logits=rounded, target=targets)
        log_p = log_softmax(rounded.astype(np.float64))
        expected = {
            "logprob": log_p[np.arange(len(targets)), targets],
            "entropy": -(np.exp(log_p) * log_p).sum(axis=1),
        }
        perplexity = np.exp(-expected["logprob"].mean())
        print(f"{rounded.dtype} logits {rounded.shape}, perplexity {perplexity:.1f}")
        for name, tolerance in TOLERANCES.items():
            error = np.abs(got[name] - expected[name]).max()
            print(f"  {name} is off by at most {error:.1e}; the tolerance is {tolerance:.0e}")
            passed &= error <= tolerance
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kiln", default=Path(__file__).parents[2] / "build/bin/kiln")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()

    checkpoint = hf_hub_download(MODEL, "model.safetensors")
    weights = load_file(checkpoint)
    tokens = tokenize(TEXT)
    with tempfile.TemporaryDirectory() as scratch:
        kiln = Kiln(arguments.kiln, arguments.device, Path(scratch))
        passed = check_weights(kiln, checkpoint, weights)
        passed &= check_logits(kiln, gpt2_logits(weights, tokens[:-1]), tokens[1:])
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
