"""What DLPack does not say about the array libraries' values. None of them is imported here."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

_FLOAT8 = {"torch.float8_e4m3fn": "f8e4m3", "torch.float8_e5m2": "f8e5m2"}


def _named_stream(tensor: Any) -> int:
    """CuPy and Numba name theirs in the CUDA array interface. The rest get the default one."""
    try:
        return int(tensor.__cuda_array_interface__["stream"] or 0)
    except Exception:  # The interface also refuses the dtypes that NumPy lacks.
        return 0


class Library(NamedTuple):
    """How the extension treats the values of one type."""

    # Gives the value to read in place of this one, or raises an exception that says why not.
    unwrap: Callable[[Any], Any] | None = None
    # The dtype of the value that was unwrapped, where what it gave has only its bits.
    hidden_dtype: Callable[[Any], str | None] | None = None
    # For a CUDA tensor whose type lacks DLPack's C exchange API.
    current_stream: Callable[[Any], int] = _named_stream
    is_negated: Callable[[Any], bool] | None = None
    storage_offset: Callable[[Any], int] | None = None  # In elements.
    mark_written: Callable[[Iterable[Any]], None] | None = None
    # A launch writes only such an array as it has just allocated. The library's own streams are
    # out of reach, so the launch also waits for its kernel.
    is_immutable: bool = False


def library_of(kind: type) -> Library:
    if _derives(kind, "torch", "Tensor"):
        return _torch_library(kind)
    if is_jax(kind):
        # Its CUDA array interface names no stream, and waits for the array on the host.
        return Library(current_stream=lambda _: 0, is_immutable=True)
    if _derives(kind, "numpy", "longdouble"):  # Its `item` is no Python number.
        return Library(unwrap=float)
    return Library()


def is_jax(kind: type) -> bool:
    return _derives(kind, "jax", "Array")


def python_number(value: Any) -> Any:
    """The Python number that a NumPy scalar stands for. Any other value stays as it is."""
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, numpy.generic):
        return value
    return float(value) if isinstance(value, numpy.floating) else value.item()


def _derives(kind: type, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(kind, base)


def _torch_library(kind: Any) -> Library:
    torch = sys.modules["torch"]
    library = Library(is_negated=torch.Tensor.is_neg, storage_offset=torch.Tensor.storage_offset)
    if getattr(kind, "__dlpack_c_exchange_api__", None) is None:  # Before PyTorch 2.10.
        return library._replace(
            unwrap=_exportable,
            hidden_dtype=lambda tensor: _FLOAT8.get(str(tensor.dtype)),
            current_stream=lambda tensor: torch.cuda.current_stream(tensor.device).cuda_stream,
            mark_written=_increment_versions,
        )
    may_wrap = kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return library._replace(
        unwrap=_unwrapped if may_wrap else None, mark_written=torch._C._increment_version
    )


def _exportable(tensor: Any) -> Any:
    """An older `__dlpack__` refuses a tensor that requires a gradient, and 8-bit floats."""
    tensor = _unwrapped(tensor).detach()
    return tensor.view(sys.modules["torch"].uint8) if str(tensor.dtype) in _FLOAT8 else tensor


def _unwrapped(tensor: Any) -> Any:
    """A subclass that takes over PyTorch's operators may have no memory of its own."""
    collectives = "torch.distributed._functional_collectives"
    if _derives(type(tensor), collectives, "AsyncCollectiveTensor"):
        return _unwrapped(tensor.trigger_wait())
    if not _has_memory(tensor):
        advice = "its to_local()" if hasattr(tensor, "to_local") else "a plain tensor"
        raise BufferError(f"this {type(tensor).__name__} has no memory of its own; pass {advice}")
    return tensor


def _has_memory(tensor: Any) -> bool:
    try:
        storage = tensor.untyped_storage()
        return storage.device.type != "meta" and bool(storage.data_ptr() or not tensor.numel())
    except RuntimeError:
        return False


def _increment_versions(tensors: Iterable[Any]) -> None:
    for tensor in tensors:
        if not tensor.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(tensor)
