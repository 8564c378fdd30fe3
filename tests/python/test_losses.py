"""`logprob`, `divergence` and `log_softmax` against plain PyTorch in f64."""

import kiln
import kiln.torch as kt
import pytest
import reference
import torch
from reference import assert_matches, leaf, targets
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

WIDTH = 1031
DTYPES = [torch.float32, torch.bfloat16, pytest.param(torch.float16, marks=pytest.mark.slow)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"temperature": 0.7, "logit_scale": 2, "softcap": 9.0}])
def test_logprob(device, dtype, options):
    logits = leaf(2, 3, WIDTH, device=device, dtype=dtype, scale=3)
    target = targets(2, 3, width=WIDTH, device=device)
    actual = kt.logprob(logits, target, **options)
    assert actual[3:] == (None, None, None)
    assert_matches(actual, reference.logprob(logits, target, **options), [logits], values=2e-5)


@pytest.mark.parametrize("field", ["logprob", "entropy", "log_z"])
def test_one_output_alone_has_its_gradient(device, field):
    logits, target = leaf(4, WIDTH, device=device), targets(4, width=WIDTH, device=device)
    expected = kt.Logprob(*reference.logprob(logits, target))
    assert_matches(
        [getattr(kt.logprob(logits, target), field)], [getattr(expected, field)], [logits]
    )


def test_extras(device):
    logits = leaf(4, WIDTH, device=device, scale=3)
    target = logits.argmax(-1)
    target[1] = logits[1].argmin()
    result = kt.logprob(logits, target.int(), extras=True)
    torch.testing.assert_close(result.log_sum_sq_probs, logits.softmax(-1).square().sum(-1).log())
    torch.testing.assert_close(result.mean_logit, logits.mean(-1))
    assert result.is_top1.tolist() == [True, False, True, True]
    assert not result.mean_logit.requires_grad


@pytest.mark.parametrize("leading", [(), (0,), (2, 0), (2, 1, 2)])
def test_any_leading_dimensions(device, leading):
    x, target = leaf(*leading, WIDTH, device=device), targets(*leading, width=WIDTH, device=device)
    teacher = torch.randn_like(x)
    assert_matches(kt.logprob(x, target), reference.logprob(x, target), [x])
    assert_matches(kt.divergence(x, teacher, beta=0), reference.divergence(x, teacher, 0), [x])
    assert_matches([kt.log_softmax(x)], [x.double().log_softmax(-1)], [x])


@pytest.mark.parametrize("length", [5, 257])
def test_shifted_logits_give_the_bits_of_a_copy(device, length):
    logits, tokens = leaf(2, length, 8, device=device), targets(2, length, width=8, device=device)
    results = []
    for view in (logits[:, :-1], logits[:, :-1].contiguous()):
        logprob = kt.logprob(view, tokens[:, 1:]).logprob
        results.append((logprob, *torch.autograd.grad(logprob.sum(), logits)))
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("width", [8, 9])
def test_shifted_logits_of_any_length_share_their_kernels(device, width):
    def run(rows, length):
        x, tokens = leaf(rows, length, width, device=device), torch.ones(rows, length).long()
        inputs = x[:, :-1], tokens.to(device)[:, 1:]
        assert_matches(kt.logprob(*inputs), reference.logprob(*inputs), [x])
        inputs = x[:, :-1], torch.randn_like(x)[:, :-1]
        assert_matches(kt.divergence(*inputs, beta=1), reference.divergence(*inputs, 1), [x])
        return kiln.cache_statistics().variants

    assert run(2, 5) == run(1, 2) == run(2, 258)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("beta", [0, 0.3, 1.0])
def test_divergence(device, dtype, beta):
    student, teacher = (leaf(2, 3, WIDTH, device=device, dtype=dtype, scale=3) for _ in range(2))
    actual = kt.divergence(student, teacher, beta=beta, temperature=1.5)
    assert torch.autograd.grad(actual[0].sum(), teacher, allow_unused=True, retain_graph=True) == (
        None,
    )
    assert_matches(actual, reference.divergence(student, teacher, beta, 1.5), [student])


def test_divergence_with_each_models_own_scoring_and_dtype(device):
    student = leaf(3, WIDTH, device=device, dtype=torch.bfloat16, scale=3)
    teacher = leaf(3, WIDTH, device=device, scale=3)
    options = {"student_scale": 2, "student_softcap": 7, "teacher_scale": 0.5, "teacher_softcap": 3}
    actual = kt.divergence(student, teacher, beta=0.5, **options)
    assert_matches(actual, reference.divergence(student, teacher, 0.5, **options), [student])


