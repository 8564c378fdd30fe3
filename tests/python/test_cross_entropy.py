"""`cross_entropy` and `linear_cross_entropy` against PyTorch's in f64."""

import kiln
import kiln.torch as kt
import pytest
import reference
import torch
import torch.nn.functional as F
from kiln.torch import _tiling
from reference import assert_matches, count_products, leaf, project, targets

WIDTH = 1031
BF16 = torch.bfloat16
OPTIONS = [
    {},
    {"reduction": "sum", "ignore_index": 7},
    {"reduction": "none", "label_smoothing": 0.1},
    {"label_smoothing": 0.2, "z_loss": 0.01, "temperature": 0.7},
    {"label_smoothing": 0.2, "z_loss": 0.01, "logit_scale": 2.0, "softcap": 9.0},
]


def plain(
    logits,
    target,
    ignore_index=-100,
    reduction="mean",
    label_smoothing=0.0,
    z_loss=0.0,
    token_weight=1.0,
    temperature=1.0,
    logit_scale=1.0,
    softcap=None,
):
    z, counts = reference.scores(logits, temperature, logit_scale, softcap), target != ignore_index
    options = {"ignore_index": ignore_index, "label_smoothing": label_smoothing}
    losses = F.cross_entropy(z.flatten(0, -2), target.flatten(), reduction="none", **options)
    losses = (losses.view(target.shape) + z_loss * z.logsumexp(-1) ** 2 * counts) * token_weight
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / counts.sum()}[reduction]


def some_ignored(*shape, device, ignore_index=-100, **_):
    target = torch.randint(WIDTH, shape, device=device)
    return target.masked_fill(torch.rand(shape, device=device) < 0.2, ignore_index)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(_tiling, "_CHUNK_STEP", 128)
    monkeypatch.setattr(_tiling, "_CHUNK_ELEMENTS", 0)


@pytest.mark.parametrize("options", OPTIONS)
def test_cross_entropy(device, options):
    logits, target = leaf(2, 9, WIDTH, device=device), some_ignored(2, 9, device=device, **options)
    assert_matches(
        [kt.cross_entropy(logits, target, **options)], [plain(logits, target, **options)], [logits]
    )


def check_linear(device, dtype, rows, options, trained=(0, 1)):
    inputs = reference.head(2, rows, width=WIDTH, device=device, dtype=dtype)
    inputs = [x.requires_grad_(i in trained) for i, x in enumerate(inputs[: max(*trained, 1) + 1])]
    target, bias = some_ignored(2, rows, device=device, **options), (*inputs, None)[2]
    options = options | {"token_weight": torch.rand(2, rows, device=device)}
    actual = kt.linear_cross_entropy(*inputs[:2], target, bias=bias, **options)
    expected = plain(project(*inputs), target, **options)
    tolerances = 1e-5 * expected.abs().max().item(), 1e-5 if dtype == torch.float32 else 2**-7
    assert_matches([actual], [expected], [inputs[i] for i in trained], *tolerances)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("rows", [4, 150])
@pytest.mark.parametrize("trained", [(0, 1), (0,), (0, 1, 2)])
@pytest.mark.usefixtures("small_chunks")
def test_linear_cross_entropy(device, trained, rows, options):
    check_linear(device, torch.float32, rows, options, trained)


@pytest.mark.parametrize("options", [OPTIONS[0], pytest.param(OPTIONS[3], marks=pytest.mark.slow)])
@pytest.mark.parametrize("rows", [4, 150])
@pytest.mark.usefixtures("small_chunks", "head_path")
def test_linear_cross_entropy_in_bf16(device, rows, options):
    check_linear(device, BF16, rows, options)


def test_a_loss_scale_comes_before_any_rounding_to_f16(device):
    inputs = reference.head(40, width=WIDTH, device=device, dtype=torch.float16)[:2]
    target, tiny = some_ignored(40, device=device), torch.full((40,), 2.0**-26, device=device)
    actual = kt.linear_cross_entropy(*inputs, target, token_weight=tiny) * 2.0**30
    assert_matches([actual], [16 * plain(project(*inputs), target)], inputs, grads=2**-7)


