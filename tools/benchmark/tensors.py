"""Random inputs, and the comparison of outputs with a reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

DEVICE = "cuda"
BF16_ROUNDING = 2**-7
_CHUNK_ELEMENTS = 1 << 25
_PEER_SLACK = 10

# Takes the inputs, the outputs, and whether they are Kiln's. Raises `WrongResult`.
Check = Callable[[Sequence[Tensor], Sequence[Tensor], bool], None]


class WrongResult(Exception):
    pass


def empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=DEVICE)


def empty_product(a: Tensor, b: Tensor) -> Tensor:
    """For a @ b, with rows that start on 16 bytes whatever their length."""
    width = b.shape[1]
    return a.new_empty(len(a), width + -width % (16 // a.element_size()))[:, :width]


def randn(*shape: int, std: float = 1.0, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return empty(*shape, dtype=dtype).normal_(0, std)


def random_logits(rows: int, vocabulary: int) -> Tensor:
    return randn(rows, vocabulary, std=3)


def random_tokens(rows: int, vocabulary: int) -> Tensor:
    return empty(rows, dtype=torch.int64).random_(vocabulary)


def widen(x: Tensor) -> Tensor:
    """To f32 at least, so that one function serves as a peer in f32 and as the reference in f64."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def divide(x: Tensor, divisor: float) -> Tensor:
    """Exactly: given a Python number, PyTorch multiplies by its reciprocal."""
    return x / x.new_full((), divisor)


def as_tuple(outputs: Any) -> tuple[Tensor, ...]:
    return tuple(outputs) if isinstance(outputs, tuple | list) else (outputs,)


@dataclass(frozen=True)
class RowWise:
    """Checks every element against a reference that treats rows apart, a chunk of rows at a time.

    With a tolerance the reference runs in f64, and peers get a wider one. Without, it is a format's
    definition, from which a peer may differ in the share `peer_outliers` of the elements. A peer
    may leave out trailing outputs. The last `shared` inputs belong to all rows.
    """

    reference: Callable[..., Any]
    absolute: float = 0.0
    relative: float = 0.0
    peer_outliers: float = 0.0
    shared: int = 0

    def __call__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], ours: bool) -> None:
        rows, own = len(inputs[0]), len(inputs) - self.shared
        step = max(1, _CHUNK_ELEMENTS // max(x[0].numel() for x in (inputs[0], *outputs)))
        slack = 1 if ours else _PEER_SLACK
        wrong = [0] * len(outputs)
        for start in range(0, rows, step):
            chunk = [*(x[start : start + step] for x in inputs[:own]), *inputs[own:]]
            if self.absolute or self.relative:
                chunk = [x.double() if x.is_floating_point() else x for x in chunk]
            expected = as_tuple(self.reference(*chunk))
            for index, output in enumerate(outputs):
                got, want = output[start : start + step].double(), expected[index].double()
                if got.shape != want.shape:
                    raise WrongResult(f"output {index} has the shape {tuple(output.shape)}")
                bound = slack * (self.absolute + self.relative * want.abs())
                wrong[index] += int((~((got - want).abs() <= bound)).sum())
        for index, (count, output) in enumerate(zip(wrong, outputs, strict=True)):
            if count > (0 if ours else self.peer_outliers * output.numel()):
                raise WrongResult(
                    f"{count:,} of {output.numel():,} elements of output {index} differ"
                )


def exactly(reference: Callable[..., Tensor]) -> Check:
    def check(inputs: Sequence[Tensor], outputs: Sequence[Tensor], _: bool) -> None:
        if not torch.equal(outputs[0], reference(*inputs)):
            raise WrongResult("the output differs from the reference")

    return check
