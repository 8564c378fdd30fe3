"""`linear_logprob` and `linear_divergence` against whole logits in plain PyTorch."""

import kiln
import kiln.torch as kt
import pytest
import reference
import torch
from kiln.torch import _projection
from reference import assert_matches, leaf, targets
from torch.nn.functional import linear
from torch.profiler import ProfilerActivity, profile

WIDTH = 1031


def head(*leading, device="cpu", dtype=torch.float32, size=16):
    """A hidden state, a weight and a bias, of quarters: no projection of them rounds in f32."""
    return [
        (torch.randint(-4, 5, shape) / 4).to(device, dtype).requires_grad_()
        for shape in ((*leading, size), (WIDTH, size), (WIDTH,))
    ]


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(_projection, "_TILE_ROWS", 128)
    monkeypatch.setattr(_projection, "_TILE_ELEMENTS", 128 * 256)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("leading", [(2, 3), (), (0,), (130,)])
@pytest.mark.usefixtures("small_tiles")
def test_linear_logprob(device, dtype, leading):
    inputs = hidden, weight, bias = head(*leading, device=device, dtype=dtype)
    target = targets(*leading, width=WIDTH, device=device)
    actual = kt.linear_logprob(hidden, weight, target, bias=bias, temperature=0.7)
    assert_matches(actual, reference.logprob(linear(*inputs), target, 0.7), inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("beta", "leading"), [(0, (2, 3)), (0.3, (130,)), (1, ()), (0, (0,))])
@pytest.mark.usefixtures("small_tiles")
def test_linear_divergence(device, dtype, beta, leading):
    student = head(*leading, device=device, dtype=dtype)
    teacher = head(*leading, device=device, dtype=dtype, size=8)
    options = {"beta": beta, "temperature": 1.5}
    biases = {"student_bias": student[2], "teacher_bias": teacher[2]}
    actual = kt.linear_divergence(*student[:2], *teacher[:2], **biases, **options)
    expected = reference.divergence(linear(*student), linear(*teacher), **options)
    assert_matches(actual, expected, student)


def test_scoring_and_extras_reach_the_kernels(device):
    (hidden, weight, _), target = head(5, device=device), targets(5, width=WIDTH, device=device)
    options = {"temperature": 0.7, "logit_scale": 2.0, "softcap": 9.0}
    actual = kt.linear_logprob(hidden, weight, target, extras=True, **options)
    logits = linear(hidden, weight)
    mean = reference.scores(logits, *options.values()).mean(-1)
    torch.testing.assert_close(actual.mean_logit, mean.float())
    assert_matches(actual, reference.logprob(logits, target, **options), [hidden, weight])


def test_a_teacher_of_another_dtype(device):
    student, teacher = head(5, device=device, dtype=torch.bfloat16), head(5, device=device)
    actual = kt.linear_divergence(*student[:2], *teacher[:2], beta=0.5)
    expected = reference.divergence(linear(*student[:2]), linear(*teacher[:2]), 0.5)
    assert_matches(actual, expected, student[:2])


def test_autocast_rounds_the_projection_as_pytorch_does(device):
    inputs = hidden, weight = leaf(6, 32, device=device), leaf(WIDTH, 32, device=device)
    target = targets(6, width=WIDTH, device=device)
    with torch.autocast(device, torch.bfloat16):
        actual = kt.linear_logprob(hidden, weight, target)
        distilled = kt.linear_divergence(hidden, weight, -hidden.bfloat16(), weight, beta=0)
        logits = linear(*inputs)
        student = linear(*inputs)
    unrounded = reference.logprob(linear(*inputs), target)[0]
    assert (actual.logprob - unrounded).abs().max() > 1e-2
    assert_matches(actual, reference.logprob(logits, target), inputs, grads=2**-7)
    assert_matches(distilled, reference.divergence(student, -student, 0), inputs, grads=2**-7)


def test_gradients_are_summed_in_f32(device, monkeypatch):
    """Each of 1024 tiles adds 1 to the hidden state's gradient. In bf16 the sum stops at 256."""
    monkeypatch.setattr(_projection, "_TILE_ELEMENTS", 256)
    hidden = torch.zeros(1, 8, dtype=torch.bfloat16, device=device, requires_grad=True)
    weight = torch.full((1024 * 256, 8), 1024.0, dtype=torch.bfloat16, device=device)
    kt.linear_logprob(hidden, weight, torch.tensor([0], device=device)).log_z.backward()
    assert hidden.grad.tolist() == [[1024.0] * 8]


def products(work):
    """The shapes of the matrix products' operands."""
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as trace:
        work()
    names = {"aten::mm": 0, "aten::addmm_": 1}
    return [e.input_shapes[names[e.name] :][:2] for e in trace.events() if e.name in names]


@pytest.mark.parametrize(("trained", "passes"), [((0, 1), 4), ((0,), 3), ((1,), 3)])
def test_only_the_gradients_that_are_needed_are_computed(trained, passes):
    inputs = [x.requires_grad_(i in trained) for i, x in enumerate(head(4)[:2])]
    target = targets(4, width=WIDTH)
    shapes = products(lambda: kt.linear_logprob(*inputs, target).logprob.sum().backward())
    assert sum(m * k * n for (m, k), (_, n) in shapes) == passes * 4 * 16 * WIDTH
    assert max(max(*a, *b) for a, b in shapes) < WIDTH / 2


def test_peak_memory_is_far_below_that_of_the_logits(cuda):
    rows, width = 8192, 151936
    hidden = leaf(rows, 64, device=cuda, dtype=torch.bfloat16)
    weight = leaf(width, 64, device=cuda, dtype=torch.bfloat16)
    target = targets(rows, width=width, device=cuda)
    for loss in (
        lambda: kt.linear_logprob(hidden, weight, target),
        lambda: kt.linear_divergence(hidden, weight, -hidden, weight, beta=0.5),
    ):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        loss()[0].sum().backward()
        assert torch.cuda.max_memory_allocated() - before < rows * width


def test_opcheck(device):
    student, target = head(2, 3, device=device), targets(2, 3, width=WIDTH, device=device)
    options = torch.float32, target, False, 0, None, 0.7, 1.0, None, False
    torch.library.opcheck(torch.ops.kiln.linear_logprob, (*student, *options))
    teacher = [x.detach() for x in head(2, 3, device=device)]
    options = torch.float32, torch.float32, 0.5, 0.7, 1.0, None, 1.0, None, False
    torch.library.opcheck(torch.ops.kiln.linear_divergence, (*student, *teacher, *options))


H, W, TARGET = torch.zeros(2, 4), torch.zeros(8, 4), torch.zeros(2, dtype=torch.int64)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kt.linear_logprob(H, W.T, TARGET), r"'weight' has shape \[4, 8\]"),
        (lambda: kt.linear_logprob(H, W.half(), TARGET), "'weight' has dtype torch.float16"),
        (lambda: kt.linear_logprob(H, W, TARGET, bias=W[0]), r"'bias' has shape \[4\]"),
        (lambda: kt.linear_logprob(H, W, TARGET[None]), r"'target' has shape \[1, 2\]"),
        (lambda: kt.linear_divergence(H, W, H[:1], W, beta=0), "'teacher_hidden' has shape"),
        (lambda: kt.linear_divergence(H, W, H, W[:7], beta=0), "'teacher_weight' has shape"),
        (lambda: kt.linear_divergence(H, W, H, W, beta=-1), "'beta' is -1"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()
