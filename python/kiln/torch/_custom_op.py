"""Any kernel as a `torch.library` operator, described by its signature alone."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch._library.custom_ops import CustomOpDef

from kiln import ArgumentError, Kernel, Parameter
from kiln._arrays import model_tensor
from kiln._libraries import python_number
from kiln._options import names
from kiln.torch._operators import define, refuse_tangents
from kiln.torch._shapes import TORCH_DTYPES, Binding, kiln_value


def custom_op(
    name: str, kernel: Kernel, /, *, without: Iterable[str] = (), **definitions: object
) -> CustomOpDef:
    """Registers `kernel` as the operator `name`, such as "mylib::scale".

    The operator takes the kernel's parameters but for the `out` tensors, which it allocates and
    returns. It mutates the `inout` tensors and nothing else. `without` names optional parameters
    to leave out, and `definitions` fix constants, types, extents or scalars for every call.
    """
    operator = _Operator(kernel, names(without), definitions)
    mutated = [parameter.name for parameter in operator.inputs if parameter.kind == "inout"]
    definition = define(name, mutated, operator.schema())(operator.run)
    definition.register_fake(operator.fake)
    definition.__class__ = _Definition
    return definition


class _Definition(CustomOpDef):
    """PyTorch refuses NumPy's scalars, and drops tangents, before the operator is reached."""

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        refuse_tangents((*positional, *named.values()))
        named = {name: python_number(value) for name, value in named.items()}
        call: Callable[..., Any] = super().__call__
        return call(*map(python_number, positional), **named)


class _Operator:
    def __init__(
        self, kernel: Kernel, without: tuple[str, ...], definitions: dict[str, object]
    ) -> None:
        for name in set(without) - {p.name for p in kernel.parameters if p.optional}:
            raise ArgumentError(
                f"argument 'without' has '{name}', which is not an optional parameter of {kernel!r}"
            )
        self.kernel = kernel
        self.definitions = {
            name: kiln_value(python_number(value)) for name, value in definitions.items()
        }
        kept = [p for p in kernel.parameters if p.name not in (*without, *definitions)]
        self.inputs = [parameter for parameter in kept if parameter.kind != "out"]
        self.outputs = [parameter for parameter in kept if parameter.kind == "out"]
        self.settings = self._unsettled()
        self.names = [parameter.name for parameter in self.inputs] + list(self.settings)

    def _unsettled(self) -> dict[str, str]:
        """What no required input settles becomes a further argument. Gives each one's type."""
        tensors = [p for p in self.inputs if p.kind in ("in", "inout") and not p.optional]
        settled = {*self.definitions, *(p.dtype for p in tensors)}
        settled.update(formula for parameter in tensors for formula in parameter.shape)
        settings = dict.fromkeys(self.kernel.type_parameters, "ScalarType")
        settings |= dict.fromkeys(self.kernel.extents, "SymInt")
        settings = {name: kind for name, kind in settings.items() if name not in settled}
        return settings if tensors else settings | {"device": "Device"}

    def schema(self) -> str:
        arguments: list[str] = []
        defaults = False
        for index, parameter in enumerate(self.inputs):
            # None stands for a default, which is the runtime's to evaluate. In a schema, all that
            # follow a default need one, and PyTorch 2.11 fails on a mutated argument that has one.
            may_omit = defaults or _may_omit(parameter)
            defaults = may_omit and all(later.kind != "inout" for later in self.inputs[index:])
            kind = _schema_type(parameter, index) + ("?" if may_omit else "")
            arguments.append(f"{kind} {parameter.name}{'=None' if defaults else ''}")
        arguments += [f"{kind}? {name}=None" for name, kind in self.settings.items()]
        results = ", ".join("Tensor" for _ in self.outputs)
        return (
            f"({', '.join(arguments)}) -> {results if len(self.outputs) == 1 else f'({results})'}"
        )

    def run(self, *values: object) -> Any:
        arguments, device = self._bind(values)
        wanted = {output.name: ... for output in self.outputs}
        outputs = {
            output.name: torch.empty(output.shape, dtype=TORCH_DTYPES[output.dtype], device=device)
            for output in self.kernel.outputs(**arguments, **wanted)
        }
        # The dispatcher has given the mutated tensors their new versions.
        self.kernel._native.launch((), arguments | outputs, None, (), False)
        return _packed(list(outputs.values()))

    def fake(self, *values: object) -> Any:
        arguments, device = self._bind(values)
        binding = Binding(self.kernel, arguments | {output.name: ... for output in self.outputs})
        return _packed(
            [
                torch.empty(binding.shape(output), dtype=binding.dtype(output), device=device)
                for output in self.outputs
            ]
        )

    def _bind(self, values: tuple[object, ...]) -> tuple[dict[str, object], Any]:
        # The dispatcher drops trailing arguments that have their defaults.
        arguments = dict(zip(self.names, map(kiln_value, values), strict=False))
        device = arguments.pop("device", None) if "device" in self.settings else None
        model = model_tensor(arguments.values())
        return arguments | self.definitions, device if model is None else model.device


def _may_omit(parameter: Parameter) -> bool:
    return parameter.optional or parameter.default is not None or parameter.kind == "const"


def _schema_type(parameter: Parameter, index: int) -> str:
    if parameter.kind == "in":
        return "Tensor"
    if parameter.kind == "inout":
        return f"Tensor(a{index}!)"
    # A Scalar keeps a number as it was given, so the runtime's range and type checks apply.
    return "Scalar"


def _packed(outputs: list[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None
