"""The losses where naive arithmetic fails, from whole logits, from chunks and from a head."""

from unittest import mock

import exact
import kiln
import kiln.torch as kt
import pytest
import reference
import torch
from reference import assert_norm_near, leaf, project

BF16, INF, NAN = torch.bfloat16, torch.inf, torch.nan
BETAS = [0.0, 1e-9, 1e-4, 0.5, 1 - 1e-4, 1 - 1e-9, 1.0]
SHARE = 1e-3
LOGPROB, DIVERGENCE = (kiln.Module.from_library(name) for name in ("logprob", "divergence"))


def chunks(logits):
    """Three of any widths, of which one may be empty."""
    edges = 0, 1, (logits.shape[1] + 1) // 2, logits.shape[1]
    return [slice(*edges[i : i + 2]) for i in range(3)]


def as_head(logits):
    """One whose projection is exact, and whose bias has the logits' gradient."""
    hidden = torch.zeros(1, 4, device=logits.device)
    return hidden, hidden.new_zeros(logits.shape[1], 4), logits[0]


def whole_logprob(logits, target, **options):
    result = kt.logprob(logits, target, **options)
    grads = (torch.autograd.grad(x.sum(), logits, retain_graph=True)[0] for x in result[:2])
    return *result[:2], *grads


def head_logprob(logits, target, **options):
    hidden, weight, bias = as_head(logits)
    result = kt.linear_logprob(hidden, weight, target, bias=bias, **options)
    grads = (torch.autograd.grad(x.sum(), logits, retain_graph=True)[0] for x in result[:2])
    return *result[:2], *grads


def chunked_logprob(logits, target, **options):
    fold, finish, backward = map(LOGPROB.kernel, ("fold", "finish", "backward"))
    parts, state = [(logits[:, part].clone(), part.start) for part in chunks(logits)], None
    for part, start in parts:
        state = fold(part, target, state, vocab_start=start, **options)
    result, one = finish(state, target), torch.ones(1, device=logits.device)

    def gradient(**upstream):
        shared = {"target": target, "log_z": result.log_z, "state": state, **upstream, **options}
        return torch.cat([backward(x, vocab_start=start, **shared) for x, start in parts], 1)

    grads = gradient(grad_logprob=one), gradient(grad_logprob=0 * one, grad_entropy=one)
    return result.logprob, result.entropy, *grads


def whole_divergence(student, teacher, **options):
    result = kt.divergence(student, teacher, **options)
    return *result, torch.autograd.grad(result[0].sum(), student)[0]


def head_divergence(student, teacher, **options):
    (*s, s_bias), (*t, t_bias) = as_head(student), as_head(teacher)
    result = kt.linear_divergence(*s, *t, student_bias=s_bias, teacher_bias=t_bias, **options)
    return *result, torch.autograd.grad(result[0].sum(), student)[0]


def fused_divergence(student, teacher, **options):
    """The gradient is rounded to bf16, so the logits' own stands in for it."""
    (*s, s_bias), (*t, t_bias) = as_head(student), as_head(teacher)
    heads = [x.bfloat16() for x in (*s, *t)]
    with mock.patch("kiln.torch._projection.has_wgmma", return_value=True):
        result = kt.linear_divergence(*heads, student_bias=s_bias, teacher_bias=t_bias, **options)
        rounded = torch.autograd.grad(result[0].sum(), student)[0]
    grad = whole_divergence(student, teacher, **options)[-1]
    assert not (rounded - grad).double().norm() > 2**-7 * grad.double().norm() + 1e-36
    return *result, grad


def sharded_divergence(student, teacher, beta, **options):
    fold, merge, mix, finish, backward = map(
        DIVERGENCE.kernel, ("fold", "merge", "mix", "finish", "backward")
    )
    parts = [(student[:, part].clone(), teacher[:, part].clone()) for part in chunks(student)]
    shares = {"beta": beta, "one_minus_beta": 1 - beta}
    state, mixtures = merge(torch.stack([fold(*part, **options) for part in parts])), None
    if beta > 0:
        mixtures = torch.stack(
            [mix(*part, state, MIXTURE=3, **shares, **options) for part in parts]
        )
    value, entropy, saved = finish(state, mixtures, SAVED=8, MIXTURE=3, **shares)
    one = torch.ones_like(value)
    grads = [backward(*part, saved, one, SAVED=8, **shares, **options) for part in parts]
    return value, entropy, torch.cat(grads, 1)


