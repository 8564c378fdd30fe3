"""What a kernel can be told besides its arguments."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from kiln import _native
from kiln._errors import ArgumentError


class Options(NamedTuple):
    warps: int = 0
    unroll: int = 0
    prefetch: bool | None = None
    schedule: str = ""
    fixed_extents: tuple[str, ...] = ()
    stream: int | None = None
    emit: str = "ptx"
    target: str = ""
    generic: bool = False

    def updated(self, **given: object) -> "Options":
        return self._replace(**{name: checked(name, value) for name, value in given.items()})

    def of_code(self) -> tuple[int, tuple[str, ...], int, bool | None, str]:
        """Those that the runtime takes when it opens a kernel."""
        return self.warps, self.fixed_extents, self.unroll, self.prefetch, self.schedule


def names(given: Iterable[str]) -> tuple[str, ...]:
    """A lone string is one name, not a name for each letter."""
    return (given,) if isinstance(given, str) else tuple(given)


def _integer_below(limit: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        number = operator.index(value)
        if not 0 <= number < limit:
            raise ValueError
        return number

    return read


def _text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value or not value.isascii():
        raise TypeError
    return value


def _stage(value: Any) -> str:
    return _native.Emit[value].name


# What each option must be, and the function that reads it.
_READERS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "warps": ("a number of warps", _integer_below(2**31)),
    "unroll": ("a number of trips", _integer_below(2**31)),
    "prefetch": ("true or false", bool),
    "schedule": ("text such as 'warps=4, unroll=2'", _text),
    "fixed_extents": ("the names of extents", names),
    "stream": ("a CUDA handle", _integer_below(2**64)),
    "emit": (f"one of {', '.join(_native.Emit.__members__)}", _stage),
    "target": ("a target's name", str),
    "generic": ("true or false", bool),
}


def checked(name: str, value: object) -> Any:
    """The option as `Options` holds it. None is its default."""
    if name not in _READERS:
        raise ArgumentError(f"there is no option '{name}'; the options are {', '.join(_READERS)}")
    if value is None:
        return Options._field_defaults[name]
    wanted, read = _READERS[name]
    try:
        return read(value)
    except (KeyError, TypeError, ValueError):
        raise ArgumentError(f"argument '{name}' is {value!r}, but it must be {wanted}") from None
