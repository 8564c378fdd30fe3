"""Turns a 16-bit GGUF model into Q8_0, as `llama-quantize IN OUT Q8_0` does.

pip install gguf
python examples/gguf/quantize_q8_0.py model-f16.gguf model-q8_0.gguf
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import gguf
import kiln
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

BLOCK, BLOCK_BYTES = gguf.GGML_QUANT_SIZES[Type.Q8_0]
PACK = kiln.Module.from_library("q8_0").kernel("pack")

# The matrices that llama-quantize leaves alone: norms, routers, position tables, convolutions, and
# some small ones.
KEPT = re.compile(
    r"_norm\.weight|ffn_gate_(inp|tid2eid)\.|^(position_embd|token_types)\.|attn_rel_b\."
    r"|ssm_conv1d|shortconv\.conv\.|altup|laurel|per_layer_model_proj"
    r"|time_mix_(first|[wva][012]|g[12]|decay_w[12]|lerp_fused)\."
    r"|\.(position_embd|rel_pos|patch_embd|patch_merger)|sam\.(pos_embd|neck\.|net_)"
)


def is_chosen(tensor: gguf.ReaderTensor) -> bool:
    width, *others = tensor.shape.tolist()  # GGUF lists the extent of a row first.
    if not tensor.name.endswith("weight") or KEPT.search(tensor.name) or np.prod(others) == 1:
        return False
    if tensor.tensor_type not in (Type.F16, Type.BF16, Type.F32):
        raise ValueError(f"{tensor.name} is {tensor.tensor_type.name}, not F16, BF16 or F32")
    if width % BLOCK:
        print(f"kept {tensor.name}: its width is not a multiple of {BLOCK}", file=sys.stderr)
    return bool(width % BLOCK == 0)


def quantize(tensor: gguf.ReaderTensor) -> NDArray[np.uint8]:
    # NumPy has no bf16, and f32 holds all three types exactly.
    rows = gguf.dequantize(tensor.data, tensor.tensor_type).reshape(-1, int(tensor.shape[0]))
    return np.asarray(PACK(rows))


def copy_metadata(reader: gguf.GGUFReader, writer: gguf.GGUFWriter) -> None:
    keys = gguf.Keys.General
    written_anew = (keys.ARCHITECTURE, keys.FILE_TYPE, keys.QUANTIZATION_VERSION)
    for key, field in reader.fields.items():
        # The reader shows the header's own numbers as fields named GGUF.*.
        if key.startswith("GGUF.") or key in written_anew:
            continue
        if (value := field.contents()) == []:
            print(f"dropped {key}: the gguf package writes no empty list", file=sys.stderr)
            continue
        writer.add_key_value(key, value, field.types[0], sub_type=field.types[-1])
    writer.data_alignment = int(reader.alignment)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def convert(source: Path, destination: Path) -> None:
    try:
        reader = gguf.GGUFReader(source)
    except (IndexError, ValueError) as error:
        raise ValueError(f"it is not a whole GGUF file ({error})") from error
    if (parts := reader.get_field(gguf.Keys.Split.LLM_KV_SPLIT_COUNT)) and parts.contents() > 1:
        raise ValueError("it is part of a split model; join them with `llama-gguf-split --merge`")
    if reader.endianess != gguf.GGUFEndian.LITTLE:
        raise ValueError("it is big-endian")
    if not (architecture := reader.get_field(gguf.Keys.General.ARCHITECTURE)):
        raise ValueError("it names no architecture")
    writer = gguf.GGUFWriter(destination, architecture.contents())
    copy_metadata(reader, writer)

    # The header comes first, so that only one tensor at a time need be in memory.
    chosen = {tensor.name for tensor in reader.tensors if is_chosen(tensor)}
    for tensor in reader.tensors:
        kind, size = tensor.tensor_type, tensor.n_bytes
        if tensor.name in chosen:
            kind, size = Type.Q8_0, tensor.n_elements // BLOCK * BLOCK_BYTES
        shape = tensor.shape.tolist()[::-1]
        writer.add_tensor_info(tensor.name, shape, np.dtype(np.float32), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in reader.tensors:
        writer.write_tensor_data(quantize(tensor) if tensor.name in chosen else tensor.data)
    writer.close()
    print(f"{len(chosen)} of {len(reader.tensors)} tensors are now Q8_0")


def main() -> None:
    parser = argparse.ArgumentParser(description="Turns a 16-bit GGUF model into Q8_0.")
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    source, destination = arguments.input, arguments.output
    try:
        if destination.exists() and (destination.samefile(source) or not destination.is_file()):
            raise ValueError(f"cannot write {destination}: it is the input, or not a file")
        # A run that fails leaves no part of a file.
        with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
            convert(source, Path(scratch, "model.gguf"))
            Path(scratch, "model.gguf").replace(destination)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {source}: {error}")


if __name__ == "__main__":
    main()
