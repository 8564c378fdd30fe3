"""Launches among the streams of PyTorch, CuPy and JAX.

One stream is always held up for long, so that a missing wait gives stale values every time.
"""

import kiln
import pytest
import torch

copy = kiln.Module.from_string("""
kernel copy(out y: f32[N], x: f32[N], trips: i64 = 0):
    "Reads and writes only after `trips` steps, which take some nanoseconds each."
    grid(cdiv(N, 1024))
    delay = u32(1)
    for _ in range(trips):
        delay = delay ^ (delay << 13)  # It never becomes 0.
        delay = delay ^ (delay >> 17)
    i = program_id(0) * 1024 + arange(1024) + i64(delay == u32(0))
    store(y[i], load(x[i]))
""").kernel()
N, CYCLES, TRIPS = 3000, 10**8, 10**7


class Before210(torch.Tensor):
    __dlpack_c_exchange_api__ = None


@pytest.fixture
def cupy(cuda):
    return pytest.importorskip("cupy")


@pytest.fixture
def jax(cuda, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax")


@pytest.fixture
def pair(cuda):
    """Two tensors of zeros. Loading a kernel waits for the GPU, so all are loaded here."""
    x, y = torch.zeros(N, device=cuda), torch.zeros(N, device=cuda)
    copy.launch(y, x, 0)
    write_late(x, 0)
    torch.cuda.synchronize()
    return x, y


def write_late(tensor, value):
    torch.cuda._sleep(CYCLES)
    tensor.fill_(value)


def values(tensor):
    """Read on the library's current stream."""
    return set(tensor.tolist())


@pytest.mark.parametrize("kind", [torch.Tensor, Before210])
@pytest.mark.parametrize("cupy_has_a_stream", [False, True])
def test_an_input_of_pytorch_and_an_output_of_cupy(cupy, pair, kind, cupy_has_a_stream):
    x, y = pair[0].as_subclass(kind), cupy.asarray(pair[1])
    other = cupy.cuda.Stream(non_blocking=True) if cupy_has_a_stream else cupy.cuda.Stream.null
    with other, torch.cuda.stream(torch.cuda.Stream()):
        write_late(x, 1)
        copy.launch(y, x, 0)
        assert values(y) == {1}
        copy.launch(y, x, TRIPS)
        x.fill_(2)
        assert values(y) == {1}


@pytest.mark.parametrize("kind", [torch.Tensor, Before210])
def test_an_input_of_cupy_and_an_output_of_pytorch(cupy, pair, kind):
    x, y = cupy.asarray(pair[0]), pair[1].as_subclass(kind)
    with cupy.cuda.Stream(non_blocking=True) as other, torch.cuda.stream(torch.cuda.Stream()):
        with torch.cuda.stream(torch.cuda.ExternalStream(other.ptr)):
            write_late(pair[0], 1)
        copy.launch(y, x, 0)
        assert values(y) == {1}
        copy.launch(y, x, TRIPS)
        x.fill(0)
        assert values(y) == {1}


def test_pytorch_before_2_10_has_its_current_stream(pair):
    x, y = (tensor.as_subclass(Before210) for tensor in pair)
    with torch.cuda.stream(torch.cuda.Stream()):
        write_late(x, 1)
        copy.launch(y, x, TRIPS)
        assert values(y) == {1}


def test_a_graph_captures_a_launch_on_two_libraries(cupy, pair):
    x, y = pair[0], cupy.asarray(pair[1])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        copy.launch(y, x, 0)
    x.fill_(3)
    graph.replay()
    assert values(y) == {3}


def test_jax_reads_the_finished_result(jax):
    x = jax.numpy.ones(N)
    for step in range(2, 5):
        y = copy(x=x * step, trips=TRIPS)
        assert values(y + 1) == {step + 1} and y.device == x.device


def test_jax_may_drop_an_input_at_once(jax, pair):
    y, clear = pair[1], jax.jit(lambda x: x * 0, donate_argnums=0)
    for step in range(1, 4):
        x = jax.numpy.ones(N) * step
        copy.launch(y, x, TRIPS)
        x = clear(x)
        assert values(x) == {0} and values(y) == {step}


def test_a_launch_waits_for_jaxs_work(jax):
    @jax.jit
    def slowly(x):
        big = jax.numpy.ones((8192, 8192)) * x[0]
        return x * jax.lax.fori_loop(0, 20, lambda _, m: m @ big / 8192, big)[0, 0] + 1

    for _ in range(2):
        assert values(copy(x=slowly(jax.numpy.ones(N)))) == {2}


@pytest.fixture
def green_context(pair):
    """Enters one, and gives a stream from outside it."""
    green_contexts = pytest.importorskip("torch.cuda.green_contexts")
    if not green_contexts.SUPPORTED:
        pytest.skip("needs a PyTorch with green contexts")
    primary_stream = torch.cuda.Stream()
    context = green_contexts.GreenContext.create(num_sms=16, device_id=0)
    context.set_context()
    copy.launch(*pair, 0)
    write_late(pair[0], 0)
    torch.cuda.synchronize()
    yield primary_stream
    torch.cuda.synchronize()
    context.pop_context()


def test_a_green_context_orders_a_launch_with_pytorchs_work(green_context, pair):
    x, y = pair
    write_late(x, 1)
    copy.launch(y, x, 0)
    torch.cuda.synchronize()
    assert values(y) == {1}

    x.fill_(2)
    torch.cuda.synchronize()
    copy.launch(y, x, TRIPS)
    x.fill_(3)
    assert values(y) == {2}


class Foreign:
    """A tensor of a library that is on `stream`. CuPy would leave the green context."""

    def __init__(self, tensor, stream):
        self.__cuda_array_interface__ = {"stream": stream.cuda_stream}
        self.__dlpack_device__ = tensor.__dlpack_device__
        self.__dlpack__ = lambda **_: tensor.__dlpack__(stream=-1)


def test_a_green_context_with_a_stream_of_the_primary_one(green_context, pair):
    (x, y), other = pair, green_context
    write_late(x, 1)
    copy.launch(Foreign(y, other), x, TRIPS)
    x.fill_(2)
    assert values(y) == {1}


def test_a_graph_captures_a_launch_in_a_green_context(green_context, pair):
    x, y = pair
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        copy.launch(y, x, 0)
    x.fill_(4)
    graph.replay()
    assert values(y) == {4}
