"""Drawing tokens, and accepting drafted ones."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kiln import ArgumentError, Module
from kiln.torch import _checks
from kiln.torch._custom_op import custom_op
from kiln.torch._operators import Operator
from kiln.torch._rows import as_rows, launch_rows

_MODULE = Module.from_library("_torch_sampling")
_KERNEL = _MODULE.kernel("sample")
_ACCEPT = custom_op("kiln::accept", _MODULE.kernel("accept"))

_WORDS = (*_checks.INTEGERS, torch.uint64)
_LARGEST_I64 = 2**63 - 1


def sample(
    logits: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    top_k: int | Tensor = 0,
    top_p: float | Tensor = 1.0,
    seed: int | Tensor | None = None,
    offset: int | Tensor = 0,
) -> Tensor:
    """One i64 token for each row of `[..., V]` logits, or -1 where the row has no distribution.

    Each option is a number, or a tensor with a value for each row. A row's token depends on its own
    logits, options, `seed` and `offset` alone. Without a seed, PyTorch's generator gives them.
    """
    _checks.tensor("logits", logits)
    seeds: tuple[Tensor | None, int]
    if seed is None:
        seeds = torch.randint(_LARGEST_I64, logits.shape[:-1], device=logits.device), 0
    else:
        seeds = _integer("seed", seed, _WORDS, logits)
    for_rows, for_all = zip(
        _real("temperature", temperature, logits),
        _integer("top_k", top_k, _checks.INTEGERS, logits),
        _real("top_p", top_p, logits),
        seeds,
        _integer("offset", offset, _WORDS, logits),
        strict=True,
    )
    tokens: Tensor = _SAMPLE(
        logits.detach() if logits.requires_grad else logits, *for_rows, *for_all
    )
    return tokens


def accept(draft: Tensor, sampled: Tensor) -> Tensor:
    """How many of the D + 1 `sampled` tokens to keep: one more than agree with the D of `draft`."""
    _checks.tensor("draft", draft, _checks.INTEGERS)
    _checks.tensor("sampled", sampled, _checks.INTEGERS)
    _checks.beside("sampled", sampled, (*draft.shape[:-1], draft.shape[-1] + 1), "draft", draft)
    count: Tensor = _ACCEPT(as_rows(draft), as_rows(sampled))
    return count.view(draft.shape[:-1])


def _real(name: str, value: float | Tensor, logits: Tensor) -> tuple[Tensor | None, float]:
    """An option is a tensor with a value for each row, or else a number for all."""
    if not isinstance(value, Tensor):
        number = _checks.number(name, value)
        if not torch.compiler.is_compiling():
            return None, float(number)
        # A float that reaches an operator would be a constant of the graph.
        value = logits.new_full(logits.shape[:-1], number, dtype=torch.float32)
    _checks.per_row(name, value, _checks.FLOATS, "logits", logits)
    return value.detach().float().contiguous(), 0.0


def _integer(
    name: str, value: int | Tensor, dtypes: Sequence[torch.dtype], logits: Tensor
) -> tuple[Tensor | None, int]:
    if isinstance(value, Tensor):
        _checks.per_row(name, value, dtypes, "logits", logits)
        return value.long().contiguous(), 0
    number = _checks.number(name, value)
    limit = 2**64 if torch.uint64 in dtypes else 2**63
    is_integer = isinstance(number, (int, numbers.Integral, torch.SymInt))
    if not (is_integer and -_LARGEST_I64 <= number < limit):
        raise ArgumentError(f"argument '{name}' is {number}, but it must be a 64-bit integer")
    return None, number - 2**64 if number > _LARGEST_I64 else number + 0  # The sum is no bool.


def _empty(logits: Tensor, *_: object) -> Tensor:
    return logits.new_empty(logits.shape[:-1], dtype=torch.int64)


def _run(logits: Tensor, *options: Any) -> Tensor:
    tokens = _empty(logits)
    # A seed counts the rows, so one launch takes them all.
    logits = logits if logits.dim() == 2 or logits.is_contiguous() else logits.contiguous()
    launch_rows(_KERNEL, tokens.dim(), logits, tokens, *options)
    return tokens


_SAMPLE = Operator(
    "sample",
    "(Tensor logits, Tensor? temperatures, Tensor? top_ks, Tensor? top_ps, Tensor? seeds, "
    "Tensor? offsets, float temperature, SymInt top_k, float top_p, SymInt seed, SymInt offset)"
    " -> Tensor",
    _run,
    _empty,
)
