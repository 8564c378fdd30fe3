"""Writes starting inputs for the fuzzers of the file readers: seeds.py FOLDER."""

import ctypes
import json
import struct
import sys
from pathlib import Path


def save(fuzzer, name, content):
    folder = Path(sys.argv[1]) / fuzzer
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)


for version, descr, fortran, shape, size in [
    (1, "<f4", False, (2, 3), 24),
    (2, ">i2", True, (2, 3, 2), 24),
    (3, "<V2", False, (), 2),
    (1, "|b1", True, (0, 4), 0),
]:
    header = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).encode()
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    save("npy", descr[1:], b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(size))

entries = {}
for name, entry, size in [
    ("__metadata__", {"format": 'p"t'}, 0),
    ("a", {"dtype": "U8", "shape": [3], "data_offsets": [0, 3]}, 3),
    ("b", {"dtype": "F32", "shape": [2, 1], "data_offsets": [3, 11]}, 11),
    ("c", {"dtype": "BF16", "shape": [], "data_offsets": [11, 13]}, 13),
]:
    entries[name] = entry
    header = json.dumps(entries).encode()
    save("safetensors", name, struct.pack("<Q", len(header)) + header + bytes(size))


def sections_of(bundle):
    zstd = ctypes.CDLL("libzstd.so.1")
    (count,) = struct.unpack_from("<I", bundle, 28)
    rest = bundle[40 + 8 * count :]
    for packed, size in struct.iter_unpack("<II", bundle[40 : 40 + 8 * count]):
        section = ctypes.create_string_buffer(size)
        zstd.ZSTD_decompress(section, ctypes.c_size_t(size), rest, ctypes.c_size_t(packed))
        rest = rest[packed:]
        yield section.raw


# Each kernel of a released bundle, cut down to its first variant for an H100.
for path in (Path(__file__).parents[1] / "released").glob("*/kernels.kilnb"):
    sections = list(sections_of(path.read_bytes()))
    index = json.loads(sections[0])
    for name, position in index["kernels"]:
        kernel = json.loads(sections[position])
        program = kernel["choices"][0]["programs"][0]
        variant = next(each for each in program["variants"] if each["capability"] == 90)
        program["variants"] = [variant | {"interface": 2}]
        parts = index | {"kernels": [[name, 1]]}, kernel, json.loads(sections[variant["interface"]])
        lines = "\n".join(json.dumps(part, separators=(",", ":")) for part in parts)
        save("bundle", f"{path.parent.name}-{name}", lines.encode())

frame = bytes.fromhex("28b52ffd2002110000") + b"{}"
table = struct.pack("<IQII", 1, 48 + len(frame), len(frame), 2)
save("bundle", "container", b"KILNBNDL" + struct.pack("<I", 1) + bytes(16) + table + frame)
