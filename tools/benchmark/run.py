"""One run on the GPU: picks the rows, measures them, and saves as it goes."""

import argparse
import contextlib
import fnmatch
import importlib.metadata
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

from .contenders import Kiln
from .families import all_rows
from .races import RacedRow
from .results import COPY, KILN, PRODUCTS, SWEEPS, Measurement, Results, RowResult
from .rows import Row
from .wording import duration, figures
from .workers import Entry, measure_all

_SECONDS_BETWEEN_SAVES = 2
_PACKAGES = (
    "torch",
    "triton",
    "quack-kernels",
    "nvidia-cutlass-dsl",
    "trl",
    "liger-kernel",
    "nvidia-modelopt",
    "gguf",
)


def _environment() -> dict[str, str]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    device = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    try:
        gpu, driver = (
            subprocess.check_output([*query, f"--id={device}"], text=True).strip().split(", ")
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise ValueError("found no NVIDIA GPU, which the benchmark needs") from error
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        versions += [
            f"{package} {d.version}" for d in importlib.metadata.distributions(name=package)
        ][:1]
    return {
        "GPU": gpu,
        "Driver": driver,
        "Host": f"{platform.machine()}, {os.cpu_count()} cores",
        "Versions": ", ".join(versions),
    }


def _matching(patterns: Sequence[str], kind: str, names: set[str]) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        matches = {name for name in names if fnmatch.fnmatch(name.lower(), pattern.lower())}
        if not matches:
            raise ValueError(f"'{pattern}' matches no {kind}; --list shows them")
        found |= matches
    return found


def _names(row: Row) -> set[str]:
    return {row.name, row.group, f"{row.group}:{row.name}"}


def select(options: argparse.Namespace) -> list[Entry]:
    rows = all_rows(Kiln(dict(options.choices), options.library), options.build)
    names = {name for row in rows for name in _names(row)}
    default = ["kernels", "quantisers", *SWEEPS, "plain"] if options.quick else ["*"]
    wanted = _matching(options.rows or default, "row or group", names) | {COPY}
    peers = {name for row in rows for name in row.contenders} - {KILN, COPY, PRODUCTS}
    left_out = peers if options.quick else _matching(options.without, "peer", peers)
    for row in rows:
        if isinstance(row, RacedRow):
            row.withdraw(left_out)
    return [
        (row, contender)
        for row in rows
        if wanted & _names(row)
        for contender in row.contenders
        if contender not in left_out
    ]


def listing(entries: Sequence[Entry]) -> str:
    contenders: dict[tuple[str, str], dict[str, None]] = {}
    for row, contender in entries:
        contenders.setdefault((row.group, row.name), {})[contender] = None
    return "".join(
        f"{name:32}{group:11}{', '.join(names)}\n" for (group, name), names in contenders.items()
    )


def _progress(results: Results, row: RowResult, contender: str) -> str:
    found = row.measurements[contender]
    trials = ", ".join(f"{label} {duration(seconds)}" for label, seconds in found.trials.items())
    remark = found.note or (trials if contender == KILN else found.setting)
    shape = "" if row.group == "latency" else row.shape
    return f"{row.name:32}{shape:22}{contender:17}{figures(results, row, contender):22}{remark}"


def run(entries: Sequence[Entry], limit: float, save: Callable[[Results], None]) -> Results:
    records = {id(row): row.blank() for row, _ in entries}
    results = Results(_environment(), list(records.values()))
    # The workers fill the cores already.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    start = saved = time.monotonic()
    print(f"compiling for {len(entries)} measurements", file=sys.stderr, flush=True)
    try:
        with contextlib.closing(measure_all(entries, limit)) as measurements:
            for row, contender, found in measurements:
                record, now = records[id(row)], time.monotonic()
                record.measurements[contender] = found
                for peer, seconds in found.alongside.items():
                    record.measurements[peer] = Measurement(seconds=seconds)
                line = f"{now - start:4.0f} s  {_progress(results, record, contender)}"
                print(line.rstrip(), file=sys.stderr, flush=True)
                if now - saved > _SECONDS_BETWEEN_SAVES:
                    save(results)
                    saved = now
    finally:
        save(results)
    return results
