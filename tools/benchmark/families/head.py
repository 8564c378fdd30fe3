"""Losses with their projections: the mean over tokens, and its gradients, beside the bare products.

A shape is tokens x hidden size x vocabulary.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..contenders import COMPILED, LIGER, QUACK, TRL, Settings, Setup, eager, sweep
from ..races import RacedRow
from ..results import KILN, PRODUCTS
from ..rows import DeviceRow
from ..tensors import WrongResult, empty, randn, random_tokens
from . import divergence, head_peers

_Shape = tuple[int, int, int]
_LARGE: _Shape = (4096, 4096, 151936)
_SHALLOW: _Shape = (16384, 1024, 151936)
_LIGER_BY_TOKEN = "Liger by token"

_IGNORED = -100
_WEIGHT_STD = 0.02
_NEAR_NOISE = 0.0245  # In each logit, which makes a KL of 3e-4.
_PADDING = 64
_CHECK_ROWS = 512
# Of each result's norm. Most peers round the logits to bf16.
_TOLERANCE, _PEER_TOLERANCE = 0.01, 0.03

# Takes the hidden states and the weight, then the targets or the teacher's two. Gives the mean.
Loss = Callable[..., Tensor]


def _model(tokens: int, hidden: int, vocabulary: int) -> list[Tensor]:
    return [randn(tokens, hidden), randn(vocabulary, hidden, std=_WEIGHT_STD)]


def _with_targets(tokens: int, hidden: int, vocabulary: int) -> list[Tensor]:
    return [*_model(tokens, hidden, vocabulary), random_tokens(tokens, vocabulary)]


def _half_masked(*shape: int) -> list[Tensor]:
    inputs = _with_targets(*shape)
    inputs[-1][::2] = _IGNORED
    return inputs


def _two_models(*shape: int) -> list[Tensor]:
    return _model(*shape) + _model(*shape)


def _near_models(*shape: int) -> list[Tensor]:
    hidden, weight = _model(*shape)
    noise = randn(*weight.shape, std=_NEAR_NOISE / shape[1] ** 0.5)
    return [hidden, weight, hidden.clone(), weight + noise]


def _counted(per_token: Tensor) -> int:
    return len(per_token) if per_token.is_floating_point() else int((per_token >= 0).sum())


@dataclass(frozen=True)
class _Work:
    """The first `trained` inputs get gradients."""

    plain: Loss
    trained: int

    def step(self, loss: Loss) -> Callable[..., Sequence[Tensor]]:
        def run(*inputs: Tensor, **options: object) -> Sequence[Tensor]:
            leaves = [x.detach().requires_grad_() for x in inputs[: self.trained]]
            value = loss(*leaves, *inputs[self.trained :], **options)
            return value.detach(), *(torch.autograd.grad(value, leaves) if leaves else ())

        return run

    def compiled(self, *inputs: Tensor) -> Settings:
        # Not the autotuning mode, which compiles and times many candidates for each projection.
        return eager(self.step(torch.compile(self.plain, fullgraph=True, dynamic=False)))(*inputs)

    def products(
        self, hidden: Tensor, weight: Tensor, per_token: Tensor, *teacher: Tensor
    ) -> Settings:
        """Those that the work needs, for the tokens that count, with the vocabulary padded."""
        hidden = hidden[: _counted(per_token)]
        weight = torch.cat([weight, weight[: -len(weight) % _PADDING]])
        logits = empty(len(hidden), len(weight), dtype=hidden.dtype)
        factors = [(hidden, weight.T)] * (1 + len(teacher))
        gradients = [(logits, weight, hidden), (logits.T, hidden, weight)][: self.trained]
        work = [(a, b, logits) for a, b in factors]
        work += [(a, b, torch.empty_like(like)) for a, b, like in gradients]
        return {"": lambda: [torch.mm(a, b, out=out) for a, b, out in work]}

    def check(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], is_kiln: bool) -> None:
        names = ("the loss", "the gradient of hidden", "the gradient of weight")
        for name, got, want in zip(names, outputs, self._reference(inputs), strict=False):
            error = float(torch.dist(got.float(), want) / torch.linalg.norm(want.flatten()))
            if not error <= (_TOLERANCE if is_kiln else _PEER_TOLERANCE):
                raise WrongResult(f"{name} is off by {error:.0%}")

    def _reference(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """In f32, a chunk of tokens at a time. TF32 holds a bf16 factor exactly."""
        hidden, weight, per_token, *shared = (
            x.float() if x.is_floating_point() else x for x in inputs
        )
        leaves = [x.requires_grad_() for x in (hidden, weight)[: self.trained]]
        total = hidden.new_zeros(())
        torch.set_float32_matmul_precision("high")
        try:
            for own, other in zip(
                hidden.split(_CHECK_ROWS), per_token.split(_CHECK_ROWS), strict=True
            ):
                part = self.plain(own, weight, other, *shared) * (
                    _counted(other) / _counted(per_token)
                )
                if leaves:
                    torch.autograd.backward(part)
                total += part.detach()
        finally:
            torch.set_float32_matmul_precision("highest")
        return [total, *(x.grad for x in leaves if x.grad is not None)]


def _row(
    name: str,
    shape: _Shape,
    inputs: Callable[..., list[Tensor]],
    work: _Work,
    losses: Mapping[str, Loss],
    swept: Mapping[str, Setup] | None = None,
) -> DeviceRow:
    return RacedRow(
        name,
        shape,
        inputs,
        check=work.check,
        contenders={
            **{who: eager(work.step(loss)) for who, loss in losses.items()},
            **(swept or {}),
            COMPILED: work.compiled,
            PRODUCTS: work.products,
        },
        group="operators",
        own_checks={PRODUCTS: lambda *_: None},  # They make no loss.
        baseline=PRODUCTS,
    )


def _plain_cross_entropy(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return torch.nn.functional.cross_entropy((hidden @ weight.T).float(), target)


def _kiln_logprob(*inputs: Tensor) -> Tensor:
    import kiln.torch

    return -kiln.torch.linear_logprob(*inputs).logprob.mean()


def _kiln_masked(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    import kiln.torch

    mask = target != _IGNORED
    return -kiln.torch.linear_logprob(hidden, weight, target, mask=mask).logprob.sum() / mask.sum()


def _kiln_cross_entropy(*inputs: Tensor) -> Tensor:
    import kiln.torch

    return kiln.torch.linear_cross_entropy(*inputs)


def _target_row(
    name: str,
    shape: _Shape,
    loss: Loss,
    trained: int = 2,
    inputs: Callable[..., list[Tensor]] = _with_targets,
) -> DeviceRow:
    work = _Work(_plain_cross_entropy, trained)
    losses = {KILN: loss, _LIGER_BY_TOKEN: head_peers.liger_by_token}
    swept = {
        QUACK: sweep(work.step(head_peers.quack), chunk=(2048, 4096, 8192)),
        LIGER: sweep(work.step(head_peers.liger), budget=(8, 64)),
        TRL: sweep(work.step(head_peers.trl), chunk=(8192, 32768)),
    }
    return _row(name, shape, inputs, work, losses, swept)


def _plain_divergence(*inputs: Tensor, beta: float) -> Tensor:
    student, teacher = inputs[0] @ inputs[1].T, inputs[2] @ inputs[3].T
    return divergence.forward(student, teacher, beta)[0].mean()


def _kiln_divergence(*inputs: Tensor, beta: float) -> Tensor:
    import kiln.torch

    return kiln.torch.linear_divergence(*inputs, beta=beta).divergence.mean()


def _divergence_row(name: str, beta: float, inputs: Callable[..., list[Tensor]]) -> DeviceRow:
    losses = {
        KILN: _kiln_divergence,
        TRL: head_peers.trl_divergence,
        LIGER: head_peers.liger_divergence,
    }
    return _row(
        f"linear_divergence/{name}",
        _LARGE,
        inputs,
        _Work(functools.partial(_plain_divergence, beta=beta), trained=2),
        {who: functools.partial(loss, beta=beta) for who, loss in losses.items()},
    )


def rows() -> list[DeviceRow]:
    return [
        _target_row("linear_logprob", _LARGE, _kiln_logprob),
        _target_row("linear_logprob/frozen", _LARGE, _kiln_logprob, trained=1),
        _target_row("linear_logprob/forward", _LARGE, _kiln_logprob, trained=0),
        _target_row("linear_logprob/masked", _LARGE, _kiln_masked, inputs=_half_masked),
        _target_row("linear_logprob/forward-shallow", _SHALLOW, _kiln_logprob, trained=0),
        _target_row("linear_cross_entropy", (16384, 4096, 128256), _kiln_cross_entropy),
        _target_row("linear_cross_entropy/shallow", _SHALLOW, _kiln_cross_entropy),
        _target_row("linear_cross_entropy/odd", (8192, 768, 50257), _kiln_cross_entropy),
        _divergence_row("kl", 0.0, _two_models),
        _divergence_row("kl-near", 0.0, _near_models),
        _divergence_row("jsd", 0.5, _two_models),
        _divergence_row("jsd-near", 0.5, _near_models),
    ]
