"""log_softmax over a vocabulary."""

from torch import Tensor

from ..contenders import Kiln, like_first_input, pytorch_peers
from ..rows import DeviceRow, shares
from ..tensors import BF16_ROUNDING, RowWise, random_logits

_SHAPE = (4096, 151936)


def _log_softmax(x: Tensor) -> Tensor:
    return x.log_softmax(1)


def rows(kiln: Kiln) -> list[DeviceRow]:
    return [
        DeviceRow(
            "softmax.log_softmax",
            _SHAPE,
            inputs=lambda: [random_logits(*_SHAPE)],
            check=RowWise(_log_softmax, absolute=2e-5, relative=BF16_ROUNDING),
            contenders={
                **kiln.library_kernel("softmax.log_softmax", like_first_input, fast=True),
                **pytorch_peers(_log_softmax),
            },
            targets=shares(0.62, fast=0.75),
            bytes_per_element=4,
        )
    ]
