"""NVIDIA Model Optimizer on Kiln's quantisers."""

import dataclasses
import importlib
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

import kiln.torch as kt
from kiln.integrations import _modelopt_nvfp4 as nvfp4
from kiln.integrations._patches import Handle, require_release
from kiln.torch._checks import FLOATS

__all__ = ["Handle", "enable"]

# Some names that are replaced are private, so each release is checked against them.
_RELEASES = ("0.49",)
# The bits and the exponent bits of a code, and then of a scale.
_NVFP4_BITS = (4, 2, 8, 4)


def enable() -> Handle:
    """From now on NVFP4 and Q8_0 quantisers, and those that exist already, run Kiln's kernels."""
    require_release("modelopt", "Model Optimizer", _RELEASES)
    # First, since its plugins ask once whether there is Triton.
    calibration = _module("quantization.calib.mse")
    kernels = _module("kernels.quantization.gemm")
    tensor_quant = _module("quantization.tensor_quant")
    ggml, q8_0 = _module("quantization.ggml"), _module("quantization.ggml.q8_0")
    q8_0_format = _q8_0_format(q8_0.Q8_0_FORMAT)
    q8_0_functions = {
        "quantize_q8_0": _quantize_q8_0,
        "dequantize_q8_0": _dequantize_q8_0,
        "q8_0_fake_quant": q8_0_format.fake_quant,
    }
    return Handle(
        [
            (kernels, "IS_AVAILABLE", True),
            *((kernels, kernel.__name__, kernel) for kernel in nvfp4.KERNELS),
            # These two refuse a CPU before they look for a kernel.
            (tensor_quant, "dynamic_block_quantize_op", partial(_quantise_blocks, tensor_quant)),
            (calibration.NVFP4MSECalibrator, "_triton_sweep_eligible", _can_sweep),
            (ggml.GGML_FORMAT_REGISTRY, "q8_0", q8_0_format),
            *((module, *named) for module in (ggml, q8_0) for named in q8_0_functions.items()),
            (_module("quantization.algorithms"), "_get_log_softmax_dist", _sharded_log_softmax),
        ]
    )


def _module(name: str) -> Any:
    return importlib.import_module(f"modelopt.torch.{name}")


def _quantise_blocks(
    tensor_quant: Any, inputs: Tensor, block_size: int, amax: Tensor | None, *others: Any
) -> Any:
    """An export to another runtime needs Model Optimizer's own operator in its graph."""
    is_wanted = others[:4] == _NVFP4_BITS and not tensor_quant.DISABLE_TRITON_KERNEL
    if not is_wanted or amax is None or torch.compiler.is_exporting():
        return torch.ops.tensorrt.dynamic_block_quantize_op(inputs, block_size, amax, *others)
    return nvfp4.fp4_fake_quant_block(inputs, amax.amax() if amax.numel() > 1 else amax, block_size)


def _can_sweep(calibrator: Any, x: Tensor) -> bool:
    """Whether each row of `x` is a block, and the user has not asked for the plain search."""
    amax = calibrator._initial_amax
    has_blocks = amax is not None and x.dim() == 2 and len(x) == amax.numel()
    return has_blocks and _module("quantization.calib.mse").env.nvfp4_triton_sweep()


def _q8_0_format(stock: Any) -> Any:
    pinned_payload = _module("quantization.ggml.common").pinned_packed_weight

    class Format(type(stock)):  # type: ignore[misc]
        def fake_quant(self, inputs: Tensor, quantizer: Any, **chunk_sizes: int | None) -> Any:
            """One pass costs less than decoding a cached payload. GPTQ's payloads must be kept."""
            is_plain = getattr(quantizer, "num_bits", None) == self.name and inputs.dtype in FLOATS
            if is_plain and pinned_payload(quantizer, self.name) is None:
                _require_q8_0_weight(inputs)
                return kt.q8_0_fake_quant(inputs)
            return super().fake_quant(inputs, quantizer, **chunk_sizes)

    fields = {field.name: getattr(stock, field.name) for field in dataclasses.fields(stock)}
    return Format(**fields | {"quantize": _quantize_q8_0, "dequantize": _dequantize_q8_0})


def _require_q8_0_weight(weight: Tensor) -> None:
    _module("quantization.ggml.common").validate_weight(weight, "Q8_0", block_size=32)


def _quantize_q8_0(weight: Tensor, *, block_chunk_size: int = 0) -> tuple[Tensor, Tensor]:
    _require_q8_0_weight(weight)
    packed = kt.q8_0_pack(weight if weight.dtype in FLOATS else weight.float())
    return packed, torch.tensor(weight.shape)


def _dequantize_q8_0(
    packed_weights: Tensor,
    weight_shape: Tensor,
    *,
    dtype: torch.dtype = torch.bfloat16,
    block_chunk_size: int = 0,
) -> Tensor:
    shape = _module("quantization.ggml.common").validate_packed_weights(
        packed_weights, weight_shape, block_bytes=34, block_size=32, format_name="Q8_0"
    )
    values = kt.q8_0_unpack(packed_weights, dtype=dtype if dtype in FLOATS else torch.float32)
    return values.to(dtype).view(shape)


def _sharded_log_softmax(logits: Tensor, tp_group: dist.ProcessGroup | None) -> Tensor:
    return kt.log_softmax(logits, group=tp_group or dist.group.WORLD)
