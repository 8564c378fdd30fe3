"""A kernel's output dtypes and shapes, read off its signature over PyTorch's symbolic sizes."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch

from kiln import ArgumentError, Kernel, Parameter
from kiln._arrays import DTYPE_NAMES
from kiln._formulas import Formula, ParameterFormulas, formulas_of

TORCH_DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, spelling) for name, spelling in DTYPE_NAMES.items()
}
_KILN_DTYPES = {dtype: name for name, dtype in TORCH_DTYPES.items()}

# The steps that PyTorch can take on symbolic sizes.
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floor_div": operator.floordiv,
    "mod": operator.mod,
    "pow": operator.pow,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "cdiv": lambda a, b: (a + b - 1) // b if b > 0 else -(-a // b),
    "max": torch.sym_max,
    "min": torch.sym_min,
}

# Stands in for an extent that has no bearing on the value that the runtime is asked for.
_ANY_EXTENT = 2**16


def kiln_value(value: object) -> object:
    """The runtime knows a dtype by its name."""
    return _KILN_DTYPES.get(value, str(value)) if isinstance(value, torch.dtype) else value


class Binding:
    """The types, extents and constants of one call. An optional output is `...` if present."""

    def __init__(self, kernel: Kernel, arguments: dict[str, Any]) -> None:
        self._kernel = kernel
        self._parameters = {parameter.name: parameter for parameter in kernel.parameters}
        self._values: dict[str, Any] = {}
        self._present = {
            name: ...
            for name, value in arguments.items()
            if value is not None and name in self._parameters and self._parameters[name].optional
        }
        for name, value in arguments.items():
            parameter = self._parameters.get(name)
            if value is not None and (parameter is None or parameter.kind == "const"):
                self._values[name] = kiln_value(value)
        for name, value in arguments.items():
            if isinstance(value, torch.Tensor):
                self._bind(self._parameters[name], value)

    def dtype(self, output: Parameter) -> torch.dtype:
        name = str(output.dtype)
        choices = self._kernel.type_parameters.get(name, (name,))
        chosen = self._values.get(name, choices[0])
        if chosen not in choices:
            raise ArgumentError(
                f"type parameter '{name}' is {chosen}, but it must be one of {', '.join(choices)}"
            )
        return TORCH_DTYPES[chosen]

    def shape(self, output: Parameter) -> list[Any]:
        return [self._size(output, axis) for axis in range(len(output.shape))]

    def _bind(self, parameter: Parameter, tensor: torch.Tensor) -> None:
        if tensor.dim() != len(parameter.shape):
            raise ArgumentError(
                f"argument '{parameter.name}' has shape {list(tensor.shape)}, but it must be "
                f"[{', '.join(parameter.shape)}]"
            )
        if parameter.dtype in self._kernel.type_parameters:
            self._values.setdefault(parameter.dtype, kiln_value(tensor.dtype))
        for formula, size in zip(parameter.shape, tensor.shape, strict=True):
            if formula in self._kernel.extents or formula in self._parameters:
                self._values.setdefault(formula, size)

    @functools.cached_property
    def _formulas(self) -> dict[str, ParameterFormulas]:
        """A symbolic `const` is given as 1, and `_follow` takes no step that has that built in."""
        choices = {
            name: 1 if isinstance(value, torch.SymInt) else _specialised(value)
            for name, value in self._values.items()
            if name not in self._kernel.extents
        }
        return formulas_of(self._kernel, choices | self._present)

    def _size(self, output: Parameter, axis: int) -> Any:
        if output.shape[axis] in self._kernel.extents and output.shape[axis] in self._values:
            return self._values[output.shape[axis]]
        formula = self._formulas[output.name].shape[axis]
        if (size := self._follow(formula)) is not None:
            return size
        outputs = self._kernel.outputs(**self._concrete(formula.names))
        return next(found.shape[axis] for found in outputs if found.name == output.name)

    def _value(self, name: str) -> Any:
        """Of an extent or a `const` parameter. None for an extent that nothing gives."""
        if name in self._values or name in self._kernel.extents:
            return self._values.get(name)
        if (value := self._follow(self._formulas[name].default)) is not None:
            return value
        return self._kernel.constant(name, **self._concrete([name]))

    def _follow(self, formula: Formula) -> Any:
        """None if the formula uses more than arithmetic, as `next_pow2` or an `if` does."""
        built_in = self._closure(formula.unread() - set(self._kernel.extents))
        if any(isinstance(self._values.get(name), torch.SymInt) for name in built_in):
            return None
        return formula.evaluate(_OPERATIONS, self._value)

    def _closure(self, names: Iterable[str]) -> set[str]:
        """The names, and all that the defaults among them read."""
        found = set(names)
        for name in reversed(self._parameters):  # A default reads only earlier defaults.
            if name in found and name not in self._values:
                found.update(self._formulas[name].default.names)
        return found

    def _concrete(self, names: Iterable[str]) -> dict[str, object]:
        """Plain values for the runtime. The graph is specialised on the extents that matter."""
        read = self._closure(names)
        values = {name: _ANY_EXTENT for name in self._kernel.extents if name not in read}
        for name, value in self._values.items():
            values.setdefault(name, value)
        return {name: _specialised(value) for name, value in values.items()} | self._present


def _specialised(value: object) -> object:
    if isinstance(value, torch.SymInt):
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value
