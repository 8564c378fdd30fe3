"""`tools/dev demo`: compiles logprob.forward, runs it, and checks it against float64."""

import json
import math
import os
import random
import shlex
import struct
import subprocess
import sys
from array import array
from pathlib import Path

ROWS, VOCABULARY = 4, 50257
TOLERANCES = {"logprob": 2e-5, "entropy": 1e-4}


def save_npy(path: Path, descr: str, shape: tuple[int, ...], data: bytes) -> None:
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)


def load_floats(path: Path, name: str) -> list[float]:
    content = path.read_bytes()
    data_start = 8 + int.from_bytes(content[:8], "little")
    begin, end = json.loads(content[8:data_start])[name]["data_offsets"]
    return list(array("f", content[data_start + begin : data_start + end]))


def reference(logits: list[float], target: int) -> dict[str, float]:
    log_z = math.log(math.fsum(map(math.exp, logits)))
    entropy = -math.fsum(math.exp(z - log_z) * (z - log_z) for z in logits)
    return {"logprob": logits[target] - log_z, "entropy": entropy}


def show_and_run(*command: str | Path) -> None:
    words = [str(word) for word in command]
    print(f"\n$ {shlex.join(words)}", flush=True)
    if subprocess.run(words, check=False).returncode != 0:
        sys.exit("demo: the command above failed")


def main() -> None:
    build = Path(os.path.relpath(sys.argv[1]))
    kiln, folder = build / "bin" / "kiln", build / "demo"
    folder.mkdir(exist_ok=True)

    ptx = folder / "logprob.ptx"
    show_and_run(kiln, "compile", "logprob.forward", "--target", "sm_90", "-o", ptx)
    print(f"The PTX is in {ptx} ({ptx.stat().st_size:,} bytes).")

    generator = random.Random(0)
    rows = [array("f", (generator.gauss(0, 3) for _ in range(VOCABULARY))) for _ in range(ROWS)]
    targets = array("q", (generator.randrange(VOCABULARY) for _ in range(ROWS)))
    logits_file, target_file = folder / "logits.npy", folder / "target.npy"
    save_npy(logits_file, "<f4", (ROWS, VOCABULARY), b"".join(row.tobytes() for row in rows))
    save_npy(target_file, "<i8", (ROWS,), targets.tobytes())
    result = folder / "result.safetensors"
    inputs = f"logits={logits_file}", f"target={target_file}"
    show_and_run(kiln, "run", "logprob.forward", *inputs, "-o", result)

    expected = [reference(list(row), target) for row, target in zip(rows, targets, strict=True)]
    print(f"\n{'':12}{'Kiln':>12}{'float64':>12}")
    for name, tolerance in TOLERANCES.items():
        for row, (got, wanted) in enumerate(zip(load_floats(result, name), expected, strict=True)):
            print(f"{f'{name}[{row}]':12}{got:12.6f}{wanted[name]:12.6f}")
            if not abs(got - wanted[name]) <= tolerance:
                sys.exit(f"demo: {name}[{row}] is off by more than {tolerance}")
    print("\nThe results agree with float64.")


if __name__ == "__main__":
    main()