@pytest.fixture(params=[whole_logprob, chunked_logprob, head_logprob])
def logprob(request, device):
    def run(logits, target, **options):
        logits = torch.as_tensor(logits, dtype=torch.float32).to(device)[None].requires_grad_()
        results = request.param(logits, torch.tensor([target], device=device), **options)
        return torch.cat(results[:2]).detach().cpu(), *(grad[0].cpu() for grad in results[2:])

    return run


@pytest.fixture(params=[whole_divergence, sharded_divergence, head_divergence, fused_divergence])
def divergence(request, device):
    def run(student, teacher, **options):
        student, teacher = (
            torch.as_tensor(x, dtype=torch.float32).to(device)[None] for x in (student, teacher)
        )
        value, entropy, grad = request.param(student.requires_grad_(), teacher, **options)
        return torch.cat([value, entropy]).detach().cpu(), grad[0].cpu()

    return run


def assert_relatively_near(actual, expected, share=SHARE):
    """Values each by themselves, and a gradient by its norm, down to where an f32 ends."""
    torch.testing.assert_close(actual[0], expected[0].float(), rtol=share, atol=1e-36)
    for mine, theirs in zip(actual[1:], expected[1:], strict=True):
        assert (mine - theirs).norm() <= share * theirs.norm() + 1e-36


def test_a_confident_target(logprob):
    values, grad, _ = logprob([30, 15, 15], 0)
    assert [values[0], grad[0]] == pytest.approx([-6.118e-7, 6.118e-7], rel=1e-3, abs=0)


def test_a_huge_offset(logprob):
    assert logprob([1e8] * 4, 0)[1].tolist() == pytest.approx([0.75, -0.25, -0.25, -0.25])


@pytest.mark.parametrize("beta", BETAS)
def test_equal_rows_have_exactly_nothing(divergence, beta):
    for row in (torch.randn(3001) * 3, [40.0, 0, -INF], [0.3, 12.7, 1, 2], torch.randn(5) + 1e6):
        values, grad = divergence(row, row, beta=beta, temperature=0.7)
        assert values[0] == 0 and not grad.any()


def test_nearly_equal_rows(divergence):
    assert divergence([0, 3], [0, 3.0001], beta=0)[0][0] == pytest.approx(2.25e-10, 1e-2, abs=0)


def test_two_confident_rows(divergence):
    value = divergence([9, -9, -9], [40, -40, -40], beta=0)[0][0]
    assert value == pytest.approx(3.046e-8, rel=1e-3, abs=0)


@pytest.mark.usefixtures("head_path")
def test_logits_are_not_rounded(device):
    hidden = torch.ones(1, 2, dtype=BF16, device=device)
    student = torch.tensor([[32, 0], [32, 0]], dtype=BF16, device=device, requires_grad=True)
    teacher = torch.tensor([[32, 0.125], [32, 0]], dtype=BF16, device=device)
    value = kt.linear_divergence(hidden, student, hidden, teacher, beta=0).divergence
    value.backward()
    assert value.item() == pytest.approx(0.001949, 1e-3)
    assert student.grad.flatten().tolist() == pytest.approx([-0.0312] * 2 + [0.0312] * 2, 4e-3)


def check_against_its_q8_0_copy(hidden, weight, beta):
    """Gives the divergence."""
    student = kt.q8_0_unpack(kt.q8_0_pack(weight), dtype=BF16).requires_grad_()
    inputs = hidden.requires_grad_(), student
    actual = kt.linear_divergence(*inputs, hidden, weight, beta=beta).divergence.mean()
    expected = reference.divergence(project(*inputs), project(hidden, weight), beta)[0].mean()
    assert actual.item() == pytest.approx(expected.item(), rel=SHARE, abs=0)
    for pair in zip(*(torch.autograd.grad(x, inputs) for x in (actual, expected)), strict=True):
        assert_norm_near(*pair, 0.01)
    return actual.item()


