"""Replacing names in another library's modules, and putting them back."""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType

_Name = tuple[ModuleType, str]

# For each name that is replaced: its own value, and how many handles hold it.
_originals: dict[_Name, tuple[object, int]] = {}


class Handle:
    """An integration that is on. It is also a context manager, which turns it off at its end."""

    def __init__(self, replacements: Mapping[_Name, object]) -> None:
        self._names = list(replacements)
        for name, value in replacements.items():
            original, holders = _originals.get(name, (getattr(*name), 0))
            _originals[name] = original, holders + 1
            setattr(*name, value)

    def disable(self) -> None:
        """The library's own code runs again, once no other handle holds the integration on."""
        while self._names:
            name = self._names.pop()
            original, holders = _originals.pop(name)
            if holders > 1:
                _originals[name] = original, holders - 1
            else:
                setattr(*name, original)

    def __enter__(self) -> Handle:
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()
