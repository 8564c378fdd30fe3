"""A kernel's output dtypes and shapes, read off its signature over PyTorch's symbolic sizes."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

import torch

from kiln import ArgumentError, Kernel, Parameter
from kiln._arrays import DTYPE_NAMES

TORCH_DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, spelling) for name, spelling in DTYPE_NAMES.items()
}
_KILN_DTYPES = {dtype: name for name, dtype in TORCH_DTYPES.items()}

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cdiv": lambda a, b: (a + b - 1) // b if b > 0 else -(-a // b),
    "maximum": torch.sym_max,
    "minimum": torch.sym_min,
}

# Stands in for an extent that has no bearing on the value that the runtime is asked for.
_ANY_EXTENT = 2**16


def kiln_value(value: object) -> object:
    """The runtime knows a dtype by its name."""
    return _KILN_DTYPES.get(value, str(value)) if isinstance(value, torch.dtype) else value


class _NotSymbolic(Exception):
    """A formula uses more than arithmetic, such as `next_pow2` or a `def`."""


class Binding:
    """The types, extents and constants of one call."""

    def __init__(self, kernel: Kernel, arguments: dict[str, Any]) -> None:
        self._kernel = kernel
        self._parameters = {parameter.name: parameter for parameter in kernel.parameters}
        self._values: dict[str, Any] = {}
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

    def _size(self, output: Parameter, axis: int) -> Any:
        formula = output.shape[axis]
        try:
            return self._evaluate(ast.parse(f"({formula})", mode="eval").body)
        except (_NotSymbolic, SyntaxError):
            outputs = self._kernel.outputs(**self._concrete(formula), **{output.name: ...})
            return next(found.shape[axis] for found in outputs if found.name == output.name)

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int(value)):
                return value
            case ast.Name(id=name) if name in self._values:
                return self._values[name]
            case ast.Name(id=name) if name not in self._kernel.extents:
                return self._kernel.constant(name, **self._concrete(name))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._evaluate(left), self._evaluate(right))
            case ast.Call(ast.Name(id=name), [left, right], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](self._evaluate(left), self._evaluate(right))
        raise _NotSymbolic

    def _concrete(self, formula: str) -> dict[str, object]:
        """Plain values for the runtime. The graph is specialised on the extents that matter."""
        read = re.findall(r"\w+", formula)
        for name in read:
            if name in self._parameters and name not in self._values:
                read += re.findall(r"\w+", self._parameters[name].default or "")
        values = {name: _ANY_EXTENT for name in self._kernel.extents if name not in read}
        for name, value in self._values.items():
            values.setdefault(name, value)
        return {name: _specialised(value) for name, value in values.items()}


def _specialised(value: object) -> object:
    if isinstance(value, torch.SymInt):
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value
