"""What the rows of the quantised formats share."""

from collections.abc import Callable, Mapping, Sequence

from torch import Tensor

from .. import sweeps
from ..contenders import MODEL_OPTIMIZER, TRITON, Kiln, KilnCall, Setup
from ..rows import DeviceRow
from ..tensors import Check, randn

PEER_OUTLIERS = 0.02  # Ties round the other way where a peer divides roughly.


def weight(*shape: int) -> Tensor:
    return randn(*shape, std=0.02)


def weight_alone(*shape: int) -> list[Tensor]:
    return [weight(*shape)]


def quantiser_rows(
    kiln: Kiln,
    name: str,
    inputs: Callable[..., Sequence[Tensor]],
    call: KilnCall,
    check: Check,
    peers: Mapping[str, Setup],
    bytes_per_element: float = 0,
    block: int = 16,
    **constants: object,
) -> list[DeviceRow]:
    """A kernel on one weight, and then on each width that holds whole blocks."""
    contenders = {**kiln.library_kernel(name.partition("/")[0], call, **constants), **peers}
    row = DeviceRow(name, sweeps.WEIGHT, inputs, check, contenders, bytes_per_element, "quantisers")
    shapes = [shape for shape in sweeps.WEIGHTS if shape[1] % block == 0]
    quick_to_compile = [peer for peer in peers if peer in (MODEL_OPTIMIZER, TRITON)]
    return [row, *sweeps.over(row, "weights", shapes, *quick_to_compile)]
