"""Matrix products whose sums are never rounded to 16 bits on the way."""

import torch
from torch import Tensor

from kiln import Module

_MULTIPLY = Module.from_library("_torch_head").kernel("multiply")
_MM_HAS_OUT_DTYPE = hasattr(torch.ops.aten.addmm, "dtype")  # From PyTorch 2.8.


def multiply(a: Tensor, b: Tensor, total: Tensor, add: bool = False) -> None:
    """Sets `total` to `a @ b`, or adds that to it. It has the dtype of `a`, or is f32."""
    b = b.to(a.dtype)
    if total.dtype == a.dtype:
        total.addmm_(a, b, beta=int(add))
    elif not total.is_cuda:
        total.addmm_(a.float(), b.float(), beta=int(add))
    elif _MM_HAS_OUT_DTYPE:
        torch.addmm(total, a, b, out_dtype=total.dtype, beta=int(add), out=total)
    else:
        _MULTIPLY.launch(a, b, total if add else None, total)
