"""Launches, compiles and the disk cache, by the host's clock; and the CPU target."""

import functools
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from ..contenders import PYTORCH, TRITON, load_kernel
from ..results import KILN, Measurement
from ..rows import HostRow
from ..tensors import RowWise, as_tuple, empty, exactly, randn, random_logits, random_tokens
from ..timing import RUNS, host_seconds
from . import logprob, q8_0

_DRIVER, _GGUF = "cuLaunchKernel", "gguf"
_LAUNCHES = 200  # Too few to fill the stream's queue.
_CPU_SHAPE = (4096, 4096)
_ADD = """
kernel add(x: f32[N], y: f32[N], out z: f32[N]):
    grid(cdiv(N, 1024))
    i = program_id(0) * 1024 + arange(1024)
    store(z[i], load(x[i]) + load(y[i]))
"""

Measure = Callable[[], Measurement]
# Imports a contender, and returns what makes its vector add.
Adder = Callable[[], Callable[[], Callable[[Tensor, Tensor, Tensor], object]]]


def _median(work: Callable[[], object], runs: int = RUNS) -> Measurement:
    return Measurement(seconds=statistics.median(host_seconds(work) for _ in range(runs)))


def _empty_caches() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="kiln-benchmark-")
    os.environ.update(
        CUDA_CACHE_DISABLE="1", KILN_CACHE_DIR=folder.name, TRITON_CACHE_DIR=folder.name
    )
    return folder


def _first_result(
    work: Callable[[], object], check: Callable[[], None], caches: tempfile.TemporaryDirectory[str]
) -> Measurement:
    with caches:
        torch.cuda.synchronize()
        seconds = host_seconds(work) + host_seconds(torch.cuda.synchronize)
    check()
    return Measurement(seconds=seconds)


def _kiln_adder() -> Callable[[], Callable[..., object]]:
    import kiln

    return lambda: kiln.Module.from_string(_ADD).kernel("add").launch


def _triton_adder() -> Callable[[], Callable[..., object]]:
    from .. import triton_kernels

    return lambda: triton_kernels.add


def _vectors() -> tuple[Tensor, Tensor, Tensor]:
    return randn(1000, dtype=torch.float32), randn(1000, dtype=torch.float32), empty(1000)


def _cpp_launch(build: Path) -> Measurement:
    """The program times Kiln and the bare driver in turns."""
    times = json.loads(subprocess.check_output([build / "bin" / "kiln-launch-benchmark"]))
    return Measurement(
        seconds=times["kiln_seconds"],
        trials={"launch": times["kiln_seconds"], "prepared": times["prepared_seconds"]},
        alongside={_DRIVER: times["driver_seconds"]},
    )


def _seconds_a_call(call: Callable[[], object]) -> Measurement:
    def batch() -> None:
        for _ in range(_LAUNCHES):
            call()

    times = []
    for _ in range(RUNS):
        times.append(host_seconds(batch) / _LAUNCHES)
        torch.cuda.synchronize()
    return Measurement(seconds=statistics.median(times))


def _python_launch(adder: Adder) -> Measure:
    add, (x, y, z) = adder()(), _vectors()
    add(x, y, z)

    def measure() -> Measurement:
        found = _seconds_a_call(functools.partial(add, x, y, z))
        exactly(torch.add)([x, y], [z], True)
        return found

    return measure


def _eager_call(name: str, contender: str = KILN) -> Measure:
    """On so little that the GPU keeps ahead of the host."""
    import kiln.torch as kt

    x, target, amax = random_logits(8, 1024), random_tokens(8, 1024), empty().fill_(16)
    calls: dict[str, Callable[[], object]] = {
        "logprob": lambda: kt.logprob(x, target),
        "log_softmax": lambda: kt.log_softmax(x) if contender == KILN else x.log_softmax(-1),
        "nvfp4_fake_quant": lambda: kt.nvfp4_fake_quant(x, amax),
        "sample": lambda: kt.sample(x, temperature=0.8, top_k=50, top_p=0.9, seed=1),
    }
    calls[name]()
    return functools.partial(_seconds_a_call, calls[name])


def _eager_row(name: str, *peers: str) -> HostRow:
    probes = {who: functools.partial(_eager_call, name, who) for who in (KILN, *peers)}
    return HostRow(f"call/{name}", f"An eager call of `kt.{name}`", probes)


