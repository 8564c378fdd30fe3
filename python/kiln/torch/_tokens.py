"""The logprobs of several tokens of each row, and their share of the gradient."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from kiln import Module
from kiln.torch import _shards
from kiln.torch._states import Upstream

_GATHER, _LOGPROBS, _PATCH = map(
    Module.from_library("_torch_logprob").kernel, ("gather", "token_logprobs", "patch_tokens")
)


@dataclass(frozen=True)
class Tokens:
    """Each is `[M, K]`. A row's `ids` are distinct, or negative for none."""

    ids: Tensor
    logits: Tensor
    grad: Tensor | None = None  # Of their logprobs, in f64.

    def part(self, rows: slice) -> "Tokens":
        return Tokens(self.ids[rows], self.logits[rows])

    def gather(self, logits: Tensor, vocab_start: int) -> None:
        _GATHER.launch(logits, self.ids, self.logits, vocab_start)

    def logprobs(self, state: Tensor, scalars: dict[str, object], group: str | None) -> Tensor:
        if group is not None:  # Only the rank that has a token knows its logit.
            self.logits.copy_(_shards.all_gather(self.logits, group).nanmean(0))
        logprobs = torch.empty_like(self.logits, dtype=torch.float64)
        _LOGPROBS.launch(state, self.logits, logprobs, **scalars)
        return logprobs.masked_fill_(self.ids < 0, 0)

    def _given(self) -> Tensor:
        grad = torch.zeros_like(self.logits) if self.grad is None else self.grad
        return grad.masked_fill(self.ids < 0, 0)

    def is_used(self) -> Tensor:
        return self._given().any(1)

    def split(
        self, upstream: Upstream, state: Tensor, scalars: dict[str, object]
    ) -> tuple[Upstream, Callable[[Tensor, slice, int], None]]:
        """What serves all other tokens, and what then sets these in a tile of that gradient."""
        own = self._given()
        shared = -own.sum(1) if upstream.grad_log_z is None else upstream.grad_log_z - own.sum(1)
        grads = own.float(), (shared[:, None] + own).float()
        entropy = upstream.grad_entropy

        def patch(tile: Tensor, rows: slice, vocab_start: int) -> None:
            tables = (table[rows] for table in (state, self.ids, self.logits, *grads))
            _PATCH.launch(
                tile, *tables, None if entropy is None else entropy[rows], vocab_start, **scalars
            )

        return upstream._replace(grad_log_z=shared.float()), patch
