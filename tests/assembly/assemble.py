"""Assembles the library's kernels with ptxas, and checks for spills and narrow loads.

So are the examples with a `dot`, for every target. A small kernel is assembled for every name
of a target that this ptxas knows.

usage: assemble.py KILN [--all]. Without --all, most kernels are tried on sm_90 alone.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SKIPPED = 77
TARGETS = ["sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
OTHER_NAMES = ["sm_87", "sm_88", "sm_90a", "sm_100a", "sm_100f"] + [
    f"sm_{capability}{suffix}" for capability in (101, 103, 110, 121) for suffix in ("", "a", "f")
]
OTHER_NAMES += ["sm_120a", "sm_120f"]
ON_EVERY_TARGET = ["logprob.forward", "softmax.log_softmax", "nvfp4.fake_quant", "q8_0.pack"]
EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"
PRODUCTS = [
    ("matmul", "matmul"),
    ("matmul", "matmul", "-D", "T=f32"),
    ("matmul", "linear_silu"),
    ("matmul", "linear_q8_0"),
    ("attention", "causal", "--shape", "D=128"),
    ("attention", "paged_decode", "--shape", "D=128", "-D", "PAGE=16", "-D", "G=4"),
]
CONVERT = "    grid(1); i = arange(64); store(y[i], f8e4m3(load(x[i])))\n"
WIDE_LOAD = re.compile(r"\bld\.global\S*\.(v4\.[bfu]32|v2\.[bfu]64|b128)\s|\bcp\.async\.cg\b")

KILN = sys.argv[1]
PTXAS = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result


def main_inputs(kernel):
    """The matrices of type T, which are nearly all that a kernel reads."""
    inputs = (p for p in kernel["parameters"] if p["kind"] == "in" and not p["optional"])
    return {p["name"] for p in inputs if p["dtype"] == "T" and len(p["shape"]) >= 2}


def narrow_inputs(kernel):
    """The PTX does not say which tensor a load reads, so this asks the compiler."""
    accesses = json.loads(run(KILN, "inspect", kernel["name"], "--json").stdout)["accesses"]
    return main_inputs(kernel) - {access["tensor"] for access in accesses if access["bytes"] == 16}


def faults_of(kernel, target, scratch):
    name = kernel["name"]
    path = scratch / f"{name}.{target}.ptx"
    run(KILN, "compile", name, "--target", target, "-o", path)
    ptx = path.read_text()
    arch = re.search(r"^\.target (\w+)", ptx, re.MULTILINE)[1]
    log = run(PTXAS, "-v", f"-arch={arch}", path, "-o", path.with_suffix(".cubin")).stderr
    registers = re.search(r"Used (\d+) registers", log)[1]
    spilled = max(map(int, re.findall(r"(\d+) bytes spill", log)))

    faults = []
    if not arch.startswith(target):
        faults.append(f"the PTX is for {arch}")
    if spilled:
        faults.append(f"it spills {spilled} bytes")
    if main_inputs(kernel) and not WIDE_LOAD.search(ptx):
        faults.append("no load is 16 bytes wide")
    if main_inputs(kernel) and target == "sm_90":
        faults += [f"no load of {tensor} is 16 bytes wide" for tensor in narrow_inputs(kernel)]
    print(f"{name:32}{target:8}{registers:>4} registers  {'; '.join(faults)}\n", end="")
    return faults


def faults_of_product(example, target, scratch):
    file, name, *options = example
    path = scratch / f"{'_'.join(example)}.{target}.ptx"
    source = EXAMPLES / f"{file}.kiln"
    run(KILN, "compile", source, "--kernel", name, *options, "--target", target, "-o", path)
    log = run(PTXAS, "-v", f"-arch={target}", path, "-o", path.with_suffix(".cubin")).stderr
    registers = re.search(r"Used (\d+) registers", log)[1]
    faults = re.findall(r"\b[1-9]\d* bytes spill stores|wgmma.* serialized.*", log)
    print(f"{name:32}{target:8}{registers:>4} registers  {'; '.join(faults)}\n", end="")
    return faults


def check_cubin(scratch):
    cubin = scratch / "pack.cubin"
    run(KILN, "compile", "q8_0.pack", "--emit", "cubin", "-o", cubin)
    if not cubin.read_bytes().startswith(b"\x7fELF"):
        sys.exit("--emit cubin did not give an ELF file")


def check_target(target, scratch):
    """8-bit floats and over 4 KB of parameters may each need a later PTX than the target does."""
    source = scratch / f"{target}.kiln"
    unread = ", ".join(f"x{i}: f32[{', '.join('N' * 64)}]" for i in range(9))
    source.write_text(
        f"kernel short(x: f32[N], out y: f8e4m3[N]):\n{CONVERT}"
        f"kernel long(x: f32[N], out y: f8e4m3[N], {unread}):\n{CONVERT}"
    )
    for kernel in ("short", "long"):
        ptx, cubin = source.with_suffix(".ptx"), source.with_suffix(".cubin")
        command = [KILN, "compile", source, "--kernel", kernel, "--generic", "--target", target]
        run(*command, "-o", ptx)
        run(PTXAS, f"-arch={target}", ptx, "-o", cubin)
    if target in ("sm_87", "sm_90a"):
        run(*command, "--emit", "cubin", "-o", cubin)
        if not cubin.read_bytes().startswith(b"\x7fELF"):
            sys.exit(f"--emit cubin did not give an ELF file for {target}")


def main():
    if not PTXAS:
        print("skipped: ptxas is not installed")
        return SKIPPED
    supported = re.findall(r"sm_\w+", run(PTXAS, "--help").stdout)
    targets = [target for target in TARGETS if target in supported]
    for target in sorted(set(TARGETS) - set(targets)):
        print(f"[  SKIPPED ] assembly.{target}, which this ptxas lacks (0 ms)")

    kernels = {kernel["name"]: kernel for kernel in json.loads(run(KILN, "list", "--json").stdout)}
    everywhere = kernels if "--all" in sys.argv else ON_EVERY_TARGET
    jobs = {(name, target) for name in everywhere for target in targets}
    jobs |= {(name, "sm_90") for name in kernels}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        scratch = Path(folder)
        check_cubin(scratch)
        names = [name for name in TARGETS + OTHER_NAMES if name in supported]
        list(pool.map(lambda name: check_target(name, scratch), names))
        faults = pool.map(lambda job: faults_of(kernels[job[0]], job[1], scratch), sorted(jobs))
        products = [(example, target) for example in PRODUCTS for target in [*targets, "sm_90a"]]
        of_products = pool.map(lambda job: faults_of_product(*job, scratch), products)
        return 1 if any([*faults, *of_products]) else 0


if __name__ == "__main__":
    sys.exit(main())
