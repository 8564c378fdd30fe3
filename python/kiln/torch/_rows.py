"""Running kernels that take rows on tensors that have any leading dimensions."""

import math

import torch
from torch import Tensor

from kiln import Kernel

# A launch of fewer rows leaves much of a GPU idle, so it is quicker to copy them all together.
_LEAST_ROWS = 256

# A kernel has one variant for addresses and strides that are multiples of this, and one for others.
_VECTOR_BYTES = 16
VECTOR = _VECTOR_BYTES // torch.float32.itemsize


def as_rows(tensor: Tensor, trailing: int = 1) -> Tensor:
    """Merges all but the `trailing` axes."""
    rank = tensor.dim() - trailing
    if rank == 1:
        return tensor
    return tensor.reshape(math.prod(tensor.shape[:rank]), *tensor.shape[rank:])


def empty_like(x: Tensor, *_: object) -> Tensor:
    """Contiguous, as `launch_rows` needs its outputs. It also serves as an operator's fake."""
    return torch.empty_like(x, memory_format=torch.contiguous_format)


def per_row(rows: Tensor, *trailing: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """An empty tensor with one entry for each of the rows."""
    return rows.new_empty((*rows.shape[:-1], *trailing), dtype=dtype)


def launch_rows(kernel: Kernel, rank: int, /, *positional: object, **named: object) -> None:
    """Launches as if the first `rank` axes, which all tensors but scalars share, were one.

    Outputs must be new and contiguous. An input that cannot be viewed so, such as `logits[:, :-1]`,
    is not copied if it is large and aligned: the kernel runs once for each index of its first axis.
    """
    if kernel._native.launch_rows(positional, named, rank):
        return
    named |= zip((parameter.name for parameter in kernel.parameters), positional, strict=False)
    tensors = {name: x for name, x in named.items() if isinstance(x, Tensor) and x.dim() >= rank}
    leading = next(iter(tensors.values())).shape[:rank]
    if math.prod(leading[1:]) >= _LEAST_ROWS and all(
        _has_aligned_parts(tensor) for tensor in tensors.values() if tensor.dim() > rank
    ):
        for index in range(leading[0]):
            launch_rows(kernel, rank - 1, **named | {k: x[index] for k, x in tensors.items()})
    else:
        kernel.launch(**named | {name: as_rows(x, x.dim() - rank) for name, x in tensors.items()})


def _has_aligned_parts(tensor: Tensor) -> bool:
    return tensor.stride(0) * tensor.element_size() % _VECTOR_BYTES == 0
