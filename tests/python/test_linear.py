"""`linear_logprob` and `linear_divergence` against whole logits in plain PyTorch."""

import kiln
import kiln.torch as kt
import pytest
import reference
import torch
from kiln.torch import _products, _tiling
from reference import assert_matches, assert_near, count_products, gradients, leaf, project, targets
from torch.utils.checkpoint import checkpoint

WIDTH = 1031
BF16 = torch.bfloat16
# The weights, the scaled hidden state and the result are each rounded to bf16.
ROUNDINGS = 2**-7


def head(*leading, width=WIDTH, **options):
    return reference.head(*leading, width=width, **options)


def tolerance(dtype):
    return 1e-5 if dtype == torch.float32 else ROUNDINGS


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(_tiling, "_BLOCK_ROWS", 128)
    monkeypatch.setattr(_tiling, "_TILE_ELEMENTS", 128 * 256)
    monkeypatch.setattr(_tiling, "_CHUNK_STEP", 256)
    monkeypatch.setattr(_tiling, "_CHUNK_ELEMENTS", 0)


def check_logprob(device, dtype, leading, fields, trained=(0, 1, 2), **options):
    inputs = [
        x.requires_grad_(i in trained)
        for i, x in enumerate(head(*leading, device=device, dtype=dtype))
    ]
    target = targets(*leading, width=WIDTH, device=device)
    actual = kt.linear_logprob(*inputs[:2], target, bias=inputs[2], temperature=0.7, **options)
    expected = reference.logprob(project(*inputs), target, 0.7)
    torch.testing.assert_close(actual[:3], expected, rtol=0, atol=2e-5, check_dtype=False)
    picked = ([result[i] for i in fields] for result in (actual, expected))
    assert_matches(*picked, [inputs[i] for i in trained], grads=tolerance(dtype))


# The entropy's gradient takes a way of its own.
FIELDS = pytest.mark.parametrize("fields", [(0, 2), (0, 1, 2)], ids=["scaled", "entropy"])


@FIELDS
@pytest.mark.parametrize("leading", [(2, 3), (), (0,), (300,)])
@pytest.mark.usefixtures("small_tiles")
def test_linear_logprob_in_f32(device, leading, fields):
    check_logprob(device, torch.float32, leading, fields)


@FIELDS
@pytest.mark.parametrize("leading", [(2, 3), (0,), (300,)])
@pytest.mark.usefixtures("small_tiles", "head_path")
def test_linear_logprob_in_bf16(device, leading, fields):
    check_logprob(device, BF16, leading, fields)


@FIELDS
@pytest.mark.parametrize("trained", [(0,), (1,), (0, 2)])
@pytest.mark.usefixtures("small_tiles", "head_path")
def test_frozen_inputs(device, trained, fields):
    check_logprob(device, BF16, (300,), fields, trained)


@pytest.mark.parametrize("limit", [0, 10**5, 10**9])
@pytest.mark.usefixtures("small_tiles", "head_path")
def test_any_limit_on_what_is_saved(device, limit):
    check_logprob(device, BF16, (300,), (0,), max_saved_bytes=limit)


@pytest.mark.parametrize("trained", [(0, 1, 2), (0,)])
@pytest.mark.usefixtures("small_tiles")
def test_linear_logprob_in_f16(device, trained):
    check_logprob(device, torch.float16, (300,), (0, 2), trained)


@pytest.mark.parametrize("dtype", [torch.float32, BF16, torch.float16])
@pytest.mark.parametrize("trained", [3, 1], ids=["trained", "frozen"])
@pytest.mark.parametrize(("beta", "leading"), [(0, (2, 3)), (0.3, (300,)), (1, ()), (0, (0,))])
@pytest.mark.usefixtures("small_tiles")
def test_linear_divergence(device, dtype, trained, beta, leading):
    student = [
        x.requires_grad_(i < trained)
        for i, x in enumerate(head(*leading, device=device, dtype=dtype))
    ]
    teacher = head(*leading, device=device, dtype=dtype, size=8)
    options = {"beta": beta, "temperature": 1.5}
    biases = {"student_bias": student[2], "teacher_bias": teacher[2]}
    actual = kt.linear_divergence(*student[:2], *teacher[:2], **biases, **options)
    expected = reference.divergence(project(*student), project(*teacher), **options)
    assert_matches(actual, expected, student[:trained], grads=tolerance(dtype))