def test_a_token_weight_may_have_a_gradient(device):
    inputs = reference.head(40, width=WIDTH, device=device)[:2]
    target, weight = some_ignored(40, device=device), leaf(40, device=device)
    actual = kt.linear_cross_entropy(*inputs, target, token_weight=weight)
    assert_matches(
        [actual], [plain(project(*inputs), target, token_weight=weight)], [*inputs, weight]
    )


@pytest.mark.parametrize(("trained", "passes"), [((0, 1), 3), ((0,), 2), ((), 1)])
@pytest.mark.parametrize("label_smoothing", [0, 0.1])
@pytest.mark.usefixtures("small_chunks")
def test_only_the_tokens_that_count_cost_products(trained, passes, label_smoothing):
    inputs = reference.head(400, width=WIDTH, dtype=BF16)[:2]
    inputs = [x.requires_grad_(i in trained) for i, x in enumerate(inputs)]
    target = some_ignored(400, device="cpu")

    def step():
        loss = kt.linear_cross_entropy(*inputs, target, label_smoothing=label_smoothing)
        return trained and loss.backward()

    assert count_products(step) == passes * (target >= 0).sum() * 16 * WIDTH


def test_a_second_backward_pass(device):
    inputs = reference.head(40, width=WIDTH, device=device, dtype=BF16)[:2]
    loss = kt.linear_cross_entropy(*inputs, targets(40, width=WIDTH, device=device))
    first = torch.autograd.grad(4 * loss, inputs, retain_graph=True)
    torch.testing.assert_close(first, [4 * grad for grad in torch.autograd.grad(loss, inputs)])


def both_losses(hidden, weight, target, **options):
    yield kt.cross_entropy(hidden @ weight.T, target, **options)
    for limit in (None, 0):
        yield kt.linear_cross_entropy(hidden, weight, target, max_saved_bytes=limit, **options)


@pytest.mark.parametrize("wrong", [WIDTH, -1, 2**40])
def test_a_target_outside_the_vocabulary_gives_nan(device, wrong):
    inputs = reference.head(2, width=WIDTH, device=device)[:2]
    assert all(
        loss.isnan() for loss in both_losses(*inputs, torch.tensor([3, wrong], device=device))
    )


def test_cross_entropy_never_waits_for_the_gpu(cuda):
    logits, target = leaf(4, WIDTH, device=cuda), some_ignored(4, device=cuda)
    torch.cuda.set_sync_debug_mode("error")
    try:
        kt.cross_entropy(logits, target).backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float32, BF16])
def test_the_mean_of_no_tokens_is_nan_and_has_no_gradient(device, dtype):
    inputs, target = (
        reference.head(2, width=WIDTH, device=device, dtype=dtype)[:2],
        torch.full((2,), -100, device=device),
    )
    for loss in both_losses(*inputs, target):
        assert loss.isnan() and not any(grad.any() for grad in torch.autograd.grad(loss, inputs))
    assert all(loss == 0 for loss in both_losses(*inputs, target, reduction="sum"))


def test_an_ignored_token_may_hold_nan(device):
    logits, target = leaf(3, WIDTH, device=device), targets(3, width=WIDTH, device=device)
    options = {"label_smoothing": 0.1, "z_loss": 0.1}
    spoilt = logits + torch.tensor([[torch.nan], [0], [0]], device=device)
    assert_matches(
        [kt.cross_entropy(spoilt, target, **options)], [plain(logits, target, **options)], [logits]
    )


def test_smoothing_survives_a_large_offset(device):
    logits = (torch.randn(3, WIDTH, device=device) * 16 + 1e7).requires_grad_()
    target = targets(3, width=WIDTH, device=device)
    actual = kt.cross_entropy(logits, target, label_smoothing=0.5)
    assert_matches([actual], [plain(logits, target, label_smoothing=0.5)], [logits])


X, TARGET = torch.zeros(2, 8), torch.zeros(2, dtype=torch.int64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reduction": "batchmean"}, "'reduction' is 'batchmean'"),
        ({"label_smoothing": 1.5}, "'label_smoothing' is 1.5"),
        ({"z_loss": -1}, "'z_loss' is -1"),
        ({"ignore_index": 0.5}, "'ignore_index' is 0.5"),
        ({"token_weight": X}, r"'token_weight' has shape \[2, 8\]"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        kt.cross_entropy(X, TARGET, **options)
    with pytest.raises(kiln.ArgumentError, match=message):
        kt.linear_cross_entropy(X, X, TARGET, **options)
