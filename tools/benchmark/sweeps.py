"""The shapes of real models, over which a row is repeated."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .contenders import QUACK
from .results import KILN, Sweep
from .rows import DeviceRow

# Classifiers' and language models' logits, each with enough rows to fill a GPU.
LOGITS = (
    (65536, 1000),
    (32768, 4096),
    (32768, 8192),
    (8192, 32000),
    (8192, 50257),
    (4096, 128256),
    (4096, 151936),
    (2048, 262144),
)
BATCHES = tuple((rows, 151936) for rows in (1, 8, 64, 512, 4096))
WEIGHT = (14336, 8192)
# About as many elements as `WEIGHT`, from rows of one block up to rows of a hidden size.
WEIGHTS = tuple(
    (math.prod(WEIGHT) // width // 16 * 16, width) for width in (16, 32, 128, 576, 1536, 4096)
)

_QUACK_VECTOR = 8  # It refuses a width that is not a multiple of this.


def at(row: DeviceRow, shape: Sequence[int], suffix: str = "") -> DeviceRow:
    """The row on another shape, with the contenders that take that shape."""
    contenders = dict(row.contenders)
    if shape[-1] % _QUACK_VECTOR:
        contenders.pop(QUACK, None)
    return replace(row, name=row.name + suffix, shape=shape, contenders=contenders)


def over(
    row: DeviceRow, sweep: Sweep, shapes: Iterable[Sequence[int]], *peers: str
) -> list[DeviceRow]:
    """`peers` should be those that compile quickly, or once for all shapes."""
    contenders = {name: row.contenders[name] for name in (KILN, *peers)}
    return [at(replace(row, group=sweep, contenders=contenders), shape) for shape in shapes]


def over_logits(row: DeviceRow, *peers: str) -> list[DeviceRow]:
    return over(row, "widths", LOGITS, *peers) + over(row, "rows", BATCHES, *peers)
