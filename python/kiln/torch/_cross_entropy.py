"""PyTorch's cross-entropy, with the vocabulary last, from logits or from a head."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import ArgumentError
from kiln.torch import _checks, _keeping, _linear_logprob, _logprob, _states, _summed_loss
from kiln.torch._operators import needs_gradient
from kiln.torch._summed_loss import token_losses

_REDUCTIONS = ("mean", "sum", "none")
_PAST_ANY_VOCABULARY = 2**62


class _Loss(NamedTuple):
    """What the loss takes of each token."""

    target: Tensor
    counts: Tensor
    weight: Tensor | None
    reduction: str
    label_smoothing: float
    z_loss: float

    def factors(self) -> Tensor:
        """Of each token's loss in the result."""
        factors = self.counts.float() if self.weight is None else self.weight * self.counts
        return factors / self.counts.sum().clamp(min=1) if self.reduction == "mean" else factors

    def reduced(self, fields: Sequence[Any]) -> Tensor:
        losses = token_losses(fields, self.label_smoothing, self.z_loss)
        losses = losses.masked_fill(~self.counts, 0) * self.factors()
        return losses if self.reduction == "none" else self.finished(losses.sum())

    def finished(self, total: Tensor) -> Tensor:
        """The mean of no tokens is NaN, as in PyTorch."""
        return (
            torch.where(self.counts.any(), total, math.nan) if self.reduction == "mean" else total
        )


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    z_loss: float = 0.0,
    token_weight: Tensor | None = None,
    temperature: float = 1.0,
    logit_scale: float = 1.0,
    softcap: float | None = None,
    fast: bool = False,
    group: "dist.ProcessGroup | None" = None,
    vocab_start: int | None = None,
) -> Tensor:
    """The cross-entropy of `[..., V]` logits and `[...]` targets, in f32.

    A token's loss gains `z_loss * log_z ** 2`, and is then multiplied by its `token_weight`. The
    mean divides by the number of tokens that are not ignored.
    """
    _checks.tensor("logits", logits)
    terms = ignore_index, reduction, label_smoothing, z_loss, token_weight
    loss = _checked_loss("logits", logits, target, *terms)
    options = _states.checked_options(vocab_start, group, temperature, logit_scale, softcap, fast)
    smoothing = loss.label_smoothing > 0
    return loss.reduced(_logprob.evaluate(logits, loss.target, options, False, smoothing))


def linear_cross_entropy(
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    *,
    bias: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    z_loss: float = 0.0,
    token_weight: Tensor | None = None,
    temperature: float = 1.0,
    logit_scale: float = 1.0,
    softcap: float | None = None,
    fast: bool = False,
    logits_dtype: torch.dtype = torch.float32,
    max_saved_bytes: int | None = None,
    group: "dist.ProcessGroup | None" = None,
    vocab_start: int | None = None,
) -> Tensor:
    """`cross_entropy(hidden @ weight.T + bias, target)`, with logits that are never held whole.

    An ignored token costs no product.
    """
    options = _states.checked_options(vocab_start, group, temperature, logit_scale, softcap, fast)
    call = _linear_logprob.checked_call(
        hidden, weight, bias, target, options, logits_dtype, max_saved_bytes
    )
    terms = ignore_index, reduction, label_smoothing, z_loss, token_weight
    loss = _checked_loss("hidden", call.hidden, target, *terms)
    smoothing = loss.label_smoothing > 0
    call = _linear_logprob.replaced(
        call, target=loss.target, mask=loss.counts, smoothing=smoothing, entropy=False
    )
    if _finishes_early(call, loss):
        return loss.finished(
            _summed_loss.evaluate(call, loss.factors(), loss.label_smoothing, loss.z_loss)
        )
    if smoothing and call.keep == _keeping.PRODUCTS:  # Those would lack the offset.
        call = _linear_logprob.replaced(call, keep=_keeping.DIRECTIONS)
    return loss.reduced(_linear_logprob.evaluate(call))


def _finishes_early(call: _linear_logprob.Call, loss: _Loss) -> bool:
    """Whether the gradients are best found in the forward pass, where no row is projected twice."""
    if call.keep == _keeping.NOTHING or call.dtype == torch.float16:
        return False
    if loss.reduction == "none" or needs_gradient(loss.weight):
        return False
    # A graph must serve every batch size, and a group's ranks must choose alike.
    if torch.compiler.is_compiling() or call.group is not None:
        return True
    return call.keep == _keeping.PRODUCTS or call.target.numel() > _keeping.capacity(
        call.weight, call.dtype, call.max_saved_bytes
    )


def _checked_loss(
    name: str,
    rows: Tensor,
    target: Tensor,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    z_loss: float,
    token_weight: Tensor | None,
) -> _Loss:
    _checks.per_row("target", target, _checks.INTEGERS, name, rows)
    ignore_index = _checks.number("ignore_index", ignore_index)
    if not isinstance(ignore_index, (int, numbers.Integral, torch.SymInt)):
        raise ArgumentError(f"argument 'ignore_index' is {ignore_index}, but it must be an integer")
    if reduction not in _REDUCTIONS:
        wanted = ", ".join(map(repr, _REDUCTIONS))
        raise ArgumentError(
            f"argument 'reduction' is {reduction!r}, but it must be one of {wanted}"
        )
    z_loss = _checks.number("z_loss", z_loss)
    if not 0.0 <= z_loss < math.inf:
        raise ArgumentError(f"argument 'z_loss' is {z_loss}, but it must be finite, and 0 or more")
    smoothing = _checks.fraction("label_smoothing", label_smoothing)
    target = target.long()
    counts = target != ignore_index
    if token_weight is not None:
        _checks.per_row("token_weight", token_weight, _checks.WEIGHTS, name, rows)
        token_weight = token_weight.float().masked_fill(~counts, 0)
    # A negative target that is not ignored is as wrong as one past the vocabulary.
    target = target.masked_fill(target < 0, _PAST_ANY_VOCABULARY)
    return _Loss(target, counts, token_weight, reduction, smoothing, z_loss)
