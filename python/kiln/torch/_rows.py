"""Running kernels that take rows on tensors that have any leading dimensions."""

import itertools
import math
from collections.abc import Sequence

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


def per_row(rows: Tensor, *trailing: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """An empty tensor with one entry for each of the rows."""
    return rows.new_empty((*rows.shape[:-1], *trailing), dtype=dtype)


def launch_rows(kernel: Kernel, leading: Sequence[int], /, **arguments: object) -> None:
    """Launches on tensors whose shapes all start with `leading`, as if those axes were one.

    Outputs must be contiguous. An input that cannot be viewed so, such as `logits[:, :-1]`, is not
    copied if it is large and aligned: the kernel runs once for each index of its first axis.
    """
    rank = len(leading)
    if rank == 1:
        kernel.launch(**arguments)
        return
    tensors = {name: value for name, value in arguments.items() if isinstance(value, Tensor)}
    if (
        math.prod(leading[1:]) >= _LEAST_ROWS
        and not all(_merges(tensor, rank) for tensor in tensors.values())
        and all(_has_aligned_parts(tensor) for tensor in tensors.values() if tensor.dim() > rank)
    ):
        for index in range(leading[0]):
            part = {name: tensor[index] for name, tensor in tensors.items()}
            launch_rows(kernel, leading[1:], **(arguments | part))
        return
    arguments |= {name: as_rows(value, value.dim() - rank) for name, value in tensors.items()}
    kernel.launch(**arguments)


def _merges(tensor: Tensor, rank: int) -> bool:
    axes = [axis for axis in range(rank) if tensor.shape[axis] != 1]
    return all(
        tensor.stride(outer) == tensor.stride(inner) * tensor.shape[inner]
        for outer, inner in itertools.pairwise(axes)
    )


def _has_aligned_parts(tensor: Tensor) -> bool:
    return tensor.stride(0) * tensor.element_size() % _VECTOR_BYTES == 0
