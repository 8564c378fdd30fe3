"""The `kiln` package by itself, on NumPy's arrays."""

import copy
import json
import subprocess
import sys
import threading

import kiln
import numpy as np
import pytest
import torch

SOURCE = '''
const BLOCK = 128

kernel scale[T: (f32, f16)](x: T[M, N], out y: T[M, N], factor: f32 = 2.0):
    """Multiplies by a factor."""
    grid(cdiv(N, BLOCK), M)
    i = program_id(0) * BLOCK + arange(BLOCK)
    store(y[program_id(1), i], T(f32(load(x[program_id(1), i])) * factor))

kernel split(x: i32[N], out half: i32[N // 2], out rest: i32[]?, inout calls: i32[]?):
    grid(1)
    i = arange(BLOCK)
    store(half[i], load(x[i]))
    if has(rest):
        store(rest[()], sum(load(x[N // 2 + i])))
    if has(calls):
        atomic_add(calls[()], 1)

kernel fill(out y: u64[N], stream: u64):
    grid(1)
    store(y[arange(BLOCK)], stream)

kernel gather(x: f32[N], index: i64[1], out y: f32[1]):
    grid(1)
    store(y[0], load(x[load(index[0])]))
'''
MODULE = kiln.Module.from_string(SOURCE)
scale, split, fill, gather = map(MODULE.kernel, MODULE.kernel_names)
X = np.arange(3 * 200, dtype=np.float32).reshape(3, 200)


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_a_call_allocates_its_output_in_the_library_of_its_input():
    y = scale(X, factor=0.5)
    assert isinstance(y, np.ndarray)
    np.testing.assert_array_equal(y, X / 2)
    assert torch.equal(scale(torch.from_numpy(X)), torch.from_numpy(X * 2))


@pytest.mark.parametrize("view", [X.T, X[::-1, 1::3], np.broadcast_to(X[:1], (4, 200)), X[:0]])
def test_any_strides(view):
    np.testing.assert_array_equal(scale(view), view * 2)


def test_launch_writes_the_callers_tensor_from_any_producer():
    y = torch.zeros(3, 200)
    assert scale.launch(Legacy(X), y, np.float32(3)) is None
    np.testing.assert_array_equal(y, X * 3)
    assert scale(X, y, 4) is y
    np.testing.assert_array_equal(y, X * 4)


def test_several_outputs_make_a_named_tuple_and_none_leaves_one_out():
    x, calls = np.arange(7, dtype=np.int32), np.zeros((), np.int32)
    result = split(x, calls=calls)
    assert (result.half.tolist(), result.rest, calls) == ([0, 1, 2], 18, 1)
    assert split(x, rest=None).rest is None


def test_extents_by_name_and_a_parameter_that_shadows_an_option():
    assert fill(N=2, stream=2**64 - 1).tolist() == [2**64 - 1] * 2


def test_reflection():
    assert MODULE.kernel_names == ("scale", "split", "fill", "gather")
    assert (scale.name, scale.doc) == ("scale", "Multiplies by a factor.")
    assert (scale.extents, scale.type_parameters) == (("M", "N"), {"T": ("f32", "f16")})
    assert scale.parameters[1:] == (
        kiln.Parameter("y", "out", "T", ("M", "N"), optional=False, default=None),
        kiln.Parameter("factor", "scalar", "f32", (), optional=False, default="2.0"),
    )
    assert (scale.constant("BLOCK"), scale.constant("BLOCK", BLOCK=64)) == (128, 64)
    assert scale.outputs(M=2, N=5, T="f16") == [kiln.Output("y", "f16", (2, 5))]
    assert [output.shape for output in split.outputs(N=9, rest=...)] == [(4,), ()]


def test_a_copied_model_keeps_its_kernel():
    assert copy.deepcopy({"kernel": scale})["kernel"] is scale


def test_compile_needs_no_tensors():
    assert ".target sm_80" in scale.compile(T="f16", target="sm_80")
    assert json.loads(scale.compile(emit="report"))


