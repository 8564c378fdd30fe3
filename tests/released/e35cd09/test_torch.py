"""Every public name of `kiln.torch`, against plain PyTorch in float64."""

import kiln
import kiln.torch as kt
import pytest
import reference
import torch
import torch.distributed as dist
from reference import KERNELS, near, normal, same

torch.set_num_threads(1)
TARGET = torch.tensor([[5, -100, 47], [0, 9, 9]])
SCALARS = {"temperature": 0.7, "logit_scale": 1.5, "softcap": 5.0}
MODELS = {
    "temperature": 0.7,
    "student_scale": 1.5,
    "student_softcap": 5.0,
    "teacher_scale": 0.5,
    "teacher_softcap": 4.0,
}


def leaf(*shape, seed=0):
    return torch.from_numpy(normal(*shape, seed=seed) / 2).requires_grad_()


def head(seed):
    return leaf(2, 3, 8, seed=seed), leaf(48, 8, seed=seed + 1), leaf(48, seed=seed + 2)


def project(hidden, weight, bias):
    return hidden.double() @ weight.double().T + bias.double()


def scores(logits, temperature=1.0, logit_scale=1.0, softcap=None):
    z = logits.double() * logit_scale
    return (softcap * torch.tanh(z / softcap) if softcap else z) / temperature


def plain_logprob(z):
    log_p = z.log_softmax(-1)
    picked = log_p.gather(-1, TARGET.clamp(min=0)[..., None])[..., 0] * (TARGET >= 0)
    return picked, -(log_p.exp() * log_p).sum(-1), z.logsumexp(-1)


def plain_divergence(student, teacher, beta):
    s, p = scores(student, 0.7, 1.5, 5.0).softmax(-1), scores(teacher, 0.7, 0.5, 4.0).softmax(-1)

    def kl(a, b):
        return (a * (a / b).log()).sum(-1)

    m = (1 - beta) * s + beta * p
    mixed = beta * kl(p, m) + (1 - beta) * kl(s, m)
    return {0: kl(p, s), 1: kl(s, p)}.get(beta, mixed), -(s * s.log()).sum(-1)


def agree(actual, expected, inputs):
    """In their values, and in the gradient of a weighted sum of them."""

    def gradients(outputs):
        loss = sum((y * leaf(*y.shape, seed=i).detach()).sum() for i, y in enumerate(outputs))
        return torch.autograd.grad(loss, inputs)

    pairs = zip((*actual, *gradients(actual)), (*expected, *gradients(expected)), strict=True)
    for mine, theirs in pairs:
        assert mine.shape == theirs.shape and mine.dtype == torch.float32
        near(mine.detach(), theirs.detach())


def differentiable(result):
    assert isinstance(result, kt.Logprob)
    return result.logprob, result.entropy, result.log_z


def test_logprob():
    logits = leaf(2, 3, 48)
    result = kt.logprob(logits=logits, target=TARGET, **SCALARS, extras=True, fast=False)
    z = scores(logits, **SCALARS)
    agree(differentiable(result), plain_logprob(z), [logits])
    _, _, _, log_sum_sq_probs, mean_logit, is_top1 = result
    near(log_sum_sq_probs, z.detach().softmax(-1).square().sum(-1).log())
    near(mean_logit, z.detach().mean(-1))
    same(is_top1, z.argmax(-1) == TARGET)
    assert result._fields[:3] == ("logprob", "entropy", "log_z")
    assert result._fields[3:] == ("log_sum_sq_probs", "mean_logit", "is_top1")


def test_linear_logprob():
    hidden, weight, bias = inputs = head(0)
    result = kt.linear_logprob(
        hidden=hidden, weight=weight, target=TARGET, bias=bias, **SCALARS, extras=False, fast=True
    )
    agree(differentiable(result), plain_logprob(scores(project(*inputs), **SCALARS)), inputs)
    assert result.mean_logit is None


@pytest.mark.parametrize("beta", [0.0, 0.3, 1.0])
def test_divergences(beta):
    student, teacher = leaf(2, 3, 48), leaf(2, 3, 48, seed=1).detach()
    result = kt.divergence(student=student, teacher=teacher, beta=beta, **MODELS, fast=False)
    divergence, entropy = plain_divergence(student, teacher, beta)
    assert isinstance(result, kt.Divergence) and result._fields == ("divergence", "entropy")
    agree([result.divergence], [divergence], [student])
    near(result.entropy, entropy.detach())

    student, teacher = head(0), [tensor.detach() for tensor in head(3)]
    result = kt.linear_divergence(
        student_hidden=student[0],
        student_weight=student[1],
        student_bias=student[2],
        teacher_hidden=teacher[0],
        teacher_weight=teacher[1],
        teacher_bias=teacher[2],
        beta=beta,
        fast=False,
        **MODELS,
    )
    agree(result[:1], plain_divergence(project(*student), project(*teacher), beta)[:1], student)


