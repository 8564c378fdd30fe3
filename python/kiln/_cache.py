"""The cache of compiled kernels."""

from dataclasses import dataclass

from kiln import _native


@dataclass(frozen=True)
class CacheStatistics:
    """Counts for this process."""

    plan_hits: int  # Launches of an exact shape that was seen before.
    memory_hits: int  # New shapes whose code was in memory.
    disk_hits: int
    compiles: int
    evictions: int  # Of code, from memory.
    variants: int  # In memory now.


def cache_statistics() -> CacheStatistics:
    return CacheStatistics(*_native.cache_statistics())


def clear_cache() -> None:
    """Empties the cache, in memory and on disk. Captured CUDA graphs keep working."""
    _native.clear_cache()
