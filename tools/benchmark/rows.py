"""The two kinds of row: work timed on the GPU, and latencies timed on the host."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from .contenders import Settings, Setup
from .results import KILN, SWEEPS, Group, Measurement, RowResult
from .tensors import Check, WrongResult, as_tuple
from .timing import device_seconds, with_peak_bytes

_TRIAL_RUNS = 3
_ROWS_TO_COMPILE = 16


def working(settings: Settings) -> Settings:
    """Runs each setting once. A sweep may hold some that do not fit, but not only such."""
    fitting, errors = {}, []
    for label, call in settings.items():
        try:
            call()
            fitting[label] = call
        except Exception as error:
            errors.append(error)
    if not fitting:
        raise errors[0]
    return fitting


@dataclass
class DeviceRow:
    name: str
    shape: Sequence[int]
    inputs: Callable[..., Sequence[Tensor]]  # Takes the sizes of `shape`.
    check: Check
    contenders: Mapping[str, Setup]
    bytes_per_element: float = 0  # The least traffic, where that is what bounds the row.
    group: Group = "kernels"
    # For peers that do the same work, but give another function of it.
    own_checks: Mapping[str, Check] = field(default_factory=dict)

    def blank(self) -> RowResult:
        traffic = round(self.bytes_per_element * math.prod(self.shape)) or None
        shape = " x ".join(map(str, self.shape))
        return RowResult(self.name, self.group, shape, traffic)

    def prepare(self, contender: str) -> None:
        """Imports and compiles, while other processes do the same."""
        rows, *others = self.shape
        # The peers of a sweep compile once for any batch, so it can leave the GPU's memory free.
        if self.group in SWEEPS:
            rows = min(rows, _ROWS_TO_COMPILE)
        working(self.contenders[contender](*self.inputs(rows, *others)))

    def measure(self, contender: str) -> Measurement:
        torch.manual_seed(0)
        inputs = self.inputs(*self.shape)
        settings = working(self.contenders[contender](*inputs))
        result = Measurement(setting=next(iter(settings)))
        if len(settings) > 1:
            result.trials = {
                label: device_seconds(call, _TRIAL_RUNS) for label, call in settings.items()
            }
            result.setting = min(result.trials, key=result.trials.__getitem__)
        call = settings[result.setting]
        self._judge(contender, inputs, call, result)
        result.seconds = device_seconds(call)
        return result

    def _judge(
        self,
        contender: str,
        inputs: Sequence[Tensor],
        call: Callable[[], object],
        result: Measurement,
    ) -> None:
        """Puts the memory that `call` takes in `result`, and its fault if it has one."""
        # Or an output that is never written could hold the right answer of an earlier setting.
        torch.cuda.empty_cache()
        outputs, result.peak_bytes = with_peak_bytes(call)
        try:
            self.own_checks.get(contender, self.check)(inputs, as_tuple(outputs), contender == KILN)
        except WrongResult as error:
            result.status, result.note = "wrong", str(error)


# Does what is not to be timed, and returns the rest.
Probe = Callable[[], Callable[[], Measurement]]


@dataclass
class HostRow:
    """Each contender gets a process of its own, so that what should be cold is cold."""

    name: str
    what: str
    contenders: Mapping[str, Probe]
    group: Group = "latency"
    _ready: dict[str, Callable[[], Measurement]] = field(default_factory=dict)

    def blank(self) -> RowResult:
        return RowResult(self.name, self.group, self.what)

    def prepare(self, contender: str) -> None:
        self._ready[contender] = self.contenders[contender]()

    def measure(self, contender: str) -> Measurement:
        return (self._ready.get(contender) or self.contenders[contender]())()


Row = DeviceRow | HostRow
