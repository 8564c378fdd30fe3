"""A kernel's sizes and defaults, as the steps that the runtime lowers them to."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kiln._kernel import Kernel


class Step(NamedTuple):
    """Its operands `a`, `b` and `c` are the indices of earlier steps."""

    opcode: str
    dtype: str
    a: int
    b: int
    c: int
    immediate: Any  # A constant's bits, or an argument's place among the formula's names.


@dataclass(frozen=True)
class Formula:
    names: list[str]  # The extents and `const` parameters that it reads.
    steps: list[Step]  # Empty if only the compiler can evaluate it.
    result: int

    def unread(self) -> set[str]:
        """The names that no step reads. A constant among them may be built into the steps."""
        read = {self.names[step.immediate] for step in self.steps if step.opcode == "argument"}
        return set(self.names) - read

    def evaluate(
        self, operations: Mapping[str, Callable[[Any, Any], Any]], value: Callable[[str], Any]
    ) -> Any:
        """Takes the steps on any kind of integer, leaving out the checks, which a launch makes.

        Gives None if that needs more than `operations`, or a name whose `value` is None.
        """
        needed = self._needed(operations)
        if needed is None:
            return None
        results: dict[int, Any] = {}
        for index in sorted(needed):
            step = self.steps[index]
            if step.opcode == "constant":
                results[index] = (step.immediate + 2**63) % 2**64 - 2**63
            elif step.opcode == "argument":
                results[index] = value(self.names[step.immediate])
                if results[index] is None:
                    return None
            else:
                results[index] = operations[step.opcode](results[step.a], results[step.b])
        return results[self.result]

    def _needed(self, operations: Mapping[str, object]) -> set[int] | None:
        needed = {self.result}
        for index, step in reversed(list(enumerate(self.steps))):
            if index not in needed:
                continue
            if step.dtype != "i64" or step.opcode not in ("constant", "argument", *operations):
                return None
            if step.opcode in operations:
                needed |= {step.a, step.b}
        return needed if self.steps else None


@dataclass(frozen=True)
class ParameterFormulas:
    shape: list[Formula]
    default: Formula


def formulas_of(kernel: Kernel, choices: dict[str, object]) -> dict[str, ParameterFormulas]:
    """For each parameter, under these types, constants and optionals."""
    lowered = json.loads(kernel._native.formulas(choices))["parameters"]
    return {
        parameter.name: ParameterFormulas(
            [_formula(size) for size in entry["shape"]], _formula(entry["default"])
        )
        for parameter, entry in zip(kernel.parameters, lowered, strict=True)
    }


def _formula(entry: dict[str, Any]) -> Formula:
    return Formula(entry["names"], [Step(*step) for step in entry["steps"]], entry["result"])
