"""Writes starting inputs for the file readers' fuzzers: seeds.py FOLDER."""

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
