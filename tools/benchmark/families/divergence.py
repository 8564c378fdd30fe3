"""The KL and Jensen-Shannon divergences between two sets of logits, with the student's entropy."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from .. import sweeps
from ..contenders import TRL, Kiln, Settings, pytorch_peers
from ..results import KILN
from ..rows import DeviceRow
from ..tensors import RowWise, empty, randn, random_logits, widen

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


def _near_logits(*shape: int) -> list[Tensor]:
    """With a KL of about 3e-4, as late in distillation."""
    student = random_logits(*shape)
    return [student, student + randn(*shape, std=0.022)]


def rows(kiln: Kiln) -> list[DeviceRow]:
    def rows_of(name: str, beta: float) -> list[DeviceRow]:
        reference = functools.partial(forward, beta=beta)
        far = DeviceRow(
            f"divergence.forward/{name}",
            _SHAPE,
            inputs=lambda *shape: [random_logits(*shape), random_logits(*shape)],
            check=RowWise(reference, absolute=1e-4),
            contenders={
                **kiln.library_kernel("divergence.forward", functools.partial(_kiln, beta=beta)),
                TRL: functools.partial(_trl, beta=beta),
                **pytorch_peers(reference),
            },
            bytes_per_element=4,
        )
        # No peer here pays for the precision that so small a divergence needs.
        alone = {KILN: far.contenders[KILN]}
        closely = RowWise(reference, absolute=1e-5, relative=1e-5)
        near = replace(
            far, name=f"{far.name}-near", inputs=_near_logits, check=closely, contenders=alone
        )
        return [far, near, *sweeps.over_logits(far, TRL)]

    return rows_of("kl", 0.0) + rows_of("jsd", 0.5)
