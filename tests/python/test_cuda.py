"""Streams, graphs, and the other CUDA libraries that may share the process."""

import subprocess
import sys

import kiln
import pytest
import torch

SOURCE = """
kernel double(x: f32[N], out y: f32[N]):
    grid(cdiv(N, 1024))
    i = program_id(0) * 1024 + arange(1024)
    store(y[i], 2.0 * load(x[i]))
"""
double = kiln.Module.from_string(SOURCE).kernel()

WITH_TRITON = """
import {first}, {second}
import torch
import triton.language as tl

@triton.jit
def add_one(x, N: tl.constexpr):
    tl.store(x + tl.arange(0, N), tl.load(x + tl.arange(0, N)) + 1)

x = torch.ones(64, device="cuda")
for _ in range(2):
    add_one[(1,)](x, 64)
    x = kiln.Module.from_string({source!r}).kernel()(x)
assert x.tolist() == [10.0] * 64 and kiln.cache_statistics().compiles > 0
"""


def test_a_launch_goes_on_the_current_stream(cuda):
    """A graph holds only what was launched on the stream that it captured."""
    x = torch.ones(3000, device=cuda)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = double(x)
    x.fill_(4)
    graph.replay()
    assert y.tolist() == [8.0] * 3000


def test_a_stream_can_be_given(cuda):
    x, y, side = torch.ones(3000, device=cuda), torch.zeros(3000, device=cuda), torch.cuda.Stream()
    double(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(10**8)
        x.fill_(4)
    double.launch(x, y, stream=side.cuda_stream)
    side.synchronize()
    assert y.tolist() == [8.0] * 3000


def test_a_tensor_left_on_the_host_is_named(cuda):
    with pytest.raises(kiln.ArgumentError, match="'x'"):
        double(torch.ones(8), torch.ones(8, device=cuda))


def test_cupy_on_its_own_stream(cuda):
    cupy = pytest.importorskip("cupy")
    x = cupy.asarray([1.0, 2.0], dtype="float32")
    assert double(x).tolist() == [2.0, 4.0]
    y = cupy.empty_like(x)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        double.launch(x, y)
        stream.end_capture().launch()
        assert y.tolist() == [2.0, 4.0]


@pytest.mark.parametrize(("first", "second"), [("kiln", "triton"), ("triton", "kiln")])
def test_it_shares_a_process_with_triton(cuda, tmp_path, monkeypatch, first, second):
    pytest.importorskip("triton")
    # Both must really compile, each with its own LLVM.
    monkeypatch.setenv("KILN_CACHE_DIR", "")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    program = tmp_path / "program.py"
    program.write_text(WITH_TRITON.format(first=first, second=second, source=SOURCE))
    subprocess.run([sys.executable, program], check=True)