@pytest.mark.parametrize("beta", [0, 0.5, 1])
@pytest.mark.usefixtures("head_path")
def test_a_head_against_its_quantised_copy(device, beta):
    hidden, weight = (
        torch.randn(40, 64).to(device, BF16),
        (torch.randn(2048, 64) / 2).to(device, BF16),
    )
    assert check_against_its_q8_0_copy(hidden, weight, beta) < 1e-3


@pytest.mark.slow
def test_a_real_head_against_its_quantised_copy(device, real_model):
    transformers = pytest.importorskip("transformers")
    model = transformers.AutoModel.from_pretrained(real_model, dtype=BF16)
    text = "A kiln is an oven that is hot enough to turn clay into pottery, bricks or tiles. " * 3
    tokens = transformers.AutoTokenizer.from_pretrained(real_model)(text, return_tensors="pt")
    with torch.no_grad():
        hidden, weight = model(**tokens).last_hidden_state, model.embed_tokens.weight.detach()
    assert 1e-5 < check_against_its_q8_0_copy(hidden.to(device), weight.to(device), beta=0) < 1e-2


@pytest.mark.parametrize("dtype", [torch.float32, BF16])
@pytest.mark.parametrize("limit", [None, 0, 10**6])
@pytest.mark.usefixtures("head_path")
def test_an_ignored_row_of_nan_gives_no_gradient(device, dtype, limit):
    hidden = torch.tensor([[1, 0], [NAN, 0]], dtype=dtype, device=device, requires_grad=True)
    weight = torch.eye(2, dtype=dtype, device=device, requires_grad=True)
    target, options = torch.tensor([0, -100], device=device), {"max_saved_bytes": limit}
    kt.linear_logprob(hidden, weight, target, **options).logprob.sum().backward()
    expected = pytest.approx([0.26894, 0, -0.26894, 0], 1e-4 if dtype == torch.float32 else 2**-7)
    assert weight.grad.flatten().tolist() == expected and hidden.grad[1].tolist() == [0, 0]
    for beta in (0, 0.5, 1):
        value = kt.linear_divergence(hidden, weight, -hidden, weight, beta=beta, **options)[0]
        assert torch.autograd.grad(value[0], weight, retain_graph=True)[0].isfinite().all()
        assert torch.autograd.grad(value[1], weight)[0].isnan().all()


@pytest.mark.parametrize("beta", [0, 0.5, 1])
def test_a_row_with_no_loss_gives_no_gradient(device, beta):
    student = torch.zeros(2, 2, device=device, requires_grad=True)
    teacher = torch.tensor([[1, 0], [-INF, -INF]], device=device)
    kt.divergence(student, teacher, beta=beta).divergence[0].backward()
    assert student.grad[0].all() and student.grad[1].tolist() == [0, 0]
    logits, target = teacher.requires_grad_(), torch.zeros(2, dtype=torch.long, device=device)
    sum(field[0] for field in kt.logprob(logits, target)[:3]).backward()
    assert logits.grad[1].tolist() == [0, 0]


def random_rows(count=12, width=24):
    """Diffuse and confident ones, at any offset and temperature."""
    for i in range(count):
        row = torch.randn(width) * [0.1, 3][i % 2]
        row[torch.randint(width, ())] += [0, 12, 25, 60][i % 4]
        temperature = [1.0, 2.0**-10, 0.75][i % 3]
        yield row * temperature + [0, 0, -300, 0, 1e4][i % 5] * temperature, temperature


def test_logprobs_of_random_rows(logprob):
    for row, temperature in random_rows():
        for target in (row.argmax().item(), row.argmin().item()):
            actual = logprob(row, target, temperature=temperature)
            assert_relatively_near(actual, exact.logprob(row, target, temperature))


