"""The KL and Jensen-Shannon divergences between two sets of logits, with the student's entropy."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..contenders import TRL, Kiln, Settings, pytorch_peers
from ..results import KILN_FAST, Target
from ..rows import DeviceRow, shares
from ..tensors import RowWise, empty, random_logits, widen

_SHAPE = (2048, 151936)
_SAVED = 5


def forward(student: Tensor, teacher: Tensor, beta: float) -> tuple[Tensor, Tensor]:
    log_s, log_t = widen(student).log_softmax(1), widen(teacher).log_softmax(1)
    s, t = log_s.exp(), log_t.exp()
    if beta == 0:
        terms = t * (log_t - log_s)
    else:
        log_mixture = ((1 - beta) * s + beta * t).log()
        terms = beta * t * (log_t - log_mixture) + (1 - beta) * s * (log_s - log_mixture)
    return terms.sum(1), -(s * log_s).sum(1)


def _kiln(launch: Callable[..., object], student: Tensor, teacher: Tensor, beta: float) -> object:
    divergence, entropy = empty(2, len(student))
    launch(student, teacher, divergence, entropy, empty(len(student), _SAVED), beta)
    return divergence, entropy


def _trl(student: Tensor, teacher: Tensor, beta: float) -> Settings:
    """TRL offers these kernels only behind a projection, so this launches them as it does.

    It leaves out the pass with which TRL refines the divergence of near distributions.
    """
    from trl.kernels import chunked_divergence as trl

    rows, vocabulary = student.shape
    logits = (student, vocabulary, teacher, vocabulary)
    options = {
        **dict.fromkeys(("s_scale", "s_softcap", "t_scale", "t_softcap", "inv_t"), 1.0),
        **dict.fromkeys(("S_HAS_SOFTCAP", "T_HAS_SOFTCAP", "enable_fp_fusion"), False),
        "BLOCK_SIZE": trl._BLOCK_SIZE,
    }
    initial = empty(10, rows).zero_()
    initial[:2] = -math.inf

    def call() -> object:
        state = initial.clone()
        s_max, t_max, s_sum, t_sum, s_moment, gap, t_at_s_max, zero, jsd, kl_student = state
        statistics = (s_max, s_sum, s_moment, t_max, t_sum, gap, t_at_s_max)
        trl._stats_kernel[(rows,)](*logits, *statistics, vocabulary, **options)
        s_log_z, t_log_z = state[2:4].log1p()
        shift = s_log_z - t_log_z
        if beta == 0:
            return torch.addcdiv(shift, gap, 1 + t_sum)
        per_row = (s_max, t_max, s_log_z, t_log_z, zero, shift, zero, jsd, kl_student)
        weights = (math.log(beta), math.log1p(-beta))
        trl._jsd_kernel[(rows,)](*logits, *per_row, vocabulary, *weights, **options)
        return jsd

    return {"": call}


def rows(kiln: Kiln) -> list[DeviceRow]:
    def row(name: str, beta: float, targets: list[Target]) -> DeviceRow:
        reference = functools.partial(forward, beta=beta)
        return DeviceRow(
            f"divergence.forward/{name}",
            _SHAPE,
            inputs=lambda: [random_logits(*_SHAPE), random_logits(*_SHAPE)],
            check=RowWise(reference, absolute=1e-4),
            contenders={
                **kiln.library_kernel(
                    "divergence.forward", functools.partial(_kiln, beta=beta), fast=True
                ),
                TRL: functools.partial(_trl, beta=beta),
                **pytorch_peers(reference),
            },
            targets=targets,
            bytes_per_element=4,
        )

    return [
        row("kl", 0.0, shares(0.80, fast=0.95)),
        row("jsd", 0.5, [Target("speedup", 1.35, TRL), Target("speedup", 1.8, TRL, KILN_FAST)]),
    ]
