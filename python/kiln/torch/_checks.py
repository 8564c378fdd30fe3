"""Checks of the operators' arguments, under the names that the caller used."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kiln import ArgumentError
from kiln._libraries import python_number

FLOATS = (torch.bfloat16, torch.float16, torch.float32)
INTEGERS = (torch.int64, torch.int32)
# Trainers' masks and weights have any of these.
WEIGHTS = (torch.bool, *INTEGERS, torch.int16, torch.int8, torch.uint8, *FLOATS, torch.float64)


def tensor(
    name: str, value: object, dtypes: Sequence[torch.dtype] = FLOATS, least_rank: int = 1
) -> None:
    if not isinstance(value, Tensor):
        raise ArgumentError(f"argument '{name}' is of type {type(value).__name__}, not a tensor")
    if value.layout != torch.strided or value.is_nested:
        kind = "nested" if value.is_nested else f"of layout {value.layout}"
        raise ArgumentError(f"argument '{name}' is {kind}, but it must be a dense tensor")
    if type(value) is not Tensor and hasattr(value, "to_local"):
        raise ArgumentError(
            f"argument '{name}' is a DTensor; pass its full_tensor(), or where the vocabulary is "
            "sharded its to_local() and a group"
        )
    if value.dtype not in dtypes:
        wanted = " or ".join(str(dtype) for dtype in dtypes)
        raise ArgumentError(f"argument '{name}' has dtype {value.dtype}, but it must be {wanted}")
    if value.dim() < least_rank:
        raise ArgumentError(
            f"argument '{name}' has shape {list(value.shape)}, but its rank must be {least_rank} "
            "or more"
        )


def beside(
    name: str, value: Tensor, shape: tuple[int, ...], other_name: str, other: Tensor
) -> None:
    """`value` must have the shape that `other` implies, and be on its device."""
    if value.shape != shape:
        raise ArgumentError(
            f"argument '{name}' has shape {list(value.shape)}, but '{other_name}' has shape "
            f"{list(other.shape)}, so it must be {list(shape)}"
        )
    if value.device != other.device:
        raise ArgumentError(
            f"argument '{name}' is on {value.device}, but '{other_name}' is on {other.device}"
        )


def per_row(
    name: str, value: Tensor, dtypes: Sequence[torch.dtype], rows_name: str, rows: Tensor
) -> None:
    tensor(name, value, dtypes, least_rank=0)
    beside(name, value, rows.shape[:-1], rows_name, rows)


def number(name: str, value: Any) -> Any:
    """Gives the number as an operator takes it, which a NumPy scalar is not."""
    if type(value) in (float, int):
        return value
    value = python_number(value)
    # A tensor would pass the operator's schema, and silently lose its gradient.
    if not isinstance(value, (float, int, numbers.Real, torch.SymFloat, torch.SymInt)):
        raise ArgumentError(f"argument '{name}' is of type {type(value).__name__}, not a number")
    return value


def flag(name: str, given: Any) -> bool:
    value = given if type(given) is bool else python_number(given)
    if not isinstance(value, bool):
        raise ArgumentError(f"argument '{name}' is {given!r}, but it must be True or False")
    return value


def positive(name: str, given: object) -> Any:
    """Only a softcap may be None."""
    if type(given) is float and 0.0 < given < math.inf:
        return given
    if given is None and name.endswith("softcap"):
        return None
    value = number(name, given)
    if not 0.0 < value < math.inf:
        raise ArgumentError(f"argument '{name}' is {value}, but it must be positive and finite")
    return value


def fraction(name: str, given: object) -> Any:
    value = number(name, given)
    if not 0.0 <= value <= 1.0:
        raise ArgumentError(f"argument '{name}' is {value}, but it must be between 0 and 1")
    return value


def mask(value: Tensor | None, rows_name: str, rows: Tensor) -> Tensor | None:
    """True for the rows that count."""
    if value is None:
        return None
    per_row("mask", value, WEIGHTS, rows_name, rows)
    return value.detach().bool()


def dtype(value: torch.dtype, name: str = "dtype") -> None:
    if value not in FLOATS:
        wanted = " or ".join(str(choice) for choice in FLOATS)
        raise ArgumentError(f"argument '{name}' is {value}, but it must be {wanted}")
