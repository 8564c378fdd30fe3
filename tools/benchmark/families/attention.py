"""The kernels of examples/kernels/attention.kiln."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..contenders import SDPA, TRITON, Kiln, Settings, triton_sweep
from ..races import RacedRow
from ..rows import DeviceRow
from ..tensors import BF16_ROUNDING, RowWise, randn

_CAUSAL = (4, 32, 4096, 128)  # Sequences x heads x tokens x width.
# Sequences x heads of queries x heads of keys x cached tokens x width.
_DECODES = {"paged_decode": (64, 32, 8, 1024, 128), "paged_decode/odd": (64, 28, 4, 2041, 128)}
_PAGE = 16

# The weights are rounded to bf16. With only a few keys, and values of up to 5, that comes to 0.01.
_check = functools.partial(RowWise, absolute=0.01, relative=BF16_ROUNDING)


def _scale(q: Tensor) -> float:
    return 1 / math.sqrt(q.shape[-1])


def _attend(q: Tensor, k: Tensor, v: Tensor, is_hidden: Tensor) -> Tensor:
    return (q @ k.mT * _scale(q)).masked_fill(is_hidden, -math.inf).softmax(-1) @ v


def _causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """A head at a time, since the scores of all would fill the GPU."""
    tokens = torch.arange(q.shape[2], device=q.device)
    heads = zip(q.unbind(1), k.unbind(1), v.unbind(1), strict=True)
    return torch.stack([_attend(*head, tokens > tokens[:, None]) for head in heads], 1)


def _kiln_causal(launch: Callable[..., object], q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    o = torch.empty_like(q)
    launch(q, k, v, o, _scale(q))
    return o


def _sdpa(q: Tensor, k: Tensor, v: Tensor) -> Settings:
    def attend(backend: SDPBackend) -> Tensor:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    return {
        "cuDNN": functools.partial(attend, SDPBackend.CUDNN_ATTENTION),
        "FlashAttention-2": functools.partial(attend, SDPBackend.FLASH_ATTENTION),
    }


def _paged_inputs(sequences: int, heads: int, shared: int, tokens: int, width: int) -> list[Tensor]:
    q, pages = randn(sequences, heads, width), sequences * math.ceil(tokens / _PAGE)
    table = torch.randperm(pages, dtype=torch.int32, device=q.device).view(sequences, -1)
    caches = (randn(pages, _PAGE, shared, width) for _ in range(2))
    return [q, table, table.new_full([sequences], tokens), *caches]


def _paged_decode(q: Tensor, table: Tensor, lengths: Tensor, *caches: Tensor) -> Tensor:
    k, v = (cache[table].flatten(1, 2).transpose(1, 2) for cache in caches)
    is_hidden = torch.arange(k.shape[2], device=q.device) >= lengths[:, None, None, None]
    return _attend(q.unflatten(1, (k.shape[1], -1)), k, v, is_hidden).flatten(1, 2)


def _kiln_paged_decode(
    launch: Callable[..., object], q: Tensor, table: Tensor, lengths: Tensor, *caches: Tensor
) -> Tensor:
    o = torch.empty_like(q)
    launch(q, *caches, table, lengths, o, _scale(q))
    return o


def _decode_row(kiln: Kiln, name: str, shape: tuple[int, ...]) -> DeviceRow:
    sequences, heads, shared, tokens, width = shape
    traffic = 4 * sequences * (heads + shared * tokens) * width  # q and o, and both caches.
    return DeviceRow(
        name,
        shape,
        inputs=_paged_inputs,
        check=_check(_paged_decode, shared=2),
        contenders=kiln.example("attention", "paged_decode", _kiln_paged_decode),
        bytes_per_element=traffic / math.prod(shape),
        group="dot",
    )


def rows(kiln: Kiln) -> list[DeviceRow]:
    causal = RacedRow(
        "causal",
        _CAUSAL,
        inputs=lambda *shape: [randn(*shape) for _ in range(3)],
        check=_check(_causal),
        contenders={
            **kiln.example("attention", "causal", _kiln_causal),
            SDPA: _sdpa,
            TRITON: triton_sweep("causal", queries=(64, 128), keys=(64, 128), stages=(2, 3)),
        },
        group="dot",
        baseline=SDPA,
    )
    return [causal, *(_decode_row(kiln, name, shape) for name, shape in _DECODES.items())]
