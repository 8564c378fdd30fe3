"""One run on the GPU: picks the rows, measures them, and saves after each result."""

import argparse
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
from .results import COPY, KILN, KILN_FAST, Measurement, Results
from .rows import Row
from .tables import figures
from .verdicts import duration
from .workers import Entry, measure_all

_PACKAGES = ("torch", "triton", "trl", "liger-kernel", "nvidia-modelopt", "gguf")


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


def select(options: argparse.Namespace) -> list[Entry]:
    rows = all_rows(Kiln(dict(options.choices), options.library), options.build)
    names = {name for row in rows for name in (row.name, row.group)}
    default = ["kernels", "plain"] if options.quick else ["*"]
    wanted = _matching(options.rows or default, "row or group", names) | {COPY}
    peers = {name for row in rows for name in row.contenders} - {KILN, KILN_FAST, COPY}
    left_out = peers if options.quick else _matching(options.without, "peer", peers)
    return [
        (row, contender)
        for row in rows
        if wanted & {row.name, row.group}
        for contender in row.contenders
        if contender not in left_out
    ]


def run(entries: Sequence[Entry], limit: float, save: Callable[[Results], None]) -> Results:
    rows: dict[str, Row] = {row.name: row for row, _ in entries}
    blanks = {name: row.blank() for name, row in rows.items()}
    results = Results(_environment(), list(blanks.values()))
    # The workers fill the cores already.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    start = time.monotonic()
    print(f"compiling for {len(entries)} measurements", file=sys.stderr, flush=True)
    for row, contender, found in measure_all(entries, limit):
        blanks[row.name].measurements[contender] = found
        for peer, seconds in found.alongside.items():
            blanks[row.name].measurements[peer] = Measurement(seconds=seconds)
        save(results)
        trials = ", ".join(
            f"{label} {duration(seconds)}" for label, seconds in found.trials.items()
        )
        remark = found.note or (trials if contender in (KILN, KILN_FAST) else found.setting)
        text = figures(results, blanks[row.name], contender)
        line = f"{time.monotonic() - start:4.0f} s  {row.name:28}{contender:17}{text:22}{remark}"
        print(line.rstrip(), file=sys.stderr, flush=True)
    return results