def test_log_softmax():
    x = leaf(2, 3, 48)
    agree([kt.log_softmax(x=x, fast=False, group=None)], [x.double().log_softmax(-1)], [x])
    assert kt.log_softmax(x.bfloat16()).dtype == torch.bfloat16


def test_a_group_of_one_rank():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        logits, (hidden, weight, _) = leaf(2, 3, 48), head(0)
        shard = {"group": dist.group.WORLD, "vocab_start": 0}
        result = kt.logprob(logits, TARGET, **shard)
        agree(differentiable(result), plain_logprob(logits.double()), [logits])
        result = kt.linear_logprob(hidden, weight, TARGET, **shard)
        agree(differentiable(result), plain_logprob((hidden @ weight.T).double()), [hidden, weight])
        y = kt.log_softmax(logits, group=dist.group.WORLD)
        agree([y], [logits.double().log_softmax(-1)], [logits])
    finally:
        dist.destroy_process_group()


def test_quantisation():
    x = leaf(3, 64)
    array = x.detach().numpy()
    amax = kt.nvfp4_amax(x=x)
    assert amax == x.abs().max()
    codes, scale, outer, values = reference.nvfp4(array, amax.item())
    packed = kt.nvfp4_pack(x=x, global_amax=amax, block_amax=None)
    assert isinstance(packed, kt.NVFP4) and packed.scale.dtype == torch.float8_e4m3fn
    same(packed.packed, reference.nibbles(codes))
    same(packed.scale.float(), scale)
    same(packed.global_scale, outer)
    same(kt.nvfp4_unpack(*packed), values)
    assert kt.nvfp4_unpack(**packed._asdict(), dtype=torch.bfloat16).dtype == torch.bfloat16

    fake = kt.nvfp4_fake_quant(x)
    same(fake.detach(), values)
    same(torch.autograd.grad(fake.sum(), x)[0], torch.ones(3, 64))
    swept = kt.nvfp4_scale_sweep(x=x, global_amax=amax)
    best = kt.nvfp4_fake_quant(x=x, global_amax=amax, block_amax=swept)
    same(best.detach(), reference.nvfp4(array, amax.item(), swept.numpy())[3])
    assert (best - x).norm() < (fake - x).norm()

    packed, values = reference.q8_0(array)
    same(kt.q8_0_pack(x=x), packed)
    same(kt.q8_0_unpack(packed=torch.from_numpy(packed), dtype=torch.float32), values)


def test_sampling():
    logits = leaf(2, 3, 48)
    same(kt.sample(logits, temperature=0), logits.argmax(-1))
    options = {"temperature": torch.ones(2, 3), "top_k": 2, "top_p": 0.99, "seed": 7, "offset": 1}
    tokens = kt.sample(logits=logits, **options)
    assert tokens.dtype == torch.int64 and torch.equal(tokens, kt.sample(logits, **options))
    assert (logits.topk(2).indices == tokens[..., None]).any(-1).all()
    same(kt.accept(draft=torch.tensor([[1, 2]]), sampled=torch.tensor([[1, 5, 2]])), [2])
    with pytest.raises(kiln.ArgumentError, match="sampled"):
        kt.accept(torch.tensor([[1, 2]]), torch.tensor([[1, 2]]))


def test_custom_operators_and_compiling():
    module = kiln.Module.from_file(KERNELS / "scale.kiln")
    count = kt.custom_op("released::count", module.kernel("count"), BLOCK=2)
    counter = torch.zeros((), dtype=torch.uint64)
    same(count(counter, 5, N=3), [0, 0, 1])
    assert counter.item() == 10

    scale = kt.custom_op("released::scale", module.kernel("scale"), without=("bias", "total"))
    scale.register_autograd(lambda ctx, dy: (2 * dy, *[None for _ in ctx.needs_input_grad[1:]]))

    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def loss(logits, target):
        return kt.logprob(torch.ops.released.scale(logits, 2.0), target).logprob

    logits = leaf(6, 48)
    expected = plain_logprob(2 * logits.double().view(2, 3, 48))[0].flatten()
    agree([loss(logits, TARGET.flatten())], [expected], [logits])
