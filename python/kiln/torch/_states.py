"""From a softmax's state to a row's outputs, and from their gradients back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from kiln import Module
from kiln.torch import _checks, _shards
from kiln.torch._rows import as_rows, launch_rows, per_row

_MODULE = Module.from_library("logprob")
FOLD, _MERGE, _FINISH, _BACKWARD = map(_MODULE.kernel, ("fold", "merge", "finish", "backward"))
_MEAN_LOGPROB = Module.from_library("_torch_logprob").kernel("mean_logprob")

_BRIEF, FULL = 5, 11
DIFFERENTIABLE, EXTRAS = 4, 3

# This rank's first token, the group's name, the temperature, the scale, the softcap and `fast`.
Options = tuple[int, str | None, float, float, float | None, bool]


class Fields(NamedTuple):
    """One value for each row. `mean_logprob`, over the finite logits, serves label smoothing."""

    logprob: Tensor
    entropy: Tensor
    log_z: Tensor
    mean_logprob: Tensor | None
    log_sum_sq_probs: Tensor | None
    mean_logit: Tensor | None
    is_top1: Tensor | None

    @staticmethod
    def empty(target: Tensor, extras: bool, smoothing: bool) -> "Fields":
        """`target` is contiguous."""
        first = torch.empty_like(target, dtype=torch.float32)
        like = torch.empty_like
        return Fields(
            first,
            like(first),
            like(first),
            like(first) if smoothing else None,
            like(first) if extras else None,
            like(first) if extras else None,
            like(first, dtype=torch.bool) if extras else None,
        )

    def outputs(self) -> tuple[Tensor | None, ...]:
        """As the kernels of the `logprob` module take them."""
        return self.logprob, self.log_z, self.entropy, *self[DIFFERENTIABLE:]


class Upstream(NamedTuple):
    """A loss's gradients, as `logprob.backward` takes them."""

    grad_logprob: Tensor
    grad_entropy: Tensor | None
    grad_log_z: Tensor | None
    grad_mean_logit: Tensor | None

    @staticmethod
    def of(grads: Sequence[Tensor | None], target: Tensor) -> "Upstream":
        """From those of the first `Fields`."""
        # Gradients come with all kinds of strides, and each kind would compile a variant.
        logprob, entropy, log_z, mean = (x if x is None else x.contiguous() for x in grads)
        if logprob is None:
            logprob = target.new_zeros(target.shape, dtype=torch.float32)
        if mean is None:
            return Upstream(logprob, entropy, log_z, None)
        return Upstream(logprob, entropy, -mean if log_z is None else log_z - mean, mean)

    def part(self, rows: slice) -> "Upstream":
        return Upstream(self[0][rows], *(x if x is None else x[rows] for x in self[1:]))


def checked_options(
    vocab_start: int | None,
    group: "dist.ProcessGroup | None",
    temperature: float,
    logit_scale: float,
    softcap: float | None,
    fast: bool,
) -> Options:
    return (
        _shards.start_of(group, vocab_start),
        _shards.name_of(group),
        _checks.positive("temperature", temperature),
        _checks.positive("logit_scale", logit_scale),
        _checks.positive("softcap", softcap),
        fast,
    )


def of_fields(grads: Sequence[Tensor | None], smoothing: bool) -> list[Tensor | None]:
    """A graph gives a gradient even for a field that has no elements."""
    return [*grads[:-1], grads[-1] if smoothing else None]


def scoring(
    temperature: float, logit_scale: float, softcap: float | None, fast: bool
) -> dict[str, object]:
    """As the kernels of the `logprob` and `head` modules take them."""
    return {
        "temperature": temperature,
        "logit_scale": logit_scale,
        "softcap": softcap,
        "FAST": fast,
    }


def scalars(call: Any) -> dict[str, object]:
    return scoring(call.temperature, call.logit_scale, call.softcap, call.fast)


def empty(rows: Tensor, is_full: bool) -> Tensor:
    return per_row(rows, FULL if is_full else _BRIEF)


def join_shards(state: Tensor, group: str | None) -> None:
    if group is not None:
        _MERGE.launch(_shards.all_gather(as_rows(state), group), as_rows(state))


def finish(state: Tensor, target: Tensor, fields: Fields) -> None:
    launch_rows(_FINISH, target.dim(), state, target, *fields.outputs())
    finish_mean(state, fields)


def finish_mean(state: Tensor, fields: Fields) -> None:
    if fields.mean_logprob is not None:
        launch_rows(_MEAN_LOGPROB, state.dim() - 1, state, fields.mean_logprob)


def differentiate(
    logits: Tensor, target: Tensor, state: Tensor, upstream: Upstream, /, **others: object
) -> None:
    """`others` are `grad_logits`, `vocab_start` and the scalars."""
    unread = upstream.grad_logprob  # The state stands in for log_z.
    vectors = {"target": target, "log_z": unread, "state": state, **upstream._asdict()}
    launch_rows(_BACKWARD, target.dim(), logits=logits, **vectors, **others)
