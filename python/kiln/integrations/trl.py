"""TRL's trainers on Kiln's losses."""

import contextlib
import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

import kiln.torch as kt
from kiln.integrations._patches import Handle, require_release
from kiln.torch._operators import around_backward

__all__ = ["Handle", "enable"]

# The functions that are replaced are private to TRL, so each release is checked against them.
_RELEASES = ("1.20", "1.21")
_EXTRAS = ("log_sum_sq_probs", "mean_logits", "is_top1")


def enable() -> Handle:
    """From now on TRL's trainers, and those that exist already, compute their losses with Kiln."""
    require_release("trl", "TRL", _RELEASES)
    utils = importlib.import_module("trl.trainer.utils")
    distillation = importlib.import_module("trl.trainer.distillation_trainer")
    replacements: list[tuple[object, str, object]] = [
        (utils, "_ChunkedLogProbFunction", _Logprob),
        (distillation, "ChunkedDivergenceFunction", _Divergence),
    ]
    if hasattr(utils, "_fused_logprob_entropy"):  # Only where there is Triton.
        replacements.append((utils, "_fused_logprob_entropy", _logprob_and_entropy))
    return Handle(replacements)


@contextlib.contextmanager
def _gathered(*parameters: Tensor | None) -> Iterator[None]:
    """ZeRO-3 takes a head apart after each use, so the backward pass must gather it again."""
    utils = importlib.import_module("trl.trainer.utils")
    gather = functools.partial(utils.maybe_gather_lm_head_ctx, *parameters)
    token = around_backward.set(gather)
    try:
        with gather():
            yield
    finally:
        around_backward.reset(token)


@contextlib.contextmanager
def _frozen(parameters: Sequence[Tensor | None], unless: Sequence[object]) -> Iterator[None]:
    """A loss would save detached views of them, which keep a gathered head whole."""
    trained = [
        x
        for x in parameters
        if x is not None and x.is_leaf and x.requires_grad and all(x is not y for y in unless)
    ]
    with contextlib.ExitStack() as stack:
        for parameter in trained:
            stack.callback(parameter.requires_grad_(False).requires_grad_)
        yield


def _beside(hidden: Tensor, weight: Tensor, bias: Tensor | None, width: int | None) -> Any:
    """TRL projects in the hidden state's dtype, whatever the head's."""
    if not torch.is_autocast_enabled(hidden.device.type) and hidden.dtype != torch.float32:
        weight = weight.to(hidden.dtype)
    if width is None or width == len(weight):
        return weight, bias
    return weight[:width], None if bias is None else bias[:width]


class _Logprob:
    @staticmethod
    def apply(
        hidden: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        temperature: float,
        _chunk_size: int,
        softcap: float | None = None,
        logit_scale: float = 1.0,
        outputs: tuple[str, ...] = ("entropy", *_EXTRAS),
        support_ids: Tensor | None = None,
        score_ids: Tensor | None = None,
        vocab_size: int | None = None,
    ) -> tuple[Tensor | None, ...]:
        with _gathered(weight, bias):
            weight, bias = _beside(hidden, weight, bias, vocab_size)
            result = kt.linear_logprob(
                hidden,
                weight,
                targets,
                bias=bias,
                support_ids=support_ids,
                score_ids=score_ids,
                temperature=temperature,
                logit_scale=logit_scale,
                softcap=softcap,
                extras=any(name in outputs for name in _EXTRAS),
            )
        optional = zip(("entropy", *_EXTRAS), (result.entropy, *result[3:6]), strict=True)
        wanted = (value if name in outputs else None for name, value in optional)
        return result.logprob, *wanted, getattr(result, "score_logprob", None)


class _Divergence:
    @staticmethod
    def apply(
        student_hidden: Tensor,
        student_weight: Tensor,
        student_bias: Tensor | None,
        teacher_hidden: Tensor,
        teacher_weight: Tensor,
        teacher_bias: Tensor | None,
        beta: float,
        temperature: float = 1.0,
        student_scale: float = 1.0,
        student_softcap: float | None = None,
        teacher_scale: float = 1.0,
        teacher_softcap: float | None = None,
        vocab_size: int | None = None,
    ) -> kt.Divergence:
        student, teacher = (student_weight, student_bias), (teacher_weight, teacher_bias)
        with _gathered(*student, *teacher), _frozen(teacher, unless=student):
            s_weight, s_bias = _beside(student_hidden, student_weight, student_bias, vocab_size)
            t_weight, t_bias = _beside(teacher_hidden, teacher_weight, teacher_bias, vocab_size)
            return kt.linear_divergence(
                student_hidden,
                s_weight,
                teacher_hidden,
                t_weight,
                beta=beta,
                temperature=temperature,
                student_bias=s_bias,
                student_scale=student_scale,
                student_softcap=student_softcap,
                teacher_bias=t_bias,
                teacher_scale=teacher_scale,
                teacher_softcap=teacher_softcap,
            )


def _logprob_and_entropy(
    logits: Tensor, index: Tensor, temperature: float = 1.0, row_mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    result = kt.logprob(logits, index, mask=row_mask, temperature=temperature)
    return result.logprob, result.entropy
