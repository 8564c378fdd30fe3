"""Source files, and the kernels in them."""

from __future__ import annotations

import os
from collections.abc import Iterable

from kiln import _native
from kiln._kernel import Kernel
from kiln._options import Options


class Module:
    """A parsed source file with its imports, or a bundle."""

    def __init__(self, native: _native.Module) -> None:
        self._native = native

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Module:
        return cls(_native.Module.from_file(os.fsencode(path)))

    @classmethod
    def from_string(cls, source: str, name: str = "<string>") -> Module:
        """`name` stands for the file in messages, and imports are looked for beside it."""
        return cls(_native.Module.from_string(source, name))

    @classmethod
    def from_library(cls, name: str) -> Module:
        """A module of the kernel library, such as "q8_0"."""
        return cls(_native.Module.from_library(name))

    @classmethod
    def from_bundle(cls, bundle: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Module:
        """What `kiln bundle` wrote, given as its path or as its bytes. It never compiles."""
        if isinstance(bundle, bytes | bytearray | memoryview):
            return cls(_native.Module.from_bundle(bytes(bundle)))
        return cls(_native.Module.from_bundle_file(os.fsencode(bundle)))

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(self._native.kernel_names())

    def kernel(
        self,
        name: str | None = None,
        *,
        schedule: str | None = None,
        warps: int | None = None,
        unroll: int | None = None,
        prefetch: bool | None = None,
        fixed_extents: Iterable[str] = (),
    ) -> Kernel:
        """The kernel of this name, or else the module's only one.

        `schedule`, such as "warps=4, stages=2", overrides those fields of the kernel's own, and
        changes no result. `warps`, `unroll` and `prefetch`, which is two stages, each set one.
        `fixed_extents` are compiled in, so each new value compiles.
        """
        options = Options().updated(
            schedule=schedule,
            warps=warps,
            unroll=unroll,
            prefetch=prefetch,
            fixed_extents=fixed_extents,
        )
        return Kernel(self._native, name or "", options)
