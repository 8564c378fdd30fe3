"""Checks kiln-quantize on a real checkpoint against NVIDIA Model Optimizer.

    pip install huggingface_hub nvidia-modelopt safetensors torch
    python tests/real_model/check_modelopt.py [--device cuda] [--sweeps 14]

It downloads HuggingFaceTB/SmolLM2-135M-Instruct (270 MB), so CI does not run it.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from safetensors.torch import load_file, save_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK = 16
# How far f32 rounding may move the norm of a block's error, as a share of its largest magnitude.
ROUNDING = 2.0**-20


class Programs:
    def __init__(self, folder, device, scratch):
        self.folder, self.device, self.scratch = folder, device, scratch

    def run(self, program, *arguments):
        output = self.scratch / "out.safetensors"
        output.unlink(missing_ok=True)
        command = [self.folder / program, *arguments, "--device", self.device, "-o", output]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return load_file(output)

    def quantize(self, checkpoint, calibration):
        """Each quantised weight's codes, block scales and global scale, by name."""
        tensors = self.run("kiln-quantize", checkpoint, "--calibration", calibration)
        names = [name for name in tensors if f"{name}_scale_2" in tensors]
        return {n: (tensors[n], tensors[f"{n}_scale"], tensors[f"{n}_scale_2"]) for n in names}

    def unpack(self, packed):
        inputs = self.scratch / "packed.safetensors"
        save_file(dict(zip(("packed", "scale", "global_scale"), packed, strict=True)), inputs)
        return self.run("kiln", "run", "nvfp4.unpack", "-D", "T=f32", "--inputs", inputs)["y"]


def their_quantize(weight, scale=None):
    quantized, scale, global_scale = NVFP4QTensor.quantize(weight, BLOCK, scale)
    return quantized._quantized_data, scale, global_scale


def their_dequantize(packed):
    codes, scale, global_scale = packed
    tensor = NVFP4QTensor(torch.Size([codes.shape[0], 2 * codes.shape[1]]), torch.float32, codes)
    return tensor.dequantize(scale=scale, double_scale=global_scale, block_sizes={-1: BLOCK})


def as_bytes(tensor):
    return tensor.reshape(-1).view(torch.uint8)


def block_errors(weight, packed):
    difference = their_dequantize(packed).double() - weight.double()
    return difference.reshape(-1, BLOCK).square().sum(dim=1)


def exhaustive_errors(weight):
    """Each block's least error over all 126 scales, by Model Optimizer's own quantiser."""
    shape = (weight.shape[0], weight.shape[1] // BLOCK)
    least = torch.tensor(torch.inf, dtype=torch.float64)
    for pattern in range(1, 127):
        scale = torch.full(shape, pattern, dtype=torch.uint8).view(torch.float8_e4m3fn)
        least = torch.minimum(least, block_errors(weight, their_quantize(weight, scale)))
    return least


def compare_formats(programs, weights, quantized, calibration):
    """Counts the bytes and the values that differ. With MSE it is given Kiln's block scales."""
    counts = Counter()
    for name, ours in quantized.items():
        theirs = their_quantize(weights[name], ours[1] if calibration == "mse" else None)
        for a, b in zip(ours, theirs, strict=True):
            counts["bytes"] += as_bytes(a).numel()
            counts["wrong bytes"] += int((as_bytes(a) != as_bytes(b)).sum())
        values = programs.unpack(ours)
        counts["values"] += values.numel()
        counts["wrong values"] += int((values != their_dequantize(ours)).sum())
    print(
        f"{calibration}: {len(quantized)} weights;"
        f" {counts['wrong bytes']:,} of {counts['bytes']:,} bytes differ;"
        f" {counts['wrong values']:,} of {counts['values']:,} dequantised values differ"
    )
    return counts["values"] > 0 and counts["wrong bytes"] + counts["wrong values"] == 0


def compare_sweeps(weights, quantized, count):
    names = sorted(quantized)[:count]
    ours = torch.cat([block_errors(weights[name], quantized[name]) for name in names])
    least = torch.cat([exhaustive_errors(weights[name]) for name in names])
    amax = torch.cat([weights[name].reshape(-1, BLOCK).abs().amax(dim=1) for name in names])
    worse = int((ours.sqrt() > least.sqrt() + ROUNDING * amax.double()).sum())
    print(
        f"sweep: {len(names)} weights; {worse:,} of {len(ours):,} blocks are worse than the"
        f" exhaustive search's; the total error is {ours.sum() / least.sum():.9f} times its"
    )
    return worse == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--sweeps", type=int, default=7, help="weights to search exhaustively")
    options = parser.parse_args()

    checkpoint = hf_hub_download(MODEL, "model.safetensors")
    weights = load_file(checkpoint)
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        programs = Programs(options.bin, options.device, Path(scratch))
        for calibration in ("max", "mse"):
            quantized = programs.quantize(checkpoint, calibration)
            passed &= compare_formats(programs, weights, quantized, calibration)
        passed &= compare_sweeps(weights, quantized, options.sweeps)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
