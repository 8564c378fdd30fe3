"""Allocating an output in the array library that the inputs came from."""

import importlib
import sys
from collections.abc import Iterable
from typing import Any

from kiln._errors import ArgumentError
from kiln._libraries import is_jax

# NumPy, CuPy, JAX and PyTorch agree on these names, where they have the type.
DTYPE_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}


def model_tensor(values: Iterable[Any]) -> Any:
    """The tensor that outputs take after: the first on a GPU, else the first, else None."""
    tensors = [value for value in values if hasattr(value, "__dlpack__")]
    return max(tensors, key=_is_off_host, default=None)


def _is_off_host(tensor: Any) -> bool:
    device = getattr(tensor, "device", "cpu")
    # PyTorch's devices have a type, and JAX's a platform.
    return bool((getattr(device, "type", None) or getattr(device, "platform", device)) != "cpu")


def empty(model: Any, name: str, dtype: str, shape: tuple[int, ...]) -> Any:
    torch = sys.modules.get("torch")
    if torch and isinstance(model, torch.Tensor):
        return model.new_empty(shape, dtype=getattr(torch, DTYPE_NAMES[dtype]))
    try:
        return _empty_beside(model, shape, DTYPE_NAMES[dtype])
    except (AttributeError, ImportError, TypeError) as error:
        message = f"output '{name}', of dtype {dtype}, cannot be allocated ({error}); pass it in"
        raise ArgumentError(message) from None


def _empty_beside(model: Any, shape: tuple[int, ...], dtype: str) -> Any:
    library = _package_of(model)
    device: Any = getattr(model, "device", "cpu")
    if isinstance(device, str) and device == "cpu":
        return library.empty(shape, dtype=dtype)
    if hasattr(device, "__enter__"):  # CuPy allocates on the current device.
        with device:
            return library.empty(shape, dtype=dtype)
    if not hasattr(model, "__array_namespace__"):
        return library.empty(shape, dtype=dtype)
    array = library.empty(shape, dtype=dtype, device=device)
    if is_jax(type(array)) and array.dtype != dtype:
        raise TypeError(f"JAX made it {array.dtype}, as it does without jax_enable_x64")
    return array


def _package_of(model: Any) -> Any:
    if hasattr(model, "__array_namespace__"):
        return model.__array_namespace__()
    package = "numpy" if model is None else type(model).__module__.partition(".")[0]
    return importlib.import_module(package)
