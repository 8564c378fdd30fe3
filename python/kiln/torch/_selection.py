"""The rows that a mask leaves, packed together so that the others cost no product."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kiln.torch._rows import as_rows

_REMEMBERED = "_kiln_selected_rows"


class Selection:
    """Counting the rows waits for the GPU. A graph's capture cannot, so there the others follow."""

    def __init__(self, mask: Tensor | None, leading: Sequence[int], again: bool = False) -> None:
        """`again` is for the backward pass, which waits only if it gets a copy of the mask."""
        self._leading = tuple(leading)
        self._index: Tensor | None = None
        self._dropped: Tensor | None = None  # Of the rows in `_index`.
        if mask is None:
            return
        if mask.is_cuda and torch.cuda.is_current_stream_capturing():
            vars(mask).pop(_REMEMBERED, None)
            dropped, self._index = (~mask.reshape(-1)).to(torch.uint8).sort(stable=True)
            self._dropped = dropped.bool()
            return
        if not again or _REMEMBERED not in vars(mask):
            vars(mask)[_REMEMBERED] = mask.reshape(-1).nonzero().view(-1)
        if len(index := vars(mask)[_REMEMBERED]) < mask.numel():
            self._index = index

    def take(self, tensor: Tensor) -> Tensor:
        rows = as_rows(tensor, tensor.dim() - len(self._leading))
        return rows.contiguous() if self._index is None else rows.index_select(0, self._index)

    def take_gradient(self, grad: Tensor | None) -> Tensor | None:
        return None if grad is None else self.without_dropped(self.take(grad))

    def put(self, rows: Tensor | None) -> Tensor | None:
        """Back in their places, with zeros between."""
        if rows is None:
            return None
        shape = *self._leading, *rows.shape[1:]
        if self._index is None:
            # Autograd lets nobody change a result that is a view.
            return rows.view(shape).detach()
        whole = rows.new_zeros(shape)
        as_rows(whole, rows.dim() - 1).index_copy_(0, self._index, self.without_dropped(rows))
        return whole

    def without_dropped(self, rows: Tensor) -> Tensor:
        if self._dropped is None:
            return rows
        return rows.masked_fill(self._dropped.view(-1, *[1] * (rows.dim() - 1)), 0)
