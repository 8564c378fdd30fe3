"""The two kinds of row: work timed on the GPU, and latencies timed on the host."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from .contenders import Settings, Setup
from .results import KILN, KILN_FAST, Group, Measurement, RowResult, Target
from .tensors import Check, WrongResult, as_tuple
from .timing import device_seconds, with_peak_bytes

_TRIAL_RUNS = 3


def shares(default: float, fast: float | None = None) -> list[Target]:
    """Targets for the share of copy bandwidth."""
    return [
        Target("share", default),
        *([Target("share", fast, contender=KILN_FAST)] if fast else []),
    ]


def _working(settings: Settings) -> Settings:
    """Runs each setting once. A sweep may hold some that do not fit, but not only such."""
    working, errors = {}, []
    for label, call in settings.items():
        try:
            call()
            working[label] = call
        except Exception as error:
            errors.append(error)
    if not working:
        raise errors[0]
    return working


@dataclass
class DeviceRow:
    name: str
    shape: Sequence[int]
    inputs: Callable[[], Sequence[Tensor]]
    check: Check
    contenders: Mapping[str, Setup]
    targets: Sequence[Target] = ()
    bytes_per_element: float = 0  # The least traffic, where that is what bounds the row.
    group: Group = "kernels"

    def blank(self) -> RowResult:
        traffic = round(self.bytes_per_element * math.prod(self.shape)) or None
        shape = " x ".join(map(str, self.shape))
        return RowResult(self.name, self.group, shape, traffic, list(self.targets))

    def prepare(self, contender: str) -> None:
        """Imports and compiles, while other processes do the same."""
        _working(self.contenders[contender](*self.inputs()))

    def measure(self, contender: str) -> Measurement:
        torch.manual_seed(0)
        inputs = self.inputs()
        settings = _working(self.contenders[contender](*inputs))
        result = Measurement(setting=next(iter(settings)))
        if len(settings) > 1:
            result.trials = {
                label: device_seconds(call, _TRIAL_RUNS) for label, call in settings.items()
            }
            result.setting = min(result.trials, key=result.trials.__getitem__)
        call = settings[result.setting]
        # Or an output that is never written could hold the right answer of an earlier setting.
        torch.cuda.empty_cache()
        outputs, result.peak_bytes = with_peak_bytes(call)
        try:
            self.check(inputs, as_tuple(outputs), contender in (KILN, KILN_FAST))
        except WrongResult as error:
            result.status, result.note = "wrong", str(error)
        del outputs
        result.seconds = device_seconds(call)
        return result


# Does what is not to be timed, and returns the rest.
Probe = Callable[[], Callable[[], Measurement]]


@dataclass
class HostRow:
    """Each contender gets a process of its own, so that what should be cold is cold."""

    name: str
    what: str
    contenders: Mapping[str, Probe]
    targets: Sequence[Target]
    group: Group = "latency"
    _ready: dict[str, Callable[[], Measurement]] = field(default_factory=dict)

    def blank(self) -> RowResult:
        return RowResult(self.name, self.group, self.what, None, list(self.targets))

    def prepare(self, contender: str) -> None:
        self._ready[contender] = self.contenders[contender]()

    def measure(self, contender: str) -> Measurement:
        return (self._ready.get(contender) or self.contenders[contender]())()


Row = DeviceRow | HostRow
