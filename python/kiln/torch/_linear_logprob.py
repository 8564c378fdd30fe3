"""`logprob` of a projection that is never held whole."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, overload

import torch
import torch.distributed as dist
from torch import Tensor

from kiln.torch import _checks, _keeping, _logprob, _shards, _states
from kiln.torch._backpropagation import Sums, backpropagate
from kiln.torch._head_softmax import HeadSoftmax
from kiln.torch._logprob import Logprob
from kiln.torch._losses import Gradients, as_bits, as_floats, define_loss
from kiln.torch._projection import Head, check_head
from kiln.torch._selection import Selection
from kiln.torch._states import Fields, Upstream
from kiln.torch._supports import Supports
from kiln.torch._tokens import Tokens


class ScoredLogprob(NamedTuple):
    """A `Logprob`, and the logprobs of `score_ids`, which have gradients too."""

    logprob: Tensor
    entropy: Tensor
    log_z: Tensor
    log_sum_sq_probs: Tensor | None
    mean_logit: Tensor | None
    is_top1: Tensor | None
    score_logprob: Tensor


class Call(NamedTuple):
    hidden: Tensor
    weight: Tensor
    bias: Tensor | None
    dtype: torch.dtype
    target: Tensor
    extras: bool
    vocab_start: int
    group: str | None
    temperature: float
    logit_scale: float
    softcap: float | None
    fast: bool
    mask: Tensor | None = None
    logits_dtype: torch.dtype | None = None
    keep: int = _keeping.NOTHING
    max_saved_bytes: int | None = None
    smoothing: bool = False
    entropy: bool = True  # Without it, that field holds anything.
    ids: Tensor | None = None  # As `Tokens` has them.


def replaced(call: Call, **changes: Any) -> Call:
    """PyTorch 2.6 cannot trace `_replace`."""
    values: list[Any] = [changes.get(name, old) for name, old in zip(_FIELDS, call, strict=True)]
    return Call(*values)


_FIELDS = Call._fields


class _Saved(NamedTuple):
    """In the order of a `Selection`, with room for every row."""

    state: Any
    anchor: Tensor
    kept: Any
    token_logits: Any


@overload
def linear_logprob(
    hidden: Tensor, weight: Tensor, target: Tensor, *, score_ids: Tensor, **options: Any
) -> ScoredLogprob: ...
@overload
def linear_logprob(hidden: Tensor, weight: Tensor, target: Tensor, **options: Any) -> Logprob: ...
def linear_logprob(  # type: ignore[misc]
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    *,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    support_ids: Tensor | None = None,
    score_ids: Tensor | None = None,
    temperature: float = 1.0,
    logit_scale: float = 1.0,
    softcap: float | None = None,
    extras: bool = False,
    fast: bool = False,
    logits_dtype: torch.dtype = torch.float32,
    max_saved_bytes: int | None = None,
    group: "dist.ProcessGroup | None" = None,
    vocab_start: int | None = None,
) -> Logprob | ScoredLogprob:
    """`logprob(hidden @ weight.T + bias, target)`, with logits that are never held whole.

    `hidden` is `[..., H]`, `weight` is `[V, H]`, and `target` and `mask` are `[...]`. `support_ids`
    and `score_ids` are `[..., K]`, padded with -1. With a `group`, `weight` and `bias` hold this
    rank's tokens, which start at `vocab_start`.
    """
    options = _states.checked_options(vocab_start, group, temperature, logit_scale, softcap, fast)
    call = checked_call(hidden, weight, bias, target, options, logits_dtype, max_saved_bytes)
    call = replaced(call, extras=extras, mask=_checks.mask(mask, "hidden", call.hidden))
    if support_ids is None and score_ids is None:
        return _logprob.result(evaluate(call), extras)
    supports = Supports(call.hidden, target, support_ids, score_ids)
    of_distinct, *fields = _OPERATOR(*replaced(call, ids=supports.distinct, keep=_keeping.NOTHING))
    own, scored = supports.logprobs(of_distinct)
    if call.mask is not None:
        own, scored = own.masked_fill(~call.mask, 0), scored.masked_fill(~call.mask[..., None], 0)
    result = _logprob.result([own, *fields[1:]], extras)
    return result if score_ids is None else ScoredLogprob(*result, scored)


def checked_call(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    target: Tensor,
    options: _states.Options,
    logits_dtype: torch.dtype,
    max_saved_bytes: int | None,
) -> Call:
    hidden, weight, bias = _shards.whole_head("", hidden, weight, bias, options[1])
    dtype = check_head("", hidden, weight, bias)
    _checks.per_row("target", target, _checks.INTEGERS, "hidden", hidden)
    _checks.dtype(logits_dtype, "logits_dtype")
    keep, limit = (
        _keeping.choose(hidden, weight, bias, dtype),
        _keeping.checked_limit(max_saved_bytes),
    )
    return Call(
        hidden, weight, bias, dtype, target.long(), False, *options, None, logits_dtype, keep, limit
    )


def evaluate(call: Call) -> Sequence[Any]:
    """It starts with the `Fields`."""
    found: Sequence[Any] = _OPERATOR(*call)[1:]
    return found


def _empty_saved(call: Call) -> _Saved:
    rows = math.prod(call.target.shape)
    anchor = call.hidden.new_zeros(rows, dtype=torch.float32)
    return _Saved(
        as_bits(_states.empty(anchor[:, None], call.extras or call.smoothing)),
        anchor,
        _keeping.empty(call.keep, call.hidden, call.weight, call.dtype, call.max_saved_bytes),
        None if call.ids is None else anchor.new_empty(rows, call.ids.shape[-1]),
    )


def _fake(call: Call) -> tuple[Tensor | None, ...]:
    tokens = None if call.ids is None else call.ids.new_empty(call.ids.shape, dtype=torch.float64)
    fields = Fields.empty(call.target.contiguous(), call.extras, call.smoothing)
    return tokens, *fields, *_empty_saved(call)


def softmax_of(call: Any, selection: Selection, state: Tensor, anchor: Tensor) -> HeadSoftmax:
    """Of the selected rows of a `Call`, or of a call with the same field names."""
    hidden = selection.take(call.hidden)
    head = Head.of(hidden, call.weight, call.bias, call.dtype, call.logits_dtype, call.group)
    vectors = selection.take(call.target), state[: head.count], anchor[: head.count]
    return HeadSoftmax(head, *vectors, call.vocab_start, _states.scalars(call))


def _tokens_of(
    call: Call, selection: Selection, saved: _Saved, grad: Tensor | None = None
) -> Tokens | None:
    if call.ids is None:
        return None
    ids = selection.take(call.ids)
    return Tokens(ids, saved.token_logits[: len(ids)], grad)


def _forward(call: Call) -> tuple[Tensor | None, ...]:
    saved, selection = _empty_saved(call), Selection(call.mask, call.target.shape)
    softmax = softmax_of(call, selection, as_floats(saved.state), saved.anchor)
    tokens = _tokens_of(call, selection, saved)
    for rows, kept in _keeping.chunks(softmax.head, call.keep, saved.kept):
        part = softmax.part(rows)
        part.fold(kept, call.entropy, None if tokens is None else tokens.part(rows))
        if kept is not None and call.keep == _keeping.PRODUCTS:
            part.drop_targets(kept)
    _states.join_shards(softmax.state, call.group)
    fields = Fields.empty(softmax.target, call.extras, call.smoothing)
    _states.finish(softmax.state, softmax.target, fields)
    logprobs = (
        None if tokens is None else tokens.logprobs(softmax.state, softmax.scalars, call.group)
    )
    return *map(selection.put, (logprobs, *fields)), *saved


def _backward(
    call: Call, tensors: Sequence[Any], grads: Sequence[Tensor | None], needed: Sequence[bool]
) -> Gradients:
    saved, selection = _Saved(*tensors), Selection(call.mask, call.target.shape, again=True)
    softmax = softmax_of(call, selection, as_floats(saved.state), saved.anchor)
    head, given = softmax.head, _states.of_fields(grads[1:], call.smoothing)
    upstream = Upstream.of([*map(selection.take_gradient, given)], softmax.target)
    is_scaled = call.keep != _keeping.NOTHING and softmax.is_scaled_weights(upstream)
    sums = Sums.empty(head, needed, call.weight.dtype)
    if not is_scaled:
        grad = None if call.ids is None else selection.take_gradient(grads[0])
        directions = softmax.gradients(upstream, _tokens_of(call, selection, saved, grad))
        scale = backpropagate(head, directions, sums)
    elif call.keep == _keeping.DIRECTIONS:
        scale = backpropagate(head, softmax.weights(upstream, saved.kept), sums)
    else:
        scale = softmax.finish_products(upstream, saved.kept[: head.count], sums.hidden)
    return sums.rounded(scale, call, selection, call.group)


_OPERATOR = define_loss(
    "linear_logprob",
    Call,
    forward=_forward,
    fake=_fake,
    backward=_backward,
    trained=3,
    results=(1 + _states.DIFFERENTIABLE, _states.EXTRAS, len(_Saved._fields)),
)