@pytest.mark.parametrize("beta", [0, 0.3, 1])
@pytest.mark.usefixtures("small_tiles", "head_path")
def test_each_models_own_scoring(device, beta):
    student, teacher = (head(150, device=device, dtype=BF16)[:2] for _ in range(2))
    options = {"student_scale": 2, "student_softcap": 7, "teacher_scale": 0.5, "teacher_softcap": 3}
    actual = kt.linear_divergence(*student, *teacher, beta=beta, **options)
    expected = reference.divergence(project(*student), project(*teacher), beta, **options)
    assert_matches(actual, expected, student, grads=ROUNDINGS)


@pytest.mark.usefixtures("head_path")
def test_scoring_and_extras_reach_the_kernels(device):
    hidden, weight, _ = head(20, device=device, dtype=BF16)
    logits, target = project(hidden, weight), targets(20, width=WIDTH, device=device)
    target[10:] = logits[10:].argmax(-1)
    options = {"temperature": 0.7, "logit_scale": 2.0, "softcap": 9.0}
    actual = kt.linear_logprob(hidden, weight, target, extras=True, **options)
    scores = reference.scores(logits, *options.values())
    torch.testing.assert_close(actual.mean_logit, scores.mean(-1).float())
    squares = scores.softmax(-1).square().sum(-1)
    torch.testing.assert_close(actual.log_sum_sq_probs, squares.log().float())
    assert torch.equal(actual.is_top1, logits.argmax(-1) == target)
    expected = reference.logprob(logits, target, **options)
    assert_matches(actual[:1], expected[:1], [hidden, weight], grads=ROUNDINGS)


@pytest.mark.usefixtures("head_path")
def test_tokens_that_a_bias_rules_out(device):
    inputs = hidden, weight, bias = head(6, device=device, dtype=BF16)
    bias.detach()[256:600] = -torch.inf
    target = torch.tensor([0, 1, 700, -100, 255, 1030], device=device)
    actual = kt.linear_logprob(hidden, weight, target, bias=bias)
    logits = project(*inputs).clamp(min=-1e4)
    torch.testing.assert_close(actual.entropy, reference.logprob(logits, target)[1].float())
    assert_matches(actual[:1], reference.logprob(logits, target)[:1], inputs, grads=ROUNDINGS)


@pytest.mark.parametrize(
    "dtypes", [(torch.float32, BF16), (BF16, torch.float32), (torch.float16, BF16)]
)
def test_mixed_dtypes_are_widened(device, dtypes):
    inputs = (
        leaf(20, 16, device=device, dtype=dtypes[0]),
        leaf(WIDTH, 16, device=device, dtype=dtypes[1]),
    )
    target, teacher = targets(20, width=WIDTH, device=device), head(20, device=device)[:2]
    assert_matches(
        kt.linear_logprob(*inputs, target)[:1],
        reference.logprob(project(*inputs), target)[:1],
        inputs,
    )
    actual = kt.linear_divergence(*inputs, *teacher, beta=0.5)
    assert_matches(actual, reference.divergence(project(*inputs), project(*teacher), 0.5), inputs)


def test_autocast_rounds_the_factors_and_not_the_logits(device):
    inputs = hidden, weight = leaf(6, 32, device=device), leaf(WIDTH, 32, device=device)
    target = targets(6, width=WIDTH, device=device)
    with torch.autocast(device, BF16):
        actual = kt.linear_logprob(hidden, weight, target)
        distilled = kt.linear_divergence(hidden, weight, -hidden.bfloat16(), weight, beta=0)
    logits, student = (project(hidden.bfloat16(), weight.bfloat16()) for _ in range(2))
    assert_matches(actual, reference.logprob(logits, target), inputs, grads=ROUNDINGS)
    assert_matches(distilled, reference.divergence(student, -student, 0), inputs, grads=ROUNDINGS)


