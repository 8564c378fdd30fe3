"""Kiln compiles tile kernels for NVIDIA GPUs and the CPU, and runs them on any DLPack tensor.

scale = kiln.Module.from_file("scale.kiln").kernel("scale")
y = scale(x, factor=0.5)

The PyTorch operators are in `kiln.torch`, which this package does not import.
"""

from kiln import _exit, _native
from kiln._cache import CacheStatistics, cache_statistics, clear_cache
from kiln._errors import ArgumentError, Error, SourceError
from kiln._kernel import Kernel, Output, Parameter
from kiln._module import Module

__version__ = _native.version()

_exit.guard()

__all__ = [
    "ArgumentError",
    "CacheStatistics",
    "Error",
    "Kernel",
    "Module",
    "Output",
    "Parameter",
    "SourceError",
    "cache_statistics",
    "clear_cache",
]
