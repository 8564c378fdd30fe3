"""Launching a kernel, and what its signature says."""

import copy
import json
from collections import namedtuple
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Literal

from kiln import _arrays, _native
from kiln._options import Options, checked


@dataclass(frozen=True)
class Parameter:
    """One parameter, spelt as in the source."""

    name: str
    kind: Literal["in", "out", "inout", "scalar", "const"]
    dtype: str | None  # A dtype such as "bf16", or a type parameter. A `const` may have neither.
    shape: tuple[str, ...]
    optional: bool
    default: str | None


@dataclass(frozen=True)
class Output:
    """What an `out` tensor must be in one call."""

    name: str
    dtype: str
    shape: tuple[int, ...]


class Kernel:
    """A kernel, from `Module.kernel`. It compiles when first launched with a new class of shapes.

    Every method takes the kernel's parameters by position or by name, and its type parameters,
    extents and its file's constants by name. A value is a DLPack tensor, a number, a dtype's name,
    or None for one that is absent. Where no values are needed, `...` is one that is present.
    """

    def __init__(self, module: _native.Module, name: str, options: Options) -> None:
        self._module, self._options = module, options
        self._native = native = module.kernel(name, *options.of_code())
        self.name = native.name()
        self.doc = native.doc()
        self.parameters = tuple(
            Parameter(name, kind, dtype or None, tuple(shape), optional, default or None)
            for name, kind, dtype, shape, optional, default in native.parameters()
        )
        self.type_parameters = native.type_parameters()
        self.extents = tuple(native.extents())

        self._names = [parameter.name for parameter in self.parameters]
        self._outputs = [parameter for parameter in self.parameters if parameter.kind == "out"]
        self._results: Any = namedtuple(  # type: ignore[misc]
            "Outputs", [output.name for output in self._outputs], rename=True
        )

    def __repr__(self) -> str:
        return f"<kiln.Kernel {self._native.declaration()}>"

    def __deepcopy__(self, _memo: object) -> "Kernel":
        """A kernel never changes, so a model that holds one can be copied."""
        return self

    def with_options(self, **options: object) -> "Kernel":
        """The same kernel with other options, which never clash with its arguments' names.

        They are those of `Module.kernel`, `stream` for launches, and `emit`, `target` and `generic`
        for `compile`. One that is not named keeps its value, and None restores the default.
        """
        other = copy.copy(self)
        other._options = self._options.updated(**options)
        if other._options.of_code() != self._options.of_code():
            other._native = self._module.kernel(self.name, *other._options.of_code())
        return other

    def launch(self, /, *positional: object, **named: object) -> None:
        """Runs the kernel, allocating nothing: on CUDA if any tensor is there, else on the CPU.

        A CUDA launch does not wait. It is in order with the current stream of each tensor's
        library, unless the option `stream` gives a stream's handle as an integer.
        """
        stream = self._option(named, "stream") if "stream" in named else self._options.stream
        self._native.launch(positional, named, stream, (), True)

    def __call__(self, /, *positional: object, **named: object) -> Any:
        """Like `launch`, but allocates the `out` tensors that are left out, and returns them all.

        An optional output is allocated too, unless it is given as None. One output is returned as
        it is, and several as a named tuple.
        """
        if len(positional) > len(self._names) or named.keys() & self._names[: len(positional)]:
            self.launch(*positional, **named)  # The runtime words the refusal.
        named.update(zip(self._names, positional, strict=False))
        stream = self._option(named, "stream")
        allocated = self._allocate(named)
        self._native.launch((), named, stream, allocated, True)
        results = [named[output.name] for output in self._outputs]
        if len(results) > 1:
            return self._results(*results)
        return results[0] if results else None

    def launch_checked(self, /, *positional: object, **named: object) -> list[str]:
        """Runs on the CPU, and raises `Error` on a race, a false `assert` or a loaded index that
        is out of range. Returns warnings, such as of an output left unwritten."""
        return self._native.launch_checked(positional, named)

    def outputs(self, /, *positional: object, **named: object) -> list[Output]:
        """The `out` tensors that are required or present, worked out from the other arguments."""
        found = self._native.outputs(positional, named)
        return [Output(name, dtype, tuple(shape)) for name, dtype, shape in found]

    def constant(self, name: str, /, *positional: object, **named: object) -> float:
        """The value of a `const` parameter, or of a constant of the kernel's file."""
        return self._native.constant(name, positional, named)

    def compile(self, /, *positional: object, **named: object) -> str:
        """Compiles without launching, and needs no GPU and no tensors.

        The options are `emit` ("ptx", "ir", "layout", "thread", "llvm" or "report"), `target`
        (such as "sm_90"), and `generic=True`, which assumes nothing of what is not given.
        """
        emit, target, generic = (self._option(named, key) for key in ("emit", "target", "generic"))
        output = self._native.compile(positional, named, _native.Emit[emit], target, generic)
        return output.decode(errors="replace")

    def tune(self, /, *positional: object, **named: object) -> dict[str, Any]:
        """Times schedules on copies of the arguments, and keeps the fastest for later launches of
        this class of shapes. Returns the timings, and under "schedule" the fastest as text."""
        return dict(json.loads(self._native.tune(positional, named)))

    def _option(self, named: dict[str, object], name: str) -> Any:
        """Takes an option out of `named`, unless it is a parameter's name there."""
        if name in named and name not in self._names:
            return checked(name, named.pop(name))
        return getattr(self._options, name)

    def _allocate(self, named: dict[str, object]) -> Container[str]:
        """Adds the outputs that `named` lacks, and gives their names."""
        missing = {
            output.name: ...
            for output in self._outputs
            if output.name not in named or (named[output.name] is None and not output.optional)
        }
        if missing:
            outputs = self._native.outputs((), named | missing)
            model = _arrays.model_tensor(named.values())
            for name, dtype, shape in outputs:
                if name in missing:
                    named[name] = _arrays.empty(model, name, dtype, tuple(shape))
        return missing