@pytest.mark.parametrize("dtype", DTYPES)
def test_log_softmax(device, dtype):
    x = leaf(2, 3, WIDTH, device=device, dtype=dtype, scale=3)
    eps = torch.finfo(dtype).eps
    y = kt.log_softmax(x)
    assert y.dtype == dtype
    # As in PyTorch, the gradient is worked out from the rounded result.
    assert_matches([y], [x.double().log_softmax(-1)], [x], 16 * eps + 2e-5, 4 * eps + 1e-5)


def test_a_mask_gives_zeros_whatever_the_rows_hold(device):
    x, target = leaf(2, 3, WIDTH, device=device), targets(2, 3, width=WIDTH, device=device)
    mask, teacher = torch.tensor([[1, 0, 1], [0, 0, 1]], device=device), torch.randn_like(x)
    spoilt = torch.zeros_like(x).masked_fill(mask[..., None] == 0, torch.nan)
    expected = [field * mask for field in reference.logprob(x, target)]
    assert_matches(kt.logprob(x + spoilt, target, mask=mask), expected, [x])
    expected = [field * mask for field in reference.divergence(x, teacher, 1)]
    assert_matches(kt.divergence(x + spoilt, teacher, beta=1, mask=mask), expected, [x])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: kt.logprob(x, TARGET).logprob,
        lambda x: kt.linear_cross_entropy(X, x, TARGET),
        lambda x: kt.divergence(x, X, beta=0).divergence,
        kt.log_softmax,
        lambda x: kt.nvfp4_fake_quant(x.repeat(1, 2)),
    ],
)
def test_a_forward_mode_derivative_is_refused(function):
    with pytest.raises(NotImplementedError, match="no forward-mode derivatives"):
        torch.func.jvp(function, (X,), (X + 1,))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="no forward-mode"):
        function(forward_ad.make_dual(X, X + 1))


def test_a_second_derivative_is_refused():
    x = leaf(2, 8)
    (grad,) = torch.autograd.grad(kt.logprob(x, TARGET).logprob.sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        grad.sum().backward()


def test_whatever_traces_a_call_sees_an_operator():
    x = torch.randn(2, 8)
    graph = make_fx(lambda logits: kt.logprob(logits, TARGET).logprob)(X)
    torch.testing.assert_close(graph(x), x.log_softmax(-1)[:, 0])
    torch.testing.assert_close(torch.vmap(kt.log_softmax)(x), x.log_softmax(-1))
    assert kt.logprob(x.to("meta"), TARGET.to("meta")).entropy.is_meta


def test_fast_is_near(device):
    x, target = leaf(4, WIDTH, device=device), targets(4, width=WIDTH, device=device)
    assert_matches(kt.logprob(x, target, fast=True), reference.logprob(x, target), [x])


def test_opcheck(device):
    x, target = leaf(2, 3, WIDTH, device=device), targets(2, 3, width=WIDTH, device=device)
    ops = torch.ops.kiln
    torch.library.opcheck(ops.logprob, (x, target, True, 0, None, 0.7, 1.0, None, False))
    scalars = 0.5, 0.7, 1.0, None, 1.0, None, False
    torch.library.opcheck(ops.divergence, (x, torch.randn_like(x), *scalars))
    torch.library.opcheck(ops.log_softmax, (x, False, None))


X, TARGET = torch.zeros(2, 8), torch.zeros(2, dtype=torch.int64)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kt.logprob(X.double(), TARGET), "'logits' has dtype torch.float64"),
        (lambda: kt.logprob(X.numpy(), TARGET), "'logits' is of type ndarray"),
        (lambda: kt.logprob(X, TARGET.float()), "'target' has dtype torch.float32"),
        (lambda: kt.logprob(X, TARGET[:1]), r"'target' has shape \[1\], but 'logits'"),
        (lambda: kt.logprob(X, TARGET.to("meta")), "'target' is on meta"),
        (lambda: kt.logprob(X, TARGET, temperature=0), "'temperature' is 0"),
        (lambda: kt.logprob(X, TARGET, temperature=None), "'temperature' is of type NoneType"),
        (lambda: kt.logprob(X, TARGET, temperature=X.sum()), "'temperature' is of type Tensor"),
        (lambda: kt.logprob(X, TARGET, softcap=float("nan")), "'softcap' is nan"),
        (lambda: kt.logprob(X, TARGET, vocab_start=3), "'vocab_start' is given"),
        (lambda: kt.divergence(X, X[:, :7], beta=0), r"'teacher' has shape \[2, 7\]"),
        (lambda: kt.divergence(X, X, beta=1.5), "'beta' is 1.5"),
        (lambda: kt.divergence(X, X, beta=0, teacher_scale=-1), "'teacher_scale' is -1"),
        (lambda: kt.log_softmax(X.sum()), r"'x' has shape \[\]"),
        (lambda: kt.log_softmax(X, group="tp"), "'group' is 'tp'"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()
