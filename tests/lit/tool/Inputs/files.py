"""`files.py make` writes the tests' inputs. `files.py show FILE` prints a .safetensors file."""

import json
import struct
import sys
from pathlib import Path

CODES = {"F32": "f", "I32": "i", "I64": "q", "U8": "B", "F16": "e"}


def npy(name, descr, shape, data, fortran=False):
    header = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).encode() + b"\n"
    Path(name).write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + data)


def safetensors(name, **tensors):
    header, data = {}, b""
    for key, (dtype, shape, values) in tensors.items():
        start, data = len(data), data + struct.pack(f"<{len(values)}{CODES[dtype]}", *values)
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    Path(name).write_bytes(len(text).to_bytes(8, "little") + text + data)


def make():
    """Every `x` holds [[1, 2, 3], [4, 5, 6]]."""
    x = range(1, 7)
    npy("x.npy", "<f4", (2, 3), struct.pack("<6f", *x))
    npy("fortran.npy", ">f4", (2, 3), struct.pack(">6f", 1, 4, 2, 5, 3, 6), fortran=True)
    npy("bf16.npy", "<V2", (2, 3), b"".join(struct.pack("<f", value)[2:] for value in x))
    npy("f64.npy", "<f8", (2, 3), struct.pack("<6d", *x))
    npy("three.npy", "<f4", (), struct.pack("<f", 3))
    npy("pickle.npy", "|O", (1,), b"\x80\x03.")
    safetensors(
        "all.safetensors",
        odd=("U8", [1], [0]),
        x=("F32", [2, 3], x),
        bias=("F32", [3], [10, 20, 30]),
        y=("F32", [1], [99]),
        count=("I32", [], [40]),
    )
    Path("index.json").write_text(json.dumps({"weight_map": {"x": "all.safetensors"}}))
    for whole, cut in [("x.npy", "cut.npy"), ("all.safetensors", "cut.safetensors")]:
        Path(cut).write_bytes(Path(whole).read_bytes()[:-3])


def show(path):
    content = Path(path).read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    for name, entry in sorted(json.loads(content[8 : 8 + length]).items()):
        begin, end = (8 + length + offset for offset in entry["data_offsets"])
        values = struct.iter_unpack("<" + CODES[entry["dtype"]], content[begin:end])
        print(name, entry["dtype"], entry["shape"], *(value for (value,) in values))


{"make": make, "show": show}[sys.argv[1]](*sys.argv[2:])
