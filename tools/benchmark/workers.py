"""Runs contenders in processes of their own: all compile at once, then one is timed at a time.

A crash, a hang or a broken CUDA context costs one measurement. Only the contenders of a race share
a process. Workers are forked, which saves importing PyTorch again, so the parent must never start
CUDA.
"""

import gc
import itertools
import multiprocessing
import os
import re
import sys
import time
import traceback
from collections.abc import Generator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Literal

import torch

from .contenders import PROCESSES
from .races import RacedRow
from .results import Measurement
from .rows import HostRow, Row
from .tensors import WrongResult

Entry = tuple[Row, str]
_Step = Literal["prepare", "measure"]
_RACE_PROCESSES = 8
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def _attempt(step: _Step, row: Row, contender: str) -> Measurement:
    try:
        if step == "measure":
            return row.measure(contender)
        row.prepare(contender)
        return Measurement()
    except WrongResult as error:
        return Measurement("wrong", note=str(error))
    except (ModuleNotFoundError, FileNotFoundError) as error:
        return Measurement("missing", note=str(error))
    except Exception as error:
        if step == "measure":
            traceback.print_exc()
        first_line = _COLOUR.sub("", str(error)).strip().partition("\n")[0]
        return Measurement("failed", note=f"{type(error).__name__}: {first_line[:200]}")


def _release_memory() -> bool:
    """False if the CUDA context is broken."""
    gc.collect()
    gc.freeze()  # Or each collection would go through all that a peer has imported.
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
    except RuntimeError:
        return False
    return True


def _serve(entries: Sequence[Entry], parent: Connection) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    gc.freeze()
    while True:
        step, index = parent.recv()
        result = _attempt(step, *entries[index])
        parent.send((result, _release_memory()))


class _Worker:
    """Starts again on the next request after its process has ended."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._process: multiprocessing.process.BaseProcess | None = None
        self.pipe: Connection

    def send(self, step: _Step, index: int) -> None:
        if self._process is None:
            self.pipe, theirs = multiprocessing.Pipe()
            context = multiprocessing.get_context("fork")
            self._process = context.Process(target=_serve, args=(self._entries, theirs))
            self._process.start()
            theirs.close()
        self.pipe.send((step, index))

    def receive(self, limit: float) -> Measurement:
        result, is_usable = Measurement("failed", note="it ran past --limit"), False
        try:
            if self.pipe.poll(limit):
                result, is_usable = self.pipe.recv()
        except (EOFError, ConnectionError):
            result.note = "its process died"
        if not is_usable:
            self.stop()
        return result

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None


def _assign(entries: Sequence[Entry]) -> list[_Worker]:
    """The worker of each entry. It both compiles and times it, so its caches in memory serve."""
    pools = {
        name: itertools.cycle([_Worker(entries) for _ in range(PROCESSES.get(name, 1))])
        for _, name in entries
    }
    races = dict.fromkeys(id(row) for row, _ in entries if isinstance(row, RacedRow))
    shared = dict(zip(races, itertools.cycle(_Worker(entries) for _ in range(_RACE_PROCESSES))))
    return [
        _Worker(entries) if isinstance(row, HostRow) else shared.get(id(row)) or next(pools[name])
        for row, name in entries
    ]


def _prepare_all(workers: list[_Worker], limit: float) -> dict[int, Measurement]:
    """Returns the entries that were not ready in time. Any other failure gets a second try."""
    queues: dict[_Worker, list[int]] = {}
    for index, worker in enumerate(workers):
        queues.setdefault(worker, []).append(index)
    deadline = time.monotonic() + limit
    for worker, queue in queues.items():
        worker.send("prepare", queue[0])
    while queues and (ready := wait([w.pipe for w in queues], deadline - time.monotonic())):
        for worker in [w for w in queues if w.pipe in ready]:
            worker.receive(0)
            queues[worker].pop(0)
            if queues[worker]:
                worker.send("prepare", queues[worker][0])
            else:
                del queues[worker]
    for worker in queues:
        worker.stop()
    late = Measurement("failed", note="it was not compiled within --limit")
    return {index: late for queue in queues.values() for index in queue}


def measure_all(
    entries: Sequence[Entry], limit: float
) -> Generator[tuple[Row, str, Measurement], None, None]:
    """`limit` is in seconds, for all the compiles together and then for each measurement."""
    workers = _assign(entries)
    try:
        late = _prepare_all(workers, limit)
        for index, (worker, (row, contender)) in enumerate(zip(workers, entries, strict=True)):
            if index not in late:
                worker.send("measure", index)
            yield row, contender, late.get(index) or worker.receive(limit)
    finally:
        for worker in workers:
            worker.stop()