def test_tune_leaves_the_tensors_alone(device):
    x, calls = torch.arange(7, device=device).int(), torch.zeros((), device=device).int()
    report = split.tune(x, x.new_empty(3), None, calls)
    assert all(trial["same_bits"] for trial in report["trials"])
    assert calls == 0


def test_a_checked_launch_finds_a_bad_index():
    y = np.empty(1, np.float32)
    assert gather.launch_checked(X[0], np.array([5]), y) == []
    with pytest.raises(kiln.Error, match="200"):
        gather.launch_checked(X[0], np.array([200]), y)


def test_new_batch_sizes_and_scalars_reuse_the_code():
    scale(X)
    before = kiln.cache_statistics()
    for rows in range(4, 10):
        scale(np.ones((rows, 200), np.float32), factor=rows)
    after = kiln.cache_statistics()
    assert (after.variants, after.memory_hits) == (before.variants, before.memory_hits + 6)


def test_threads_launch_together():
    results = {}
    threads = [
        threading.Thread(target=lambda n=n: results.update({n: scale(X, factor=n)}))
        for n in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for n in range(8):
        np.testing.assert_array_equal(results[n], X * n)


def test_arguments_are_not_kept():
    x = X.copy()
    references = sys.getrefcount(x)
    scale(x)
    with pytest.raises(kiln.ArgumentError):
        scale.launch(x, x)
    assert sys.getrefcount(x) == references


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scale(X.astype(np.float64)), "'x' has dtype f64"),
        (lambda: scale(X.astype(np.complex64)), "'x': Kiln has no dtype"),
        (lambda: scale(X.astype(">f4")), "'x' cannot be read"),
        (lambda: scale(X[0]), r"'x' has shape \[200\]"),
        (lambda: scale([1.0]), "'x': a value of type 'list'"),
        (lambda: scale(torch.ones(2, 2, device="meta")), "'x'"),
        (lambda: scale(torch.ones(2, 2).to_sparse()), "'x'"),
        (lambda: scale(X, np.broadcast_to(X, X.shape)), "'y' is read-only"),
        (lambda: scale(X, 0.5), "'y' is 0.5"),
        (lambda: scale(X, x=X), "'x' is given twice"),
        (lambda: scale(X, None, 1.0, 2.0), "3 parameters, but 4"),
        (lambda: scale(X, factr=1.0), "'factr'"),
        (lambda: scale(X, T="float"), "'T': 'float' is not a dtype"),
        (lambda: scale(X, stream="side"), "'stream' is 'side'"),
        (lambda: scale(M=1, N=1), "'x' is missing"),
        (lambda: scale.launch(X), "'y' is missing"),
        (lambda: scale.compile(emit="sass"), "'emit' is 'sass'"),
        (lambda: fill(N=1, stream=2**64), "'stream': the integer does not fit"),
        (lambda: fill(stream=1), "extent 'N' has no value"),
        (lambda: MODULE.kernel("scales"), "'scales'"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()


def test_an_output_that_numpy_cannot_hold_is_named():
    unpack = kiln.Module.from_library("q8_0").kernel("unpack")
    with pytest.raises(kiln.ArgumentError, match="output 'y', of dtype bf16"):
        unpack(Legacy(np.zeros((1, 1, 34), np.uint8)))


def test_files_and_their_errors(tmp_path):
    path = tmp_path / "naïve.kiln"
    with pytest.raises(kiln.SourceError, match="naïve"):
        kiln.Module.from_file(path)
    path.write_text(SOURCE)
    np.testing.assert_array_equal(kiln.Module.from_file(path).kernel("scale")(X), X * 2)
    path.write_bytes(b"kernel f(: # \xff")
    with pytest.raises(kiln.SourceError, match=r"kiln:1:\d+: error"):
        kiln.Module.from_file(path)


def test_it_does_not_import_pytorch_and_may_come_first():
    program = "import sys, kiln; assert not {'torch', 'numpy'} & sys.modules.keys(); import torch"
    subprocess.run([sys.executable, "-c", program], check=True)
