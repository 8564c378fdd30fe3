"""log_softmax over a vocabulary."""

from torch import Tensor

from .. import sweeps
from ..contenders import PYTORCH, QUACK, Kiln, Settings, eager, like_first_input, pytorch_peers
from ..rows import DeviceRow
from ..tensors import BF16_ROUNDING, RowWise, random_logits


def _log_softmax(x: Tensor) -> Tensor:
    return x.log_softmax(1)


def _quack(x: Tensor) -> Settings:
    """It has only the softmax, which moves the same bytes."""
    from quack.softmax import softmax_fwd

    return eager(softmax_fwd)(x)


def rows(kiln: Kiln) -> list[DeviceRow]:
    row = DeviceRow(
        "softmax.log_softmax",
        (4096, 151936),
        inputs=lambda *shape: [random_logits(*shape)],
        check=RowWise(_log_softmax, absolute=2e-5, relative=BF16_ROUNDING),
        contenders={
            **kiln.library_kernel("softmax.log_softmax", like_first_input),
            QUACK: _quack,
            **pytorch_peers(_log_softmax),
        },
        bytes_per_element=4,
        own_checks={QUACK: RowWise(lambda x: x.softmax(1), absolute=1e-9, relative=BF16_ROUNDING)},
    )
    return [row, *sweeps.over_logits(row, QUACK, PYTORCH)]
