"""Who is timed, and how Kiln, PyTorch and Triton are called."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from .results import KILN, ROOT

QUACK = "QuACK"
TRL = "TRL"
LIGER = "Liger"
MODEL_OPTIMIZER = "Model Optimizer"
COMPILED = "torch.compile"
PYTORCH = "PyTorch"
TRITON = "Triton"
CUBLAS = "cuBLAS"
SDPA = "SDPA"

# Processes that share a contender's compiles. One is enough for the rest.
PROCESSES = {KILN: 4, QUACK: 3, TRL: 2, MODEL_OPTIMIZER: 2, COMPILED: 9, TRITON: 4}

_SCHEDULE = ("warps", "unroll", "stages", "cluster", "pack")
_COMPILE_MODES = ("default", "max-autotune-no-cudagraphs")

# A call for each of a contender's settings. The fastest is its result.
Settings = Mapping[str, Callable[[], object]]
# Takes a row's inputs.
Setup = Callable[..., Settings]


def eager(function: Callable[..., object]) -> Setup:
    return lambda *inputs: {"": functools.partial(function, *inputs)}


def pytorch_peers(function: Callable[..., object]) -> dict[str, Setup]:
    """A function as it is, and compiled for its exact shapes."""

    def compiled(*inputs: object) -> Settings:
        compile = functools.partial(torch.compile, function, fullgraph=True, dynamic=False)
        return {mode: functools.partial(compile(mode=mode), *inputs) for mode in _COMPILE_MODES}

    return {COMPILED: compiled, PYTORCH: eager(function)}


def _combinations(choices: Mapping[str, Sequence[object]]) -> dict[str, dict[str, object]]:
    """Each under a label such as "block=1024 warps=4"."""
    chosen = (
        dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())
    )
    return {" ".join(f"{k}={v}" for k, v in options.items()): options for options in chosen}


def sweep(function: Callable[..., object], **choices: Sequence[object]) -> Setup:
    """Every combination of `choices`, passed by name."""
    return lambda *inputs: {
        label: functools.partial(function, *inputs, **options)
        for label, options in _combinations(choices).items()
    }


def triton_sweep(name: str, **choices: Sequence[object]) -> Setup:
    """Of a function of `triton_kernels`, which cannot be imported without Triton."""

    def setup(*inputs: object) -> Settings:
        from . import triton_kernels

        return sweep(getattr(triton_kernels, name), **choices)(*inputs)

    return setup


# Takes a launcher and a row's inputs, allocates the outputs, launches, and returns them.
KilnCall = Callable[..., object]


def like_first_input(launch: Callable[..., object], *inputs: torch.Tensor) -> torch.Tensor:
    """The `KilnCall` of a kernel with one output, `y`."""
    y = torch.empty_like(inputs[0])
    launch(*inputs, y=y)
    return y


@dataclass(frozen=True)
class Kiln:
    """Kernels as a user gets them, unless there are schedules or constants to try."""

    choices: Mapping[str, Sequence[object]]
    library: Path | None  # A folder of sources that stand in for the embedded ones.

    def library_kernel(self, name: str, call: KilnCall, **fixed: object) -> dict[str, Setup]:
        """`fixed` are scalars and constants of every launch."""
        module, kernel = name.split(".")
        source = self.library / f"{module}.kiln" if self.library else module
        return {KILN: self._setup(source, kernel, call, **fixed)}

    def example(self, file: str, kernel: str, call: KilnCall, **fixed: object) -> dict[str, Setup]:
        source = ROOT / "examples" / "kernels" / f"{file}.kiln"
        return {KILN: self._setup(source, kernel, call, **fixed)}

    def _setup(self, source: str | Path, name: str, call: KilnCall, **fixed: object) -> Setup:
        def setup(*inputs: object) -> Settings:
            settings = {}
            for label, options in _combinations(self.choices).items():
                fields = {key: options.pop(key) for key in _SCHEDULE if key in options}
                schedule = ", ".join(f"{key}={value}" for key, value in fields.items() if value)
                launch = functools.partial(load_kernel(source, name, schedule), **fixed | options)
                settings[label] = functools.partial(call, launch, *inputs)
            return settings

        return setup


@functools.cache
def load_kernel(source: str | Path, name: str, schedule: str = "") -> Callable[..., Any]:
    """A kernel's `launch`, from a file or from the library module of that name."""
    import kiln

    load = kiln.Module.from_file if isinstance(source, Path) else kiln.Module.from_library
    launch: Callable[..., Any] = load(str(source)).kernel(name, schedule=schedule).launch
    return launch
