"""The command line."""

import argparse
import functools
import json
import signal
import sys
from pathlib import Path

from .chart import chart
from .results import KILN, KILN_FAST, ROOT, Results, write_whole
from .tables import document, refreshed


def _choices(text: str) -> tuple[str, list[object]]:
    name, _, values = text.partition("=")
    try:
        return name, [json.loads(value) for value in values.split(",")]
    except ValueError:
        message = f"'{text}' is not of the form warps=4,8 or prefetch=true,false"
        raise argparse.ArgumentTypeError(message) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 tools/benchmark",
        description="Checks and times Kiln and its peers, and writes JSON, tables and a chart.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a row, a group, or a pattern such as 'nvfp4.*'")
    add("--list", action="store_true", help="show the rows, their groups and their contenders")
    add("--quick", action="store_true", help="no peers, and by default only the kernels")
    add("--without", action="append", default=[], metavar="PEER", help="leave out a peer")
    add(
        "--try",
        type=_choices,
        action="append",
        default=[],
        dest="choices",
        metavar="NAME=A,B",
        help="time Kiln's kernels with each value of warps, unroll, prefetch or a constant",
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
    add("--update-docs", action="store_true", help="put the results in docs/performance.md")
    return parser


def _write(folder: Path, results: Results) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    results.save(folder / "results.json")
    write_whole(folder / "results.md", document(results))
    write_whole(folder / "results.svg", chart(results))


def _update_docs(results: Results) -> None:
    page = ROOT / "docs" / "performance.md"
    write_whole(page, refreshed(page.read_text(), results))
    write_whole(page.with_suffix(".svg"), chart(results))
    results.save(page.with_suffix(".json"))


def _execute(options: argparse.Namespace) -> int:
    write = functools.partial(_write, options.out or options.build / "benchmark")
    if options.report:
        results = Results.load(options.report)
        write(results)
    else:
        from .run import run, select  # Only measuring needs PyTorch.

        entries = select(options)
        if options.list:
            for row in {row.name: row for row, _ in entries}.values():
                print(f"{row.name:28}{row.group:11}{', '.join(row.contenders)}")
            return 0
        results = run(entries, options.limit, write)
    if options.update_docs:
        _update_docs(results)
    print(document(results), end="")
    ours = (row.measurements.get(name) for row in results.rows for name in (KILN, KILN_FAST))
    return int(any(found and found.status != "ok" for found in ours))


def main() -> int:
    """Returns 1 if Kiln failed or gave a wrong result. A peer's fault or a missed target is 0."""
    options = _parser().parse_args()
    # Leave through the `finally` that stops the workers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return _execute(options)
    except (ModuleNotFoundError, OSError, ValueError) as error:
        print(f"benchmark: error: {error}", file=sys.stderr)
        return 1