@pytest.mark.usefixtures("head_path")
def test_logits_can_be_rounded_as_a_plain_projection_does(device):
    inputs = hidden, weight, bias = head(6, device=device, dtype=BF16, size=64)
    hidden.detach().mul_(15)
    target, exact = targets(6, width=WIDTH, device=device), project(*inputs)
    logits = exact + (exact.float().bfloat16() - exact).detach()
    actual = kt.linear_logprob(hidden, weight, target, bias=bias, logits_dtype=BF16)
    assert (actual.logprob - reference.logprob(exact, target)[0]).abs().max() > 1e-2
    assert_matches(actual[:1], reference.logprob(logits, target)[:1], inputs, grads=ROUNDINGS)
    biases = {"student_bias": bias, "teacher_bias": -bias}
    actual = kt.linear_divergence(
        hidden, weight, -hidden, weight, beta=0, **biases, logits_dtype=BF16
    )
    torch.testing.assert_close(actual[0], reference.divergence(logits, -logits, 0)[0].float())


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.usefixtures("small_tiles", "head_path")
def test_a_mask_gives_zeros_whatever_the_rows_hold(device, share):
    inputs = hidden, weight = head(2, 30, device=device, dtype=BF16)[:2]
    mask, target = (
        torch.rand(2, 30, device=device) < share,
        targets(2, 30, width=WIDTH, device=device),
    )
    spoilt = hidden.masked_fill(~mask[..., None], torch.nan)

    def masked(fields):
        return [field * mask for field in fields]

    actual = kt.linear_logprob(spoilt, weight, target, mask=mask.long())
    assert not actual.entropy[~mask].any()
    expected = masked(reference.logprob(project(*inputs), target))
    assert_matches(actual[:3:2], expected[::2], inputs, grads=ROUNDINGS)
    spoilt = hidden.masked_fill(~mask[..., None], torch.nan)
    actual = kt.linear_divergence(spoilt, weight, -spoilt, weight, beta=0.5, mask=mask)
    logits = project(*inputs)
    assert_matches(
        actual, masked(reference.divergence(logits, -logits, 0.5)), inputs, grads=ROUNDINGS
    )


def test_gradients_are_summed_in_f32(device, monkeypatch):
    """Each of 1024 tiles adds 1 to the hidden state's gradient. In bf16 the sum stops at 256."""
    monkeypatch.setattr(_tiling, "_TILE_ELEMENTS", 256)
    hidden = torch.zeros(1, 8, dtype=BF16, device=device, requires_grad=True)
    weight = torch.full((1024 * 256, 8), 1024.0, dtype=BF16, device=device, requires_grad=True)
    target = torch.tensor([0], device=device)
    kt.linear_logprob(hidden, weight, target, max_saved_bytes=0).log_z.backward()
    assert hidden.grad.tolist() == [[1024.0] * 8]


def test_the_product_for_an_older_pytorch(device):
    a, b, _ = (x.detach() for x in head(130, device=device, dtype=BF16, size=72))
    total = torch.ones(130, WIDTH, device=device)
    _products._MULTIPLY.launch(a, b.T, total, total)
    assert torch.equal(total.double(), project(a, b) + 1)


LOSSES = {
    "logprob": lambda h, w, t, **options: kt.linear_logprob(h, w, t, **options).logprob.sum(),
    "divergence": lambda h, w, _, **options: kt.linear_divergence(h, w, -h, w, beta=0.5, **options)[
        0
    ].sum(),
}


@pytest.mark.parametrize(
    ("loss", "trained", "rows", "options", "passes"),
    [
        ("logprob", (0, 1), 16, {}, 3),
        ("logprob", (1,), 16, {}, 2),
        ("logprob", (0,), 64, {}, 2),
        ("logprob", (0, 1), 64, {}, 3.75),
        ("logprob", (0, 1), 16, {"max_saved_bytes": 0}, 4),
        ("logprob", (0, 1), 64, {"max_saved_bytes": 32 * WIDTH * 2}, 3.5),
        ("logprob", (0, 1), 32, {"mask": torch.arange(32) % 2}, 1.5),
        ("divergence", (0, 1), 16, {}, 4),
        ("divergence", (0,), 64, {}, 3),
        ("divergence", (0, 1), 16, {"max_saved_bytes": 0}, 6),
        ("divergence", (0, 1), 32, {"mask": torch.arange(32) % 2}, 2),
    ],
)
def test_the_count_of_products(loss, trained, rows, options, passes):
    inputs = [x.requires_grad_(i in trained) for i, x in enumerate(head(rows, dtype=BF16)[:2])]
    target = targets(rows, width=WIDTH)
    count = count_products(lambda: LOSSES[loss](*inputs, target, **options).backward())
    assert count == passes * rows * 16 * WIDTH


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("limit", "most"), [(0, 0), (10**4, 10**4), (None, 16 * WIDTH * 2)])
def test_no_more_is_saved_than_the_limit(loss, limit, most):
    (hidden, weight, _), saved = head(64, dtype=BF16), []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda x: x):
        LOSSES[loss](hidden, weight, targets(64, width=WIDTH), max_saved_bytes=limit)
    assert most / 2 <= sum(x.nbytes for x in saved if x.shape[-1] == WIDTH) <= most


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("trained", [2, 1], ids=["trained", "frozen"])
def test_a_second_backward_pass_and_a_checkpoint(device, loss, trained):
    inputs = [
        x.requires_grad_(i < trained) for i, x in enumerate(head(20, device=device, dtype=BF16)[:2])
    ]
    target, leaves = targets(20, width=WIDTH, device=device), inputs[:trained]
    value = LOSSES[loss](*inputs, target)
    first = torch.autograd.grad(value, leaves, retain_graph=True)
    again = [grad / 4 for grad in torch.autograd.grad(4 * value, leaves)]
    checkpointed = checkpoint(LOSSES[loss], *inputs, target, use_reentrant=False)
    for grads in (again, torch.autograd.grad(checkpointed, leaves)):
        torch.testing.assert_close(grads, first, rtol=0, atol=0)