@pytest.mark.parametrize("beta", BETAS)
def test_divergences_of_random_rows(divergence, beta):
    for row, temperature in random_rows():
        noise = torch.randn_like(row) * temperature
        for other in (row + noise * 1e-2, row + noise + 7, row.flip(0), 2 * row - row.max()):
            for student, teacher in ((row, other), (other, row)):
                actual = divergence(student, teacher, beta=beta, temperature=temperature)
                assert_relatively_near(
                    actual, exact.divergence(student, teacher, beta, temperature)
                )


@pytest.mark.parametrize("beta", [0, 0.5, 1])
@pytest.mark.parametrize("noise", [1e-5, 1e-3, 0.03, 0.1])
def test_near_rows_of_a_real_width(divergence, beta, noise):
    teacher = torch.randn(50257) * 3
    student = (teacher + torch.randn(50257) * noise).requires_grad_()
    value, entropy = reference.divergence(student, teacher, beta)
    expected = torch.stack([value, entropy]).detach(), torch.autograd.grad(value, student)[0]
    assert_relatively_near(divergence(student.detach(), teacher, beta=beta), expected)


@pytest.mark.parametrize(
    ("logits", "options"),
    [
        ([3e38, -3e38, 0], {"temperature": 2.0**126}),
        ([3e38, -3e38, 3e38], {"temperature": 2.0**-149}),
        ([2.0**-140, 0, -(2.0**-141)], {"temperature": 2.0**-120, "logit_scale": 2.0**20}),
        ([0.001, 0, 0.001], {"temperature": 2.0**-130}),
        ([1, 2, 3], {"temperature": 2.0**100, "logit_scale": 2.0**-100}),
        ([1, 2, 3], {"temperature": 2.0**-100, "logit_scale": 2.0**-100, "softcap": 2.0**100}),
        ([0, 2, -3], {"temperature": 2.0**-140, "softcap": 2.0**-140}),
        ([-3.4028234e38, -3.4028234e38, -3e38], {}),
    ],
)
def test_extreme_logits_and_scalars(logprob, logits, options):
    values, *grads = logprob(logits, 1, **options)
    expected = exact.logprob(torch.tensor(logits, dtype=torch.float32), 1, **options)
    assert_relatively_near([values], expected[:1])
    assert not any(grad.isnan().any() for grad in grads)


@pytest.mark.parametrize("beta", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("student", "teacher", "temperature"),
    [
        ([0, -3e38], [0, 0], 1.0),
        ([3e38, -3e38], [-3e38, 3e38], 2.0**126),
        ([1, 2], [1, 3], 2.0**-140),
    ],
)
def test_extreme_divergences(divergence, student, teacher, temperature, beta):
    rows = (torch.tensor(row, dtype=torch.float32) for row in (student, teacher))
    expected = exact.divergence(*rows, beta, temperature)
    assert_relatively_near(
        divergence(student, teacher, beta=beta, temperature=temperature)[:1], expected[:1]
    )


@pytest.mark.parametrize("trained", [2, 1], ids=["trained", "frozen"])
@pytest.mark.usefixtures("head_path")
def test_a_16_bit_head_with_confident_and_hopeless_targets(device, trained):
    hidden = leaf(140, 16, device=device, dtype=BF16)
    weight = leaf(1031, 16, device=device, dtype=BF16).requires_grad_(trained == 2)
    hidden.detach()[:12] *= 12
    logits, inputs = project(hidden, weight), [hidden, weight][:trained]
    target = torch.where(
        torch.arange(140, device=device) % 2 == 0, logits.argmax(-1), logits.argmin(-1)
    )
    actual = kt.linear_logprob(hidden, weight, target, max_saved_bytes=10**9).logprob
    others = logits.scatter(1, target[:, None], -INF).logsumexp(-1)
    expected = -(others - logits.gather(1, target[:, None])[:, 0]).logaddexp(
        torch.zeros_like(others)
    )
    assert expected.min() < -200 and expected.max() > -1e-8
    torch.testing.assert_close(actual, expected.float(), rtol=SHARE, atol=0)
    mine, theirs = (torch.autograd.grad(x.sum(), inputs) for x in (actual, expected))
    assert_norm_near(mine[0], theirs[0], 0.02, dim=-1)
    assert_norm_near(mine[-1], theirs[-1], 0.01)
