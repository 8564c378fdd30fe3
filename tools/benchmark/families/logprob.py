"""The log-probability of a target and the entropy, from logits; and the gradient."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..contenders import LIGER, TRITON, TRL, Kiln, Settings, eager, pytorch_peers, triton_sweep
from ..results import Target
from ..rows import DeviceRow, shares
from ..tensors import BF16_ROUNDING, RowWise, empty, randn, random_logits, random_tokens, widen


def forward(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    log_p = widen(logits).log_softmax(1)
    return log_p.gather(1, target[:, None])[:, 0], -(log_p.exp() * log_p).sum(1)


def _backward(logits: Tensor, target: Tensor, log_z: Tensor, grad: Tensor) -> Tensor:
    is_target = torch.arange(logits.shape[1], device=logits.device) == target[:, None]
    p = (logits - log_z[:, None]).exp()
    return (grad[:, None] * torch.where(is_target, 1 - p, -p)).to(logits.dtype)


def kiln_forward(launch: Callable[..., object], logits: Tensor, target: Tensor) -> Sequence[Tensor]:
    logprob, log_z, entropy = empty(3, len(logits))
    launch(logits, target, logprob=logprob, log_z=log_z, entropy=entropy)
    return logprob, entropy


def _kiln_backward(launch: Callable[..., object], logits: Tensor, *per_row: Tensor) -> Tensor:
    grad_logits = torch.empty_like(logits)
    launch(logits, *per_row, grad_logits=grad_logits)
    return grad_logits


def _trl_forward(logits: Tensor, target: Tensor) -> Sequence[Tensor]:
    from trl.kernels import selective_log_softmax_and_entropy

    return tuple(selective_log_softmax_and_entropy(logits, target))


def _trl_backward(logits: Tensor, target: Tensor, _: Tensor, grad: Tensor) -> Settings:
    leaf = logits.detach().requires_grad_()
    logprob = _trl_forward(leaf, target)[0]
    return {"": lambda: torch.autograd.grad(logprob, leaf, grad, retain_graph=True)}


def _liger_forward(logits: Tensor, target: Tensor) -> Settings:
    """Neither of Liger's kernels gives the entropy."""
    from liger_kernel.ops.cross_entropy import cross_entropy_forward
    from liger_kernel.ops.grpo_loss import fused_selective_log_softmax

    sequence = torch.cat([logits, logits[:1]])[None]  # It drops a sequence's last position.
    defaults = (None, -100, 0.0, 0.0, "none", None, False)
    return {
        "selective": lambda: fused_selective_log_softmax(sequence, target[None], 1.0)[0],
        "cross entropy": lambda: (
            -cross_entropy_forward(logits, target, *defaults, loss_dtype=torch.float32)[0]
        ),
    }


def rows(kiln: Kiln) -> list[DeviceRow]:
    def forward_row(suffix: str, shape: tuple[int, int], targets: list[Target]) -> DeviceRow:
        return DeviceRow(
            f"logprob.forward{suffix}",
            shape,
            inputs=lambda: [random_logits(*shape), random_tokens(*shape)],
            check=RowWise(forward, absolute=1e-4),
            contenders={
                **kiln.library_kernel("logprob.forward", kiln_forward, fast=True),
                TRL: eager(_trl_forward),
                LIGER: _liger_forward,
                TRITON: triton_sweep(
                    "logprob", block=(1024, 2048, 4096, 8192, 16384), warps=(2, 4, 8, 16)
                ),
                **pytorch_peers(forward),
            },
            targets=targets,
            bytes_per_element=2 if targets[0].kind == "share" else 0,
        )

    def backward_row(suffix: str, shape: tuple[int, int], targets: list[Target]) -> DeviceRow:
        def inputs() -> list[Tensor]:
            logits = random_logits(*shape)
            log_z = torch.cat([chunk.float().logsumexp(1) for chunk in logits.split(256)])
            return [logits, random_tokens(*shape), log_z, randn(shape[0], dtype=torch.float32)]

        return DeviceRow(
            f"logprob.backward{suffix}",
            shape,
            inputs,
            check=RowWise(_backward, absolute=1e-9, relative=BF16_ROUNDING),
            contenders={
                **kiln.library_kernel("logprob.backward", _kiln_backward, fast=True),
                TRL: _trl_backward,
                **pytorch_peers(_backward),
            },
            targets=targets,
            bytes_per_element=4,
        )

    return [
        forward_row("", (4096, 151936), shares(0.87, fast=0.97)),
        forward_row("/odd", (8192, 50257), shares(0.75, fast=0.88)),
        forward_row("/few", (16, 151936), [Target("speedup", 3, TRL)]),
        backward_row("", (4096, 151936), shares(0.92, fast=0.95)),
        backward_row("/odd", (8192, 50257), shares(0.75)),
    ]
