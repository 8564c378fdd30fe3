"""The softmax of a head's logits, forwards and backwards. `_torch_head.kiln` explains anchors."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kiln import Module
from kiln.torch import _keeping, _states
from kiln.torch._backpropagation import Directions, Tiles
from kiln.torch._projection import BRIEF_PART, FULL_PART, LEAST_PART, MERGE, Head
from kiln.torch._states import Upstream
from kiln.torch._tokens import Tokens

_PICK, _FOLD = map(Module.from_library("head").kernel, ("pick", "fold"))
_PRIVATE = Module.from_library("_torch_head")
_FOLD_AND_KEEP, _SETTLE, _REPAIR = map(_PRIVATE.kernel, ("fold_and_keep", "settle", "repair"))
_GUESS, _PROJECT_WEIGHTS, _WEIGH = map(_PRIVATE.kernel, ("guess", "project_weights", "weigh"))
_FACTORS, _PATCH, _FINISH = map(_PRIVATE.kernel, ("factors", "patch", "finish_product"))


@dataclass(frozen=True)
class HeadSoftmax:
    """Some rows of a head, with an entry for each in `target`, `state` and `anchor`."""

    head: Head
    target: Tensor
    state: Tensor
    anchor: Tensor
    vocab_start: int
    scalars: dict[str, object]

    def part(self, rows: slice) -> "HeadSoftmax":
        tensors = self.target[rows], self.state[rows], self.anchor[rows]
        return HeadSoftmax(self.head.part(rows), *tensors, self.vocab_start, self.scalars)

    def fold(self, kept: Tensor | None, entropy: bool, tokens: Tokens | None = None) -> None:
        """Finds the state of this rank's columns, and the weights of the first rows, in `kept`."""
        if self.head.is_fused and tokens is None:
            self._fold_in_registers(kept, entropy)
            return
        tiles = self.head.row_tiles(self.head.width)
        buffer = self.head.buffer(tiles[0].stop, self.head.width)
        for rows in tiles:
            logits = self.head.part(rows).project(buffer)
            self.part(rows)._fold_logits(logits, None if kept is None else kept[rows])
            if tokens is not None:
                tokens.part(rows).gather(logits, self.vocab_start)

    def _fold_logits(self, logits: Tensor, kept: Tensor | None) -> None:
        start, scalars = self.vocab_start, self.scalars
        _states.FOLD.launch(logits, self.target, None, self.state, start, **scalars)
        if kept is not None:
            _SETTLE.launch(self.state, None, self.anchor)
            count = len(kept)
            _WEIGH.launch(
                logits[:count], self.anchor[:count], kept[:, : self.head.width], **scalars
            )

    def _fold_in_registers(self, kept: Tensor | None, entropy: bool) -> None:
        head, target, start, scalars = self.head, self.target, self.vocab_start, self.scalars
        is_full = self.state.shape[1] == _states.FULL
        fields = FULL_PART if is_full else BRIEF_PART if entropy else LEAST_PART
        picked = head.floats(head.count)
        parts = head.empty_parts(fields)
        _PICK.launch(**head.operands, target=target, picked=picked, vocab_start=start)

        def operands(rows: slice) -> dict[str, object]:
            tensors = {"target": target[rows], "parts": parts[rows], "vocab_start": start}
            return head.part(rows).operands | tensors | scalars

        # Either run may be empty. It is launched even so, and a new batch size compiles nothing.
        first = slice(0, 0 if kept is None else len(kept))
        if kept is not None:
            _GUESS.launch(picked, target, self.anchor, start, start + head.width, **scalars)
            _FOLD_AND_KEEP.launch(**operands(first), anchor=self.anchor[first], kept=kept)
        _FOLD.launch(**operands(slice(first.stop, None)))
        MERGE.launch(parts, picked, target, self.state, start, V=head.width, **scalars)
        if kept is not None:
            is_stale = torch.empty_like(picked, dtype=torch.bool)
            _SETTLE.launch(self.state, self.anchor, self.anchor, is_stale)
            vectors = {"anchor": self.anchor[first], "is_stale": is_stale[first]}
            _REPAIR.launch(**head.part(first).operands, **vectors, kept=kept, **scalars)

    def drop_targets(self, kept: Tensor) -> None:
        """Before the weights of a frozen head are multiplied."""
        _PATCH.launch(kept[:, : self.head.width], self.target, None, self.vocab_start)

    def is_scaled_weights(self, upstream: Upstream) -> bool:
        """Whether the gradient of the logits is a scale of the weights, plus an offset."""
        has_one_offset = self.head.bias is None and self.scalars["softcap"] is None
        return upstream.grad_entropy is None and (
            upstream.grad_mean_logit is None or has_one_offset
        )

    def _factors(self, upstream: Upstream) -> tuple[Tensor, Tensor, Tensor | None]:
        scale, entry = torch.empty_like(self.anchor), torch.empty_like(self.anchor)
        offset = None if upstream.grad_mean_logit is None else torch.empty_like(scale)
        grads = upstream.grad_logprob, upstream.grad_log_z, upstream.grad_mean_logit
        span = self.vocab_start, self.vocab_start + self.head.width
        vectors = self.state, self.anchor, self.target, *grads, scale, entry, offset
        _FACTORS.launch(*vectors, *span, **self.scalars)
        return scale, entry, offset

    def finish_products(self, upstream: Upstream, products: Tensor, total: Tensor | None) -> Tensor:
        """`backpropagate`, from what a frozen head kept."""
        scale, entry, _ = self._factors(upstream)
        _FINISH.launch(products, self.head.weight, self.target, entry, total, self.vocab_start)
        return scale

    def weights(self, upstream: Upstream, kept: Tensor | None) -> Directions:
        scale, entry, offset = self._factors(upstream)
        dtype = _keeping.direction_dtype(self.head.hidden.dtype)
        if kept is not None:
            count = min(len(kept), self.head.count)
            # Each backward pass sets these entries afresh, so autograd need not hear of it.
            tile = kept.data[:count, : self.head.width]
            _PATCH.launch(tile, self.target[:count], entry[:count], self.vocab_start)

        def projector(most_rows: int, most_columns: int) -> Tiles:
            room = self.head.buffer(most_rows, most_columns, dtype)
            buffer = None if self.head.is_fused else self.head.buffer(most_rows, most_columns)

            def tiles(rows: slice, columns: slice) -> Tensor:
                head, anchor = self.head.part(rows, columns), self.anchor[rows]
                tile = room[: head.count, : head.width]
                if buffer is None:
                    _PROJECT_WEIGHTS.launch(
                        **head.operands, anchor=anchor, kept=tile, **self.scalars
                    )
                else:
                    _WEIGH.launch(head.project(buffer), anchor, tile, **self.scalars)
                _PATCH.launch(
                    tile, self.target[rows], entry[rows], self.vocab_start + columns.start
                )
                return tile

            return tiles

        return Directions(scale, offset, dtype, kept, projector)

    def gradients(self, upstream: Upstream, tokens: Tokens | None = None) -> Directions:
        """Of any loss, from logits that are projected again."""
        given = [upstream.grad_logprob.masked_fill(self.target < 0, 0), *upstream[1:]]
        is_used = torch.stack([grad for grad in given if grad is not None]).any(0)
        if tokens is not None:
            upstream, patch = tokens.split(upstream, self.state, self.scalars)
            is_used |= tokens.is_used()

        def projector(most_rows: int, most_columns: int) -> Tiles:
            buffer = self.head.buffer(most_rows, most_columns)

            def tiles(rows: slice, columns: slice) -> Tensor:
                tile = self.head.part(rows, columns).project(buffer)
                start = self.vocab_start + columns.start
                vectors = self.target[rows], self.state[rows], upstream.part(rows)
                _states.differentiate(
                    tile, *vectors, grad_logits=tile, vocab_start=start, **self.scalars
                )
                if tokens is not None:
                    patch(tile, rows, start)
                return tile

            return tiles

        return Directions(is_used.float(), None, torch.float32, None, projector)
