"""What a launch owes to each library's arrays: wrappers, autograd, immutability and streams."""

import sys
import types

import kiln
import kiln.torch as kt
import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.distributed._functional_collectives import AsyncCollectiveTensor

MODULE = kiln.Module.from_string("""
kernel double[T: (f32, i64)](x: T[N], out y: T[N], inout calls: i32[]?):
    grid(cdiv(N, 64))
    i = program_id(0) * 64 + arange(64)
    store(y[i], load(x[i]) * 2)
    if has(calls):
        atomic_add(calls[()], 1)

kernel total(x: f32[N], out y: f32[]):
    grid(1)
    store(y[()], sum(load(x[arange(64)])))
""")
double, total = map(MODULE.kernel, MODULE.kernel_names)


class Wrapper(torch.Tensor):
    """Has a shape and no memory, as quantised and distributed tensors do."""

    @staticmethod
    def __new__(cls, inner):
        return cls._make_wrapper_subclass(cls, inner.shape, inner.stride(), inner.storage_offset())

    @classmethod
    def __torch_dispatch__(cls, *_arguments, **_named):
        raise NotImplementedError


class Before210(torch.Tensor):
    __dlpack_c_exchange_api__ = None


def test_a_collectives_result_is_awaited_and_then_read_or_written(device):
    whole = AsyncCollectiveTensor(torch.arange(8.0, device=device))
    part, y = whole[2:6], AsyncCollectiveTensor(torch.zeros(6, device=device))
    assert isinstance(part, AsyncCollectiveTensor) and not part.completed
    assert double(part).tolist() == [4, 6, 8, 10] and part.completed
    double.launch(part, y[1:5])
    assert y.tolist() == [0, 4, 6, 8, 10, 0] and y._version > 0
    assert torch.equal(kt.log_softmax(whole[2:6]), kt.log_softmax(whole.elem[2:6]))


def test_subclasses_that_have_memory_are_read():
    class Watched(torch.Tensor):
        __torch_dispatch__ = Wrapper.__torch_dispatch__

    x, y = torch.arange(3.0), torch.empty(3)
    for kind in (torch.nn.Parameter, Watched, Before210):
        double.launch(torch.Tensor._make_subclass(kind, x, True), y.zero_())
        assert y.tolist() == [0, 2, 4]


def freed(device):
    """As FSDP leaves a parameter."""
    whole = torch.ones(8, device=device)
    part = whole[4:]
    whole.untyped_storage().resize_(0)
    return part


def fake(device):
    with FakeTensorMode():
        return torch.ones(8, device=device)[4:]


def nested(layout):
    return torch.nested.nested_tensor([torch.ones(2), torch.ones(2)], layout=layout)