def test_a_result_may_be_changed_in_place(device):
    inputs, target = head(2, 3, device=device)[:2], targets(2, 3, width=WIDTH, device=device)
    actual = kt.linear_logprob(*inputs, target).logprob.mul_(2)
    assert_matches([actual], [2 * reference.logprob(project(*inputs), target)[0]], inputs)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.usefixtures("small_tiles", "head_path")
def test_a_new_batch_size_compiles_nothing(device, loss):
    def run(rows):
        hidden, weight, _ = head(rows, device=device, dtype=BF16)
        LOSSES[loss](hidden, weight, targets(rows, width=WIDTH, device=device)).backward()
        return kiln.cache_statistics().variants

    assert run(3) == run(1) == run(17) == run(300)


def test_a_token_has_the_same_bits_alone_and_with_gradients(cuda):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs sm_90")
    hidden = leaf(4096, 1024, device=cuda, dtype=BF16)
    weight = leaf(50257, 1024, device=cuda, dtype=BF16, scale=0.1)
    target, rows = torch.randint(50257, (4096,), device=cuda), [0, 1023, 1024, 4095]
    trained = kt.linear_logprob(hidden, weight, target)
    frozen = kt.linear_logprob(hidden, weight.detach(), target, extras=True)
    with torch.no_grad():
        assert torch.equal(kt.linear_logprob(hidden, weight, target).logprob, trained.logprob)
        alone = torch.stack([kt.linear_logprob(hidden[i], weight, target[i])[0] for i in rows])
    assert torch.equal(frozen.logprob, trained.logprob) and torch.equal(
        alone, trained.logprob[rows]
    )

    kernel, inputs = kiln.Module.from_library("head").kernel, (hidden[rows].cpu(), weight.cpu())
    target = target[rows].cpu()
    parts, picked = (kernel(name)(*inputs, None, target) for name in ("fold", "pick"))
    state, on_cpu = kernel("merge")(parts, picked, target, V=50257), torch.empty(2, 4)
    kiln.Module.from_library("logprob").kernel("finish").launch(state, target, *on_cpu)
    assert torch.equal(on_cpu[0], alone.cpu())


def test_peak_memory_is_far_below_that_of_the_logits(cuda):
    rows, width = 16384, 151936
    hidden = leaf(rows, 64, device=cuda, dtype=BF16)
    weight = leaf(width, 64, device=cuda, dtype=BF16)
    target = targets(rows, width=width, device=cuda)
    for loss in LOSSES.values():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        loss(hidden, weight, target).backward()
        assert torch.cuda.max_memory_allocated() - before < rows * width


@pytest.mark.parametrize("loss", [*LOSSES, "cross_entropy"])
def test_a_captured_graph_follows_a_new_mask(cuda, loss):
    inputs, target = head(40, device=cuda, dtype=BF16)[:2], torch.randint(WIDTH, (40,), device=cuda)
    mask = torch.ones(40, dtype=torch.bool, device=cuda)

    def step():
        if loss in LOSSES:
            value = LOSSES[loss](*inputs, target, mask=mask)
        else:
            value = kt.linear_cross_entropy(*inputs, target.masked_fill(~mask, -100))
        return value.detach(), *torch.autograd.grad(value, inputs)

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        captured = step()
    mask[::3] = False
    inputs[0].detach()[::3] = torch.nan
    graph.replay()
    for actual, expected in zip(captured, step(), strict=True):
        assert_near(actual, expected, ROUNDINGS)


