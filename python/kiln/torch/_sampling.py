"""Drawing tokens, and accepting drafted ones."""

import numbers
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from kiln import ArgumentError, Module
from kiln.torch import _checks
from kiln.torch._custom_op import custom_op
from kiln.torch._operators import define
from kiln.torch._rows import as_rows

_SAMPLE = custom_op("kiln::sample", Module.from_library("sampling").kernel("sample"))
_ACCEPT = custom_op("kiln::accept", Module.from_file(Path(__file__).with_suffix(".kiln")).kernel())

_WORDS = (*_checks.INTEGERS, torch.uint64)
_LARGEST_I32 = 2**31 - 1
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
    rows, device = as_rows(logits.detach()), logits.device
    if seed is None:
        seeds = torch.randint(_LARGEST_I64, rows.shape[:1], device=device)
    else:
        seeds = _for_rows("seed", seed, _WORDS, logits)
        if not isinstance(seed, Tensor):
            seeds = _stagger(seeds)
    tokens: Tensor = _SAMPLE(
        rows,
        _for_rows("temperature", temperature, _checks.FLOATS, logits),
        _for_rows("top_k", top_k, _checks.INTEGERS, logits).clamp(0, _LARGEST_I32).int(),
        _for_rows("top_p", top_p, _checks.FLOATS, logits),
        seeds.view(torch.uint64),
        _for_rows("offset", offset, _WORDS, logits).view(torch.uint64),
    )
    return tokens.long().view(logits.shape[:-1])


def accept(draft: Tensor, sampled: Tensor) -> Tensor:
    """How many of the D + 1 `sampled` tokens to keep: one more than agree with the D of `draft`."""
    _checks.tensor("draft", draft, _checks.INTEGERS)
    _checks.tensor("sampled", sampled, _checks.INTEGERS)
    _checks.beside("sampled", sampled, (*draft.shape[:-1], draft.shape[-1] + 1), "draft", draft)
    count: Tensor = _ACCEPT(as_rows(draft), as_rows(sampled))
    return count.view(draft.shape[:-1])


# An operator, since Inductor would work this out as an index, in 32 bits.
@define("kiln::stagger_seeds")
def _stagger(seeds: Tensor) -> Tensor:
    """Adds i * 2^32 to row i's seed, so that no two rows share a stream, nor two small seeds."""
    return seeds + (torch.arange(len(seeds), device=seeds.device) << 32)


_stagger.register_fake(torch.empty_like)


def _for_rows(
    name: str, value: float | Tensor, dtypes: Sequence[torch.dtype], logits: Tensor
) -> Tensor:
    """A flat vector of f32 or i64, with a value for each row."""
    dtype = torch.float32 if dtypes[0].is_floating_point else torch.int64
    if isinstance(value, Tensor):
        _checks.per_row(name, value, dtypes, "logits", logits)
        return value.detach().to(dtype).flatten().contiguous()
    value = _checks.number(name, value)
    if dtype == torch.int64:
        limit = 2**64 if torch.uint64 in dtypes else 2**63
        if (
            not isinstance(value, (int, numbers.Integral, torch.SymInt))
            or not -_LARGEST_I64 <= value < limit
        ):
            raise ArgumentError(f"argument '{name}' is {value}, but it must be a 64-bit integer")
        if value > _LARGEST_I64:
            value -= 2**64
    return logits.new_full(logits.shape[:-1], value, dtype=dtype).flatten()