UNREADABLE = {
    "wrapper": (lambda _: Wrapper(torch.ones(8)[4:]), "Wrapper has no memory"),
    "fake": (fake, "FakeTensor has no memory"),
    "freed": (freed, "no memory"),
    "zeros": (lambda device: torch._efficientzerotensor(8, device=device)[4:], "no memory"),
    "null": (lambda device: torch._efficientzerotensor(4, device=device), "no memory"),
    "negated": (lambda device: torch.full((4,), 1j, device=device).conj().imag, "resolve_neg"),
    "conjugated": (lambda device: torch.full((4,), 1j, device=device).conj(), "no dtype"),
    "meta": (lambda _: torch.ones(8, device="meta")[4:], ""),
    "sparse": (lambda device: torch.ones(4, device=device).to_sparse(), ""),
    "csr": (lambda device: torch.ones(2, 2, device=device).to_sparse_csr(), ""),
    "nested": (lambda _: nested(torch.strided), ""),
    "jagged": (lambda _: nested(torch.jagged), ""),
    "lazy": (lambda _: torch.nn.UninitializedParameter(), ""),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_tensor_whose_memory_is_not_its_values_is_refused(device, kind):
    make, reason = UNREADABLE[kind]
    plain = torch.ones(4, device=device)
    double(plain)
    with pytest.raises(kiln.ArgumentError, match=f"'x'.*{reason}"):
        double(make(device))
    with pytest.raises(kiln.ArgumentError, match=f"'y'.*{reason}"):
        double.launch(plain, make(device))


@pytest.mark.parametrize("transform", [torch.vmap, torch.func.grad, torch.func.functionalize])
def test_the_tensors_of_a_transform_are_refused(transform):
    with pytest.raises(kiln.ArgumentError, match="'x'"):
        transform(lambda x: total(x[..., 1:].flatten()))(torch.ones(2, 4))


def test_a_dtensor_is_refused():
    from torch.distributed.tensor import DeviceMesh, DTensor

    dist = torch.distributed
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        x = DTensor.from_local(torch.ones(8), DeviceMesh("cpu", [0]))[4:]
        for call in (double, kt.log_softmax):
            with pytest.raises(kiln.ArgumentError, match=r"'x'.*DTensor.*to_local"):
                call(x)
    finally:
        dist.destroy_process_group()


def test_an_operator_resolves_a_negation_and_refuses_what_is_not_dense():
    x = torch.randn(4, dtype=torch.complex64)
    assert torch.equal(kt.log_softmax(x.conj().imag), kt.log_softmax(-x.imag))
    for tensor in (torch.ones(4).to_sparse(), nested(torch.jagged)):
        with pytest.raises(kiln.ArgumentError, match=r"'x' is .* dense"):
            kt.log_softmax(tensor)


WRITES = {
    "position": lambda x, y: double.launch(x, y),
    "name": lambda x, y: double(y=y, x=x),
    "view": lambda x, y: double.launch(x[1:], y[1:]),
    "detached": lambda x, y: double.launch(x, y.detach()),
    "checked": lambda x, y: double.launch_checked(x, y),
    "before 2.10": lambda x, y: double.launch(x, y.as_subclass(Before210)),
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("is_leaf", [True, False])
def test_autograd_learns_that_a_saved_tensor_was_written(write, is_leaf):
    leaf = torch.ones(4, requires_grad=True)
    saved = leaf if is_leaf else leaf + 1
    loss = saved.square().sum()
    WRITES[write](torch.ones(4), saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_only_what_was_written_gets_a_new_version(device):
    x, y = torch.ones(4, device=device), torch.ones(4, device=device)
    calls = torch.zeros((), dtype=torch.int32, device=device)
    double.outputs(x, y, calls)
    double.compile(x, y, calls)
    with pytest.raises(kiln.ArgumentError):
        double.launch(x[1:], y, calls)
    assert (x._version, y._version, calls._version) == (0, 0, 0)
    double.launch(x, y, calls)
    assert (x._version, y._version, calls._version) == (0, 1, 1)


@pytest.mark.parametrize("kind", [torch.Tensor, Before210])
def test_an_inference_tensor_has_no_version_and_can_be_written(kind):
    with torch.inference_mode():
        y = torch.zeros(2).as_subclass(kind)
    double.launch(torch.ones(2), y)
    assert y.tolist() == [2, 2]


def test_an_operator_tells_autograd_too():
    operator = kt.custom_op("test_libraries::double", double)
    calls = torch.ones((), dtype=torch.int32)
    loss = torch.ones((), requires_grad=True) * calls
    operator(torch.ones(4), calls)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


class Array:
    """A NumPy array behind the interface of JAX 0.12, which exports it as read-only."""

    def __init__(self, values, device="first"):
        self.values, self.dtype = np.array(values), np.array(values).dtype
        self.device = types.SimpleNamespace(platform="cpu", name=device)

    def __array_namespace__(self):
        def empty(shape, dtype, device):
            return type(self)(np.zeros(shape, dtype), device.name)

        return types.SimpleNamespace(empty=empty)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    def __dlpack__(self, **options):
        return np.broadcast_to(self.values, self.values.shape).__dlpack__(**options)


@pytest.mark.parametrize("says_read_only", [True, False])
def test_an_immutable_library_gets_a_new_array_on_the_inputs_device(monkeypatch, says_read_only):
    class Immutable(Array):
        def __dlpack__(self, **options):
            return (super() if says_read_only else self.values).__dlpack__(**options)

    monkeypatch.setitem(sys.modules, "jax", types.SimpleNamespace(Array=Immutable))
    x = Immutable(np.arange(3, dtype=np.float32), device="second")
    y = double(x)
    assert (y.values.tolist(), y.device.name) == ([0, 2, 4], "second")
    for call in (lambda: double(y, x), lambda: double.launch(y, y=x)):
        with pytest.raises(kiln.ArgumentError, match="'y': the array is immutable"):
            call()
    with pytest.raises(kiln.ArgumentError, match=r"'calls'.*(immutable|read-only)"):
        double(x, calls=Immutable(np.int32(0)))
    assert x.values.tolist() == [0, 1, 2]


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    return pytest.importorskip("jax")


def test_jax_gets_results_on_each_inputs_device(jax):
    for device in {*jax.devices(), *jax.devices("cpu")}:
        x = jax.device_put(np.arange(5, dtype=np.float32), device)
        results = [double(x), double(x + 1), total(x), total(x + 1)]
        assert [y.tolist() for y in results] == [[0, 2, 4, 6, 8], [2, 4, 6, 8, 10], 10, 15]
        assert all(isinstance(y, jax.Array) and y.device == device for y in results)
        # No constant of JAX's own was taken for an output.
        assert jax.numpy.zeros((), device=device) == 0
        assert not jax.numpy.zeros(5, device=device).any()
        with pytest.raises(kiln.ArgumentError, match="'y': the array is immutable"):
            double(x, results[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_jax_cannot_give_is_named(jax):
    with pytest.raises(kiln.ArgumentError, match="'x'"):
        jax.jit(double)(jax.numpy.ones(4))
    widen = "kernel widen(x: f32[1], out y: f64[1]):\n  grid(1)\n  store(y[0], f64(load(x[0])))"
    with pytest.raises(kiln.ArgumentError, match=r"output 'y'.*jax_enable_x64"):
        kiln.Module.from_string(widen).kernel()(jax.numpy.ones(1))


class OnStream:
    """Claims to be on a GPU, and keeps the stream that it is asked to be ready on."""

    def __init__(self, stream=None):
        self.values, self.asked = np.ones(4, np.float32), []
        if stream:
            self.__cuda_array_interface__ = {"stream": stream}

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, max_version):
        self.asked.append(stream)
        return self.values.__dlpack__(max_version=max_version)


def test_an_array_is_exported_on_its_own_stream_unless_one_is_given():
    x, y, unnamed = OnStream(0x10), OnStream(0x20), OnStream()
    double.launch(x, y)
    double.launch(unnamed, y)
    double.launch(x, unnamed, stream=0x30)
    double.with_options(stream=0).launch(x, y)
    assert (x.asked, y.asked, unnamed.asked) == ([0x10, 0x30, 1], [0x20, 0x20, 1], [1, 0x30])


def test_pytorch_before_2_10_is_asked_for_its_current_stream(monkeypatch):
    stand_in = OnStream()

    class Old(Before210):
        __dlpack__, __dlpack_device__ = stand_in.__dlpack__, stand_in.__dlpack_device__

    stream = types.SimpleNamespace(cuda_stream=0x40)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _device: stream)
    double.launch(torch.ones(4).as_subclass(Old), torch.ones(4))
    assert stand_in.asked == [0x40]
