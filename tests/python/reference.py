"""The operators' definitions in plain PyTorch, and ways to compare with them."""

import torch
from torch.profiler import ProfilerActivity, profile


def scores(logits, temperature=1.0, scale=1.0, softcap=None):
    y = logits.double() * scale
    return (y if softcap is None else softcap * torch.tanh(y / softcap)) / temperature


def entropy(log_p):
    return -(log_p.exp() * log_p).sum(-1)


def logprob(logits, target, temperature=1.0, logit_scale=1.0, softcap=None):
    z = scores(logits, temperature, logit_scale, softcap)
    log_p = z.log_softmax(-1)
    picked = log_p.gather(-1, target.clamp(min=0)[..., None])[..., 0]
    return picked.masked_fill(target < 0, 0.0), entropy(log_p), z.logsumexp(-1)


def divergence(student, teacher, beta, temperature=1.0, **options):
    log_s, log_p = (
        scores(
            logits, temperature, options.get(f"{side}_scale", 1.0), options.get(f"{side}_softcap")
        ).log_softmax(-1)
        for side, logits in (("student", student), ("teacher", teacher.detach()))
    )

    def kl(log_a, log_b):
        return (log_a.exp() * (log_a - log_b)).sum(-1)

    if beta in (0, 1):
        value = kl(log_s, log_p) if beta else kl(log_p, log_s)
    else:
        log_m = ((1 - beta) * log_s.exp() + beta * log_p.exp()).log()
        value = beta * kl(log_p, log_m) + (1 - beta) * kl(log_s, log_m)
    return value, entropy(log_s).detach()


def project(hidden, weight, bias=None):
    logits = hidden.double() @ weight.double().T
    return logits if bias is None else logits + bias.double()


def head(*leading, width, size=16, device="cpu", dtype=torch.float32):
    """A hidden state, a weight and a bias, of quarters: no projection of them rounds in f32."""
    return [
        (torch.randint(-4, 5, shape) / 4).to(device, dtype).requires_grad_()
        for shape in ((*leading, size), (width, size), (width,))
    ]


def count_products(work):
    """The multiplications that PyTorch's matrix products take in `work`, on the CPU."""
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as trace:
        work()
    shapes = [event.input_shapes[1:3] for event in trace.events() if event.name == "aten::addmm_"]
    return sum(m * k * n for (m, k), (_, n) in shapes)


def leaf(*shape, device="cpu", dtype=torch.float32, scale=1.0):
    return (torch.randn(shape) * scale).to(device, dtype).requires_grad_()


def targets(*shape, width, device="cpu"):
    """Random tokens, with the first ignored."""
    target = torch.randint(width, shape)
    if target.numel() > 1:
        target.view(-1)[0] = -100
    return target.to(device)


def gradients(outputs, inputs, keep=False):
    """Of a fixed, uneven mixture of the outputs that have one."""
    generator = torch.Generator().manual_seed(1)
    loss = sum(
        (output * torch.randn(output.shape, generator=generator).to(output.device)).sum()
        for output in outputs
        if output is not None and output.requires_grad
    )
    return torch.autograd.grad(loss, inputs, retain_graph=keep)


def assert_near(actual, expected, share):
    """No error is more than this share of the largest expected magnitude."""
    scale = expected.abs().max().item() if expected.numel() else 0.0
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=share * scale)


def assert_norm_near(actual, expected, share, dim=None):
    """The error's norm is at most this share of the expected one, in each row if `dim` is -1."""
    error, norm = (
        (actual.double() - expected.double()).norm(dim=dim),
        expected.double().norm(dim=dim),
    )
    assert (error <= share * norm).all(), f"off by {(error / norm).max():.3g}"


def assert_matches(actual, expected, inputs, values=1e-4, grads=None):
    """Compares the outputs that `expected` has, and the gradients of `inputs`."""
    for mine, theirs in zip(actual[: len(expected)], expected, strict=True):
        assert mine.requires_grad == theirs.requires_grad
        torch.testing.assert_close(mine.double(), theirs.double(), rtol=0, atol=values)
    pairs = zip(inputs, gradients(actual, inputs), gradients(expected, inputs), strict=True)
    for source, mine, theirs in pairs:
        assert_near(mine, theirs, grads or torch.finfo(source.dtype).eps + 1e-5)
