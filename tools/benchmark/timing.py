"""Times work on the GPU, and on the host."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence

import torch

RUNS = 15
_FLUSH_BYTES = 256 << 20
_FLUSH_SECONDS = 50e-6  # No GPU reads that many bytes sooner.
_MOST_FLUSHES = 12
_TURNS, _LEAST_RUNS, _MOST_RUNS = 5, 2, 8
_TURN_SECONDS = 0.2


@functools.cache
def _flush_buffer() -> torch.Tensor:
    return torch.zeros(_FLUSH_BYTES, dtype=torch.uint8, device="cuda")


def host_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def device_seconds(work: Callable[[], object], runs: int = RUNS) -> float:
    """The median time between CUDA events around `work`, each time with nothing of it in L2."""
    flush = _flush_buffer()
    work()
    # Reading leaves no dirty lines for `work` to evict. It repeats until the host has had the time
    # to queue `work` behind it, so the GPU never waits for Python.
    flushes = min(1 + int(host_seconds(work) / _FLUSH_SECONDS), _MOST_FLUSHES)
    spans = []
    for _ in range(runs):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        for _ in range(flushes):
            flush.max()
        start.record()
        work()
        end.record()
        spans.append((start, end))
    torch.cuda.synchronize()
    return statistics.median(float(start.elapsed_time(end)) for start, end in spans) / 1e3


def _turn_seconds(work: Callable[[], object], runs: int) -> float:
    """Half as many runs go first, untimed, while the clock settles."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    for _ in range(runs // 2):
        work()
    start.record()
    for _ in range(runs):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / runs


def _runs_a_turn(work: Callable[[], object]) -> int:
    return min(max(round(_TURN_SECONDS / _turn_seconds(work, 1)), _LEAST_RUNS), _MOST_RUNS)


def seconds_in_turns(works: Sequence[Callable[[], object]]) -> list[float]:
    """The median time of each, run back to back in short turns, so that all meet the same clock."""
    counts = [_runs_a_turn(work) for work in works]
    rounds = [list(map(_turn_seconds, works, counts)) for _ in range(_TURNS)]
    return [statistics.median(turns) for turns in zip(*rounds, strict=True)]


def with_peak_bytes(work: Callable[[], object]) -> tuple[object, int]:
    """The result of `work`, and the most memory that it held, the result included."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = work()
    return result, torch.cuda.max_memory_allocated() - before