def _first_add(adder: Adder) -> Measure:
    caches, make, (x, y, z) = _empty_caches(), adder(), _vectors()
    return lambda: _first_result(
        lambda: make()(x, y, z), lambda: exactly(torch.add)([x, y], [z], True), caches
    )


def _kiln_logprob(logits: Tensor, target: Tensor) -> object:
    import kiln

    kernel = kiln.Module.from_library("logprob").kernel("forward")
    return logprob.kiln_forward(kernel.launch, logits, target)


def _logprob_inputs() -> tuple[Tensor, Tensor]:
    return random_logits(16, 151936), random_tokens(16, 151936)


def _first_logprob(
    forward: Callable[..., object], caches: tempfile.TemporaryDirectory[str]
) -> Measure:
    inputs, outputs = _logprob_inputs(), list[Tensor]()
    check = functools.partial(RowWise(logprob.forward, absolute=1e-4), inputs, outputs, True)
    return lambda: _first_result(lambda: outputs.extend(as_tuple(forward(*inputs))), check, caches)


def _kiln_cold_logprob() -> Measure:
    caches = _empty_caches()
    _kiln_adder()()(*_vectors())
    return _first_logprob(_kiln_logprob, caches)


def _triton_cold_logprob() -> Measure:
    """Another block size goes first, so that Triton has built the launcher in C already."""
    caches = _empty_caches()
    from .. import triton_kernels

    triton_kernels.logprob(*_logprob_inputs(), block=1024, warps=4)
    return _first_logprob(functools.partial(triton_kernels.logprob, block=4096, warps=8), caches)


def _disk_hit() -> Measure:
    caches = _empty_caches()
    import kiln

    earlier = multiprocessing.get_context("fork").Process(
        target=lambda: _kiln_logprob(*_logprob_inputs())
    )
    earlier.start()
    earlier.join()
    first = _first_logprob(_kiln_logprob, caches)

    def measure() -> Measurement:
        result = first()
        if kiln.cache_statistics().compiles:
            raise RuntimeError("the kernel was compiled, not read from the disk cache")
        return result

    return measure


def _source_to_ptx() -> Measure:
    import kiln

    os.environ["KILN_CACHE_DIR"] = ""

    def compile() -> None:
        kiln.Module.from_library("logprob").kernel("forward").compile(entropy=...)

    return lambda: _median(compile, runs=5)


def _cpu_pack(pack: Callable[[Tensor], Tensor]) -> Measure:
    x = 0.02 * torch.randn(_CPU_SHAPE)
    RowWise(q8_0.pack)([x], [pack(x).view(len(x), -1, 34)], True)
    return lambda: _median(lambda: pack(x), runs=5)


def _kiln_pack(x: Tensor) -> Tensor:
    return q8_0.kiln_pack(load_kernel("q8_0", "pack"), x)


def _gguf_pack(x: Tensor) -> Tensor:
    import gguf

    return torch.from_numpy(gguf.quantize(x.numpy(), gguf.GGMLQuantizationType.Q8_0))


def rows(build: Path) -> list[HostRow]:
    adders = {KILN: _kiln_adder, TRITON: _triton_adder}
    return [
        HostRow(
            "launch/c++",
            "A cached launch from C++",
            {KILN: lambda: functools.partial(_cpp_launch, build)},
        ),
        HostRow(
            "launch/python",
            "A cached launch of a vector add from Python",
            {name: functools.partial(_python_launch, adder) for name, adder in adders.items()},
        ),
        _eager_row("logprob"),
        _eager_row("log_softmax", PYTORCH),
        _eager_row("nvfp4_fake_quant"),
        _eager_row("sample"),
        HostRow(
            "compile/ptx",
            "`logprob.forward`, from source to PTX",
            {KILN: _source_to_ptx},
        ),
        HostRow(
            "compile/result",
            "The same to a first result, cold",
            {KILN: _kiln_cold_logprob, TRITON: _triton_cold_logprob},
        ),
        HostRow(
            "compile/first",
            "A process's first kernel, a vector add, cold",
            {name: functools.partial(_first_add, adder) for name, adder in adders.items()},
        ),
        HostRow(
            "compile/disk",
            "`logprob.forward` from the disk cache, in a new process",
            {KILN: _disk_hit},
        ),
        HostRow(
            "cpu/q8_0.pack",
            "{} x {} `f32` on the CPU".format(*_CPU_SHAPE),
            {
                KILN: functools.partial(_cpu_pack, _kiln_pack),
                _GGUF: functools.partial(_cpu_pack, _gguf_pack),
            },
        ),
    ]
