"""Rows that arithmetic bounds, whose contenders take turns in one process.

Tensor cores hold the card at its power limit, where its clock drifts by several per cent. Times
that were taken apart cannot be compared.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import torch

from .results import Measurement, RowResult
from .rows import DeviceRow, working
from .timing import seconds_in_turns


@dataclass
class RacedRow(DeviceRow):
    baseline: str = ""
    _outcomes: dict[str, Measurement | Exception] = field(default_factory=dict, init=False)

    def blank(self) -> RowResult:
        return replace(super().blank(), baseline=self.baseline)

    def withdraw(self, names: Collection[str]) -> None:
        self.contenders = {k: v for k, v in self.contenders.items() if k not in names}

    def measure(self, contender: str) -> Measurement:
        """Races it with those after it. If that ends the process, they race again without it."""
        if contender not in self._outcomes:
            names = list(self.contenders)
            self._race(names[names.index(contender) :])
        outcome = self._outcomes.pop(contender)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _race(self, names: Sequence[str]) -> None:
        torch.manual_seed(0)
        inputs = self.inputs(*self.shape)
        runners = {}
        for name in names:
            try:
                runners[name] = working(self.contenders[name](*inputs))
            except Exception as error:
                self._outcomes[name] = error
        times = iter(seconds_in_turns([call for r in runners.values() for call in r.values()]))
        for name, settings in runners.items():
            trials = {label: next(times) for label in settings}
            best = min(trials, key=trials.__getitem__)
            result = Measurement(seconds=trials[best], setting=best)
            if len(trials) > 1:
                result.trials = trials
            self._judge(name, inputs, settings[best], result)
            self._outcomes[name] = result