def supported_logprob(logits, target, support, scored):
    outside = torch.ones_like(logits, dtype=torch.bool)
    if support is not None:
        outside = outside.scatter(-1, torch.where(support < 0, target[..., None], support), False)
        logits = logits.masked_fill(outside, -torch.inf)
    log_p = logits.log_softmax(-1)
    scores = log_p.gather(-1, torch.where(scored < 0, target[..., None], scored))
    return log_p.gather(-1, target[..., None])[..., 0], scores.masked_fill(scored < 0, 0)


@pytest.mark.parametrize("dtype", [torch.float32, BF16])
@pytest.mark.parametrize("has_support", [False, True])
@pytest.mark.usefixtures("small_tiles")
def test_supports_and_scores(device, dtype, has_support):
    inputs = hidden, weight, bias = head(2, 70, device=device, dtype=dtype)
    ids = torch.randint(WIDTH, (2, 70, 6), device=device)
    ids[..., 4], ids[0, :, 5] = ids[..., 1], -1  # A repeat, and padding.
    target, support, scored = ids[..., 0], ids if has_support else None, ids[..., [1, 4, 0, 5]]
    options = {"support_ids": support, "score_ids": scored, "temperature": 0.7, "softcap": 9.0}
    actual = kt.linear_logprob(hidden, weight, target, bias=bias, **options)
    scores = reference.scores(project(*inputs), 0.7, softcap=9.0)
    expected = (
        *supported_logprob(scores, target, support, scored),
        reference.logprob(scores, target)[1],
    )
    assert isinstance(actual, kt.ScoredLogprob)
    fields = actual.logprob, actual.score_logprob, actual.entropy
    assert_matches(fields, expected, inputs, grads=tolerance(dtype))


def test_a_support_far_below_the_top_keeps_its_precision(device):
    hidden = torch.ones(1, 1, device=device)
    weight = torch.tensor([[1000.0], [0.0], [-15.0]], device=device, requires_grad=True)
    ids = torch.tensor([[1, 2]], device=device)
    result = kt.linear_logprob(hidden, weight, ids[:, 0], support_ids=ids)
    assert isinstance(result, kt.Logprob) and result.logprob.item() == pytest.approx(
        -3.059e-7, 1e-3
    )
    grad = torch.autograd.grad(result.logprob, weight)[0].flatten()
    assert grad.tolist() == pytest.approx([0, 3.059e-7, -3.059e-7], rel=1e-3, abs=1e-15)


def test_a_masked_row_has_no_scores(device):
    (hidden, weight, _), ids = head(2, device=device), torch.tensor([[1, 2]] * 2, device=device)
    mask = torch.tensor([False, True], device=device)
    result = kt.linear_logprob(hidden, weight, ids[:, 0], support_ids=ids, score_ids=ids, mask=mask)
    assert result.logprob[0] == 0 and not result.score_logprob[0].any()
    assert result.score_logprob[1].exp().sum().item() == pytest.approx(1)
    assert not gradients([result.logprob, result.score_logprob], [hidden])[0][0].any()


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
        (lambda: kt.linear_logprob(H, W.double(), TARGET), "'weight' has dtype torch.float64"),
        (lambda: kt.linear_logprob(H, W, TARGET, bias=W[0]), r"'bias' has shape \[4\]"),
        (lambda: kt.linear_logprob(H, W, TARGET[None]), r"'target' has shape \[1, 2\]"),
        (lambda: kt.linear_logprob(H, W, TARGET, mask=H), r"'mask' has shape \[2, 4\]"),
        (lambda: kt.linear_logprob(H, W, TARGET, score_ids=TARGET), "'score_ids' has shape"),
        (lambda: kt.linear_logprob(H, W, TARGET, support_ids=H), "'support_ids' has dtype"),
        (lambda: kt.linear_logprob(H, W, TARGET, max_saved_bytes=-1), "'max_saved_bytes' is -1"),
        (lambda: kt.linear_logprob(H, W, TARGET, logits_dtype="bf16"), "'logits_dtype' is bf16"),
        (lambda: kt.linear_divergence(H, W, H[:1], W, beta=0), "'teacher_hidden' has shape"),
        (lambda: kt.linear_divergence(H, W, H, W[:7], beta=0), "'teacher_weight' has shape"),
        (lambda: kt.linear_divergence(H, W, H, W, beta=-1), "'beta' is -1"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(kiln.ArgumentError, match=message):
        call()
