"""`support_ids` and `score_ids`, from the logprobs of a row's distinct tokens in f64."""

import math

import torch
from torch import Tensor

from kiln.torch import _checks


class Supports:
    """The target, the support and the scored tokens, side by side on the last axis."""

    def __init__(
        self, hidden: Tensor, target: Tensor, support_ids: Tensor | None, score_ids: Tensor | None
    ) -> None:
        parts = [target[..., None]]
        for name, ids in (("support_ids", support_ids), ("score_ids", score_ids)):
            if ids is not None:
                _checks.tensor(name, ids, _checks.INTEGERS)
                _checks.beside(name, ids, (*target.shape, ids.shape[-1]), "hidden", hidden)
                parts.append(ids)
        self._has_support = support_ids is not None
        self._first_scored = 1 if support_ids is None else 1 + support_ids.shape[-1]
        self._ids = torch.cat([part.long() for part in parts], -1).clamp(min=-1)
        ordered = self._ids.sort(-1).values
        self._places = torch.searchsorted(ordered, self._ids)
        is_repeat = ordered.diff(dim=-1, prepend=ordered[..., :1] - 1) == 0
        self.distinct = ordered.masked_fill(is_repeat, -1)

    def logprobs(self, of_distinct: Tensor) -> tuple[Tensor, Tensor]:
        """Those of the target and of the scored tokens."""
        own, scored = self._places[..., :1], self._places[..., self._first_scored :]
        for_target = for_scored = of_distinct
        if self._has_support:
            support = slice(1, self._first_scored)
            is_member = torch.zeros_like(self._ids, dtype=torch.bool).scatter(
                -1, self._places[..., support], self._ids[..., support] >= 0
            )
            for_target = _normalised(of_distinct, is_member.scatter(-1, own, True))
            for_scored = _normalised(of_distinct, is_member)
        is_padding = self._ids < 0
        return (
            for_target.gather(-1, own).masked_fill(is_padding[..., :1], 0)[..., 0].float(),
            for_scored.gather(-1, scored)
            .masked_fill(is_padding[..., self._first_scored :], 0)
            .float(),
        )


def _normalised(logprobs: Tensor, is_member: Tensor) -> Tensor:
    """Over the members. The top's weight of 1 stays out of the sum, and NaN out of the gradient."""
    is_nan = logprobs.isnan()
    clean = logprobs.masked_fill(is_nan, 0)
    top = clean.masked_fill(~is_member, -math.inf).argmax(-1, keepdim=True)
    leads = clean - clean.gather(-1, top)
    others = leads.masked_fill(~is_member.scatter(-1, top, False), -math.inf)
    result = leads - others.exp().sum(-1, keepdim=True).log1p()
    return result.masked_fill(is_nan | (is_nan & is_member).any(-1, keepdim=True), math.nan)
