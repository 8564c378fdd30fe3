"""The log-probability of a target and the entropy, from logits; and the gradient."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from .. import sweeps
from ..contenders import (
    LIGER,
    QUACK,
    TRITON,
    TRL,
    Kiln,
    KilnCall,
    Settings,
    eager,
    pytorch_peers,
    triton_sweep,
)
from ..rows import DeviceRow
from ..tensors import BF16_ROUNDING, RowWise, empty, randn, random_logits, random_tokens, widen

_SHAPE, _ODD, _FEW = (4096, 151936), (8192, 50257), (16, 151936)
_SOFTCAP = 30.0


def forward(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    log_p = widen(logits).log_softmax(1)
    return log_p.gather(1, target[:, None])[:, 0], -(log_p.exp() * log_p).sum(1)


def _softcapped(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    return forward(_SOFTCAP * (logits / _SOFTCAP).tanh(), target)


def _every_output(logits: Tensor, target: Tensor) -> Sequence[Tensor]:
    squares = (2 * logits.log_softmax(1)).logsumexp(1)
    is_top1 = logits.argmax(1) == target
    return *forward(logits, target), logits.logsumexp(1), squares, logits.mean(1), is_top1


def _backward(logits: Tensor, target: Tensor, log_z: Tensor, grad: Tensor) -> Tensor:
    is_target = torch.arange(logits.shape[1], device=logits.device) == target[:, None]
    p = (logits - log_z[:, None]).exp()
    return (grad[:, None] * torch.where(is_target, 1 - p, -p)).to(logits.dtype)


def kiln_forward(launch: Callable[..., object], logits: Tensor, target: Tensor) -> Sequence[Tensor]:
    logprob, log_z, entropy = empty(3, len(logits))
    launch(logits, target, logprob=logprob, log_z=log_z, entropy=entropy)
    return logprob, entropy


def _kiln_every_output(launch: Callable[..., object], logits: Tensor, target: Tensor) -> object:
    names = ("logprob", "entropy", "log_z", "log_sum_sq_probs", "mean_logit")
    outputs = dict(zip(names, empty(len(names), len(logits)), strict=True))
    outputs["is_top1"] = empty(len(logits), dtype=torch.bool)
    launch(logits, target, **outputs)
    return list(outputs.values())


def _kiln_backward(launch: Callable[..., object], logits: Tensor, *per_row: Tensor) -> Tensor:
    grad_logits = torch.empty_like(logits)
    launch(logits, *per_row, grad_logits=grad_logits)
    return grad_logits


def _quack_forward(logits: Tensor, target: Tensor) -> Settings:
    """It gives the negative of the logprob, and no entropy."""
    from quack.cross_entropy import cross_entropy_fwd

    return eager(cross_entropy_fwd)(logits, target)


def _quack_backward(logits: Tensor, target: Tensor, log_z: Tensor, grad: Tensor) -> Settings:
    from quack.cross_entropy import cross_entropy_bwd

    return eager(cross_entropy_bwd)(logits, target, -grad, log_z)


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


def _forward_inputs(*shape: int) -> list[Tensor]:
    return [random_logits(*shape), random_tokens(*shape)]


def _backward_inputs(*shape: int) -> list[Tensor]:
    logits, target = _forward_inputs(*shape)
    log_z = torch.cat([chunk.float().logsumexp(1) for chunk in logits.split(1024)])
    return [logits, target, log_z, randn(len(logits), dtype=torch.float32)]


def _forward_rows(kiln: Kiln) -> list[DeviceRow]:
    def alone(name: str, check: RowWise, call: KilnCall, **fixed: object) -> DeviceRow:
        contenders = kiln.library_kernel("logprob.forward", call, **fixed)
        return DeviceRow(f"logprob.forward/{name}", _SHAPE, _forward_inputs, check, contenders, 2)

    plain = DeviceRow(
        "logprob.forward",
        _SHAPE,
        _forward_inputs,
        check=RowWise(forward, absolute=1e-4),
        contenders={
            **kiln.library_kernel("logprob.forward", kiln_forward),
            QUACK: _quack_forward,
            TRL: eager(_trl_forward),
            LIGER: _liger_forward,
            TRITON: triton_sweep(
                "logprob", block=(1024, 2048, 4096, 8192, 16384), warps=(2, 4, 8, 16)
            ),
            **pytorch_peers(forward),
        },
        bytes_per_element=2,
        own_checks={QUACK: RowWise(lambda *inputs: -forward(*inputs)[0], absolute=1e-4)},
    )
    capped = alone("softcap", RowWise(_softcapped, absolute=1e-4), kiln_forward, softcap=_SOFTCAP)
    # The hardware's tanh has about 11 bits.
    roughly = RowWise(_softcapped, absolute=_SOFTCAP * 2**-10)
    full = alone("all", RowWise(_every_output, absolute=1e-4), _kiln_every_output)
    return [
        plain,
        sweeps.at(plain, _ODD, "/odd"),
        replace(sweeps.at(plain, _FEW, "/few"), bytes_per_element=0),
        capped,
        alone("softcap-fast", roughly, kiln_forward, softcap=_SOFTCAP, FAST=True),
        full,
        *sweeps.over_logits(plain, QUACK, TRITON),
        *sweeps.over(capped, "widths", sweeps.LOGITS),
        *sweeps.over(full, "widths", sweeps.LOGITS),
    ]


def rows(kiln: Kiln) -> list[DeviceRow]:
    backward = DeviceRow(
        "logprob.backward",
        _SHAPE,
        _backward_inputs,
        check=RowWise(_backward, absolute=1e-9, relative=BF16_ROUNDING),
        contenders={
            **kiln.library_kernel("logprob.backward", _kiln_backward),
            QUACK: _quack_backward,
            TRL: _trl_backward,
            **pytorch_peers(_backward),
        },
        bytes_per_element=4,
    )
    return [
        *_forward_rows(kiln),
        backward,
        sweeps.at(backward, _ODD, "/odd"),
        *sweeps.over_logits(backward, QUACK),
    ]
