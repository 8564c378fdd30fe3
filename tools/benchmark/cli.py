"""The command line."""

import argparse
import functools
import json
import signal
import sys
from pathlib import Path

from .chart import chart
from .merge import merged
from .plots import plots
from .results import KILN, ROOT, SWEEPS, Results, write_whole
from .tables import document, refreshed

_STEM = "results"


def _choices(text: str) -> tuple[str, list[object]]:
    name, _, values = text.partition("=")
    try:
        return name, [json.loads(value) for value in values.split(",")]
    except ValueError:
        message = f"'{text}' is not of the form warps=4,8 or FAST=true,false"
        raise argparse.ArgumentTypeError(message) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 tools/benchmark",
        description="Checks and times Kiln and its peers, and writes JSON, tables and plots.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a row, a group, or a pattern: 'widths:nvfp4.*'")
    add("--list", action="store_true", help="show the rows, their groups and their contenders")
    add("--quick", action="store_true", help="no peers, and by default only kernels and sweeps")
    add("--without", action="append", default=[], metavar="PEER", help="leave out a peer")
    add(
        "--try",
        type=_choices,
        action="append",
        default=[],
        dest="choices",
        metavar="NAME=A,B",
        help="time Kiln's kernels with each value of a schedule's field or of a constant",
    )
    add("--library", type=Path, metavar="FOLDER", help="take the library kernels from source")
    add("--build", type=Path, default=ROOT / "build", metavar="FOLDER", help="Kiln's build folder")
    add("--out", type=Path, metavar="FOLDER", help="default: benchmark/ in the build folder")
    add(
        "--limit",
        type=float,
        default=600,
        metavar="SECONDS",
        help="for all compiles, and for each measurement",
    )
    add("--report", type=Path, metavar="JSON", help="measure nothing: report these results")
    add(
        "--update-docs",
        action="store_true",
        help="publish the groups that were run, and keep the rest",
    )
    return parser


def _write_data(folder: Path, stem: str, results: Results) -> None:
    """The JSON and the pictures."""
    results.save(folder / f"{stem}.json")
    write_whole(folder / f"{stem}.svg", chart(results))
    for sweep in SWEEPS:
        path = folder / f"{stem}-{sweep}.svg"
        if results.group(sweep):
            write_whole(path, plots(results, sweep))
        else:
            path.unlink(missing_ok=True)


def _write(folder: Path, results: Results) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _write_data(folder, _STEM, results)
    write_whole(folder / f"{_STEM}.md", document(results, _STEM))


def _update_docs(results: Results) -> None:
    manual = ROOT / "docs" / "performance.md"
    if (published := manual.with_suffix(".json")).exists():
        results = merged(Results.load(published), results)
    for page in (manual, ROOT / "README.md"):
        write_whole(page, refreshed(page.read_text(), results, manual.stem))
    _write_data(manual.parent, manual.stem, results)


def _execute(options: argparse.Namespace) -> int:
    write = functools.partial(_write, options.out or options.build / "benchmark")
    if options.report:
        results = Results.load(options.report)
        write(results)
    else:
        from .run import listing, run, select  # Only measuring needs PyTorch.

        entries = select(options)
        if options.list:
            print(listing(entries), end="")
            return 0
        results = run(entries, options.limit, write)
    if options.update_docs:
        _update_docs(results)
    print(document(results, _STEM), end="")
    ours = (row.measurements.get(KILN) for row in results.rows)
    return int(any(found and found.status != "ok" for found in ours))


def main() -> int:
    """Returns 1 if Kiln failed or gave a wrong result. A peer's fault is 0."""
    options = _parser().parse_args()
    # Leave through the `finally` that stops the workers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return _execute(options)
    except (ModuleNotFoundError, OSError, ValueError) as error:
        print(f"benchmark: error: {error}", file=sys.stderr)
        return 1
