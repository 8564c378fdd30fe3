"""Replacing names in another library's modules, classes and registries, and putting them back."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from typing import Any

from kiln import Error

_ABSENT = object()

# For each owner's id and name that is replaced: its own value, and how many handles hold it.
_originals: dict[tuple[int, str], tuple[object, int]] = {}


def require_release(package: str, title: str, releases: Sequence[str]) -> None:
    version = importlib.import_module(package).__version__
    if ".".join(version.split(".")[:2]) not in releases:
        raise Error(
            f"found {title} {version}, but kiln.integrations.{package} knows only "
            + " and ".join(releases)
        )


class Handle:
    """An integration that is on. It is also a context manager, which turns it off at its end."""

    def __init__(self, replacements: Iterable[tuple[object, str, object]]) -> None:
        """Each is an owner, which may be a `dict`, a name that it may lack, and the new value."""
        self._names: list[tuple[object, str]] = []
        for owner, name, value in replacements:
            present = (owner if isinstance(owner, dict) else vars(owner)).get(name, _ABSENT)
            original, holders = _originals.get((id(owner), name), (present, 0))
            _originals[id(owner), name] = original, holders + 1
            self._names.append((owner, name))
            _put(owner, name, value)

    def disable(self) -> None:
        """The library's own code runs again, once no other handle holds the integration on."""
        while self._names:
            owner, name = self._names.pop()
            original, holders = _originals.pop((id(owner), name))
            if holders > 1:
                _originals[id(owner), name] = original, holders - 1
            else:
                _put(owner, name, original)

    def __enter__(self) -> Handle:
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()


def _put(owner: Any, name: str, value: object) -> None:
    if isinstance(owner, dict):
        owner[name] = value
    elif value is _ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)
