"""Every public name of the `kiln` package."""

import copy
import json

import kiln
import numpy as np
import pytest
from kiln import ArgumentError, CacheStatistics, Error, Kernel, Module, Output, Parameter
from reference import KERNELS, near, normal, same

MODULE = Module.from_file(path=KERNELS / "scale.kiln")


def test_modules():
    assert "." in kiln.__version__
    assert MODULE.kernel_names == ("scale", "count", "fill")
    assert {"pack", "unpack"} <= set(Module.from_library(name="q8_0").kernel_names)
    source = "import util\nkernel only(out y: i64[]):\n  grid(1)\n  store(y[()], util.OFFSET)\n"
    only = Module.from_string(source=source, name=str(KERNELS / "only.kiln")).kernel()
    assert isinstance(only, Kernel) and only() == 100
    assert copy.deepcopy(only)() == 100 and "only" in repr(only)


def test_reflection():
    scale = MODULE.kernel(name="scale")
    assert (scale.name, scale.doc, scale.extents) == ("scale", "x * factor + bias.", ("M", "N"))
    assert {k: list(v) for k, v in scale.type_parameters.items()} == {"T": ["f32", "bf16", "i32"]}
    assert scale.parameters[:2] == (
        Parameter("x", "in", "T", ("M", "N"), False, None),
        Parameter(name="bias", kind="in", dtype="f32", shape=("N",), optional=True, default=None),
    )
    assert [p.kind for p in scale.parameters[2:]] == ["out", "out", "scalar", "const", "const"]
    assert [p.default for p in scale.parameters[4:]] == ["1.0", "next_pow2(N)", "False"]
    assert MODULE.kernel("count").parameters[0].kind == "inout"

    assert scale.outputs(M=2, N=7, T="bf16") == [Output("y", "bf16", (2, 7))]
    assert scale.outputs(normal(2, 7), total=...)[1] == Output(
        name="total", dtype="f32", shape=(2,)
    )
    assert scale.constant("WIDTH", normal(2, 7)) == 8
    assert scale.constant("BLOCK", M=1, N=1, BLOCK=16) == 16


def test_calls_and_launches():
    scale, x, bias = MODULE.kernel("scale"), normal(3, 5), normal(5, seed=1)
    result = scale(x, bias, factor=np.float32(2))
    same(result.y, x * 2 + bias)
    near(result.total, (x * 2 + bias).sum(1))
    y, total = scale(x.T[::-1], total=None, NEGATE=True)
    same(y, -x.T[::-1])
    assert total is None
    assert scale.launch(y, None, y, factor=-1, NEGATE=True, stream=0) is None
    same(y, -x.T[::-1])

    counter = np.array(1, np.uint64)
    same(MODULE.kernel("count")(counter, step=2**63, N=3), [0, 0, 0])
    assert counter == 2**63 + 1


def test_options_and_compiling():
    count = MODULE.kernel("count", warps=2, unroll=2, prefetch=False, fixed_extents=["N"])
    ptx = count.compile(N=100, emit="ptx", target="sm_80", generic=True)
    assert ".target sm_80" in ptx and ".reqntid 64" in ptx
    for stage in ("ir", "layout", "thread", "llvm"):
        assert "count" in count.compile(N=100, emit=stage)
    assert json.loads(count.compile(N=100, emit="report"))["warps"] == 2


def test_the_cache_and_tuning():
    fill = MODULE.kernel("fill")
    kiln.clear_cache()
    before = kiln.cache_statistics()
    for size in (33, 33, 35):
        same(fill(N=size, stride=32), np.ones(size))
    after = kiln.cache_statistics()
    assert isinstance(after, CacheStatistics) and after.variants > 0
    counts = ("compiles", "plan_hits", "memory_hits", "disk_hits", "evictions")
    assert [getattr(after, name) - getattr(before, name) for name in counts] == [1, 1, 1, 0, 0]

    report = fill.tune(np.zeros(33, np.int32), 32)
    assert report["trials"][report["best"]]["same_bits"] is True


def test_errors():
    assert issubclass(Error, RuntimeError) and issubclass(ArgumentError, ValueError)
    assert issubclass(kiln.SourceError, Error) and issubclass(ArgumentError, Error)
    with pytest.raises(kiln.SourceError, match=r"mine\.kiln:1:"):
        Module.from_string("kernel", "mine.kiln")
    with pytest.raises(ArgumentError, match="bias"):
        MODULE.kernel("scale")(normal(3, 5), bias=normal(4))

    fill, y = MODULE.kernel("fill"), np.zeros(100, np.int32)
    assert fill.launch_checked(y, 32) == []
    assert len(fill.launch_checked(y, stride=33)) == 1
    with pytest.raises(Error):
        fill.launch_checked(y, 31)
