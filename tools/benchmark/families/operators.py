"""Losses with their projections: the mean over tokens, and both of its gradients."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..contenders import COMPILED, LIGER, PYTORCH, TRL, Settings, Setup, eager, sweep
from ..results import KILN
from ..rows import DeviceRow
from ..tensors import WrongResult, randn, random_tokens
from . import divergence, logprob

_SHAPE = (4096, 4096, 151936)
_CHECK_ROWS = 512
_TOLERANCE = 0.03  # Of each result's norm: most contenders round the logits to bf16.

# Takes the hidden states and the weight, then the targets or the teacher's two. Gives the loss.
Loss = Callable[..., Tensor]


def _model(tokens: int, hidden: int, vocabulary: int) -> list[Tensor]:
    return [randn(tokens, hidden), randn(vocabulary, hidden, std=0.02)]


def _with_gradients(loss: Loss) -> Callable[..., Sequence[Tensor]]:
    def step(hidden: Tensor, weight: Tensor, *rest: Tensor, **options: object) -> Sequence[Tensor]:
        leaves = hidden.detach().requires_grad_(), weight.detach().requires_grad_()
        value = loss(*leaves, *rest, **options)
        return value.detach(), *torch.autograd.grad(value, leaves)

    return step


def _check(inputs: Sequence[Tensor], outputs: Sequence[Tensor], _: bool, loss: Loss) -> None:
    """Against `loss` in f32, over equal chunks of tokens. TF32 holds a bf16 factor exactly."""
    hidden, weight, per_token, *shared = (x.float() if x.is_floating_point() else x for x in inputs)
    leaves = hidden.requires_grad_(), weight.requires_grad_()
    total = hidden.new_zeros(())
    torch.set_float32_matmul_precision("high")
    try:
        for own, other in zip(hidden.split(_CHECK_ROWS), per_token.split(_CHECK_ROWS), strict=True):
            part = loss(own, weight, other, *shared) * (len(own) / len(hidden))
            torch.autograd.backward(part)
            total += part.detach()
    finally:
        torch.set_float32_matmul_precision("highest")
    names = ("the loss", "the gradient of hidden", "the gradient of weight")
    for name, got, want in zip(names, outputs, (total, *(x.grad for x in leaves)), strict=True):
        assert want is not None
        if (
            not (error := float(torch.dist(got.float(), want) / torch.linalg.norm(want.flatten())))
            <= _TOLERANCE
        ):
            raise WrongResult(f"{name} is off by {error:.1%}")


def _plain_logprob(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return logprob.forward(hidden @ weight.T, target)[0].mean()


def _kiln_logprob(*inputs: Tensor) -> Tensor:
    import kiln.torch

    return torch.mean(kiln.torch.linear_logprob(*inputs).logprob)


def _trl_logprob(hidden: Tensor, weight: Tensor, target: Tensor, chunk: int) -> Tensor:
    from trl.kernels import ChunkedLogProbFunction

    options = (1.0, chunk, None, 1.0, ("entropy",), None, None)
    return torch.mean(ChunkedLogProbFunction.apply(hidden, weight, None, target, *options)[0])


def _liger_logprob(*inputs: Tensor, budget: int) -> Tensor:
    from liger_kernel.ops import LigerFusedLinearCrossEntropyFunction

    defaults = (
        None,
        None,
        -100,
        0.0,
        0.0,
        "mean",
        None,
        False,
        None,
        False,
        False,
        False,
        None,
        None,
    )
    return -torch.mean(LigerFusedLinearCrossEntropyFunction.apply(*inputs, *defaults, budget)[0])


def _plain_divergence(*inputs: Tensor, beta: float) -> Tensor:
    student, teacher = inputs[0] @ inputs[1].T, inputs[2] @ inputs[3].T
    return divergence.forward(student, teacher, beta)[0].mean()


def _kiln_divergence(*inputs: Tensor, beta: float) -> Tensor:
    import kiln.torch

    return torch.mean(kiln.torch.linear_divergence(*inputs, beta=beta).divergence)


def _trl_divergence(*inputs: Tensor, beta: float) -> Tensor:
    from trl.kernels.chunked_divergence import ChunkedDivergenceFunction

    options = (beta, 1.0, 1.0, None, 1.0, None)
    return torch.mean(
        ChunkedDivergenceFunction.apply(*inputs[:2], None, *inputs[2:], None, *options)[0]
    )


def _liger_divergence(*inputs: Tensor, beta: float) -> Tensor:
    from liger_kernel.ops import LigerFusedLinearJSDFunction

    return torch.mean(
        LigerFusedLinearJSDFunction.apply(*inputs, None, beta, -100, 1.0, None, None, None)
    )


def _row(
    name: str, inputs: Callable[..., list[Tensor]], plain: Loss, fused: dict[str, Setup]
) -> DeviceRow:
    def compiled(*tensors: Tensor) -> Settings:
        # Not the autotuning mode, which compiles and times many candidates for each projection.
        loss = torch.compile(plain, fullgraph=True, dynamic=False)
        return eager(_with_gradients(loss))(*tensors)

    return DeviceRow(
        name,
        _SHAPE,
        inputs,
        check=functools.partial(_check, loss=plain),
        contenders={**fused, COMPILED: compiled, PYTORCH: eager(_with_gradients(plain))},
        group="operators",
    )


def _divergence_row(name: str, beta: float) -> DeviceRow:
    losses = {KILN: _kiln_divergence, TRL: _trl_divergence, LIGER: _liger_divergence}
    return _row(
        f"linear_divergence/{name}",
        lambda *shape: _model(*shape) + _model(*shape),
        functools.partial(_plain_divergence, beta=beta),
        {
            who: eager(_with_gradients(functools.partial(loss, beta=beta)))
            for who, loss in losses.items()
        },
    )


def rows() -> list[DeviceRow]:
    fused = {
        KILN: eager(_with_gradients(_kiln_logprob)),
        TRL: sweep(_with_gradients(_trl_logprob), chunk=(8192, 32768, 65536)),
        LIGER: sweep(_with_gradients(_liger_logprob), budget=(8, 16, 64)),
    }
    return [
        _row(
            "linear_logprob",
            lambda *shape: [*_model(*shape), random_tokens(shape[0], shape[2])],
            _plain_logprob,
            fused,
        ),
        _divergence_row("kl", 0.0),
        _divergence_row("jsd", 0.5),
    ]
