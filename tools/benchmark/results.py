"""What a run measured, and its JSON form. Tables and pictures need nothing else."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[2]

KILN = "Kiln"
COPY = "copy"
PRODUCTS = "bare products"  # Those that a head needs, which are a floor and no peer.

# A sweep repeats rows of "kernels" or "quantisers", under their own names, on other shapes.
Sweep = Literal["widths", "rows", "weights"]
SWEEPS: tuple[Sweep, ...] = ("widths", "rows", "weights")
Group = Literal["copy", "kernels", "quantisers", Sweep, "plain", "dot", "operators", "latency"]


@dataclass
class Measurement:
    """One contender in one row. A wrong result is still timed, but counts for nothing."""

    status: Literal["ok", "wrong", "failed", "missing"] = "ok"
    seconds: float | None = None
    peak_bytes: int | None = None
    setting: str = ""
    trials: dict[str, float] = field(default_factory=dict)  # Seconds under each setting.
    alongside: dict[str, float] = field(default_factory=dict)  # Peers that it timed itself.
    note: str = ""


@dataclass
class RowResult:
    name: str
    group: Group
    shape: str
    traffic: int | None = None
    measurements: dict[str, Measurement] = field(default_factory=dict)
    baseline: str = ""  # The peer against whose speed the others' are given.
    copy_rate: float | None = None  # Of its own run, if it was merged into another's results.

    def sizes(self) -> list[int]:
        return [int(size) for size in self.shape.split(" x ")]

    def swept(self) -> int:
        """The size that the row's sweep varies."""
        return self.sizes()[0 if self.group == "rows" else -1]

    def is_by_share(self) -> bool:
        """Whether bandwidth is the measure of its speed. A few rows cannot use much of it."""
        return self.traffic is not None and self.group != "rows"

    def valid(self, contender: str) -> Measurement | None:
        found = self.measurements.get(contender)
        return found if found and found.status == "ok" else None

    def seconds(self, contender: str) -> float | None:
        found = self.valid(contender)
        return found.seconds if found else None

    def over_baseline(self, contender: str) -> float | None:
        """Its speed over the baseline's."""
        own, base = self.seconds(contender), self.seconds(self.baseline)
        return base / own if own and base and contender != self.baseline else None

    def peers(self) -> list[str]:
        """Fastest first, then those with no valid time."""
        names = [name for name in self.measurements if name not in (KILN, PRODUCTS)]
        return sorted(names, key=lambda name: self.seconds(name) or float("inf"))


@dataclass
class Results:
    environment: dict[str, str]
    rows: list[RowResult]

    def group(self, group: Group) -> list[RowResult]:
        return [row for row in self.rows if row.group == group and row.measurements]

    def by_name(self, *groups: Group) -> dict[str, list[RowResult]]:
        named: dict[str, list[RowResult]] = {}
        for group in groups:
            for row in self.group(group):
                named.setdefault(row.name, []).append(row)
        return named

    def gpu(self) -> str:
        return self.environment.get("GPU", "GPU")

    def copy_rate(self) -> float | None:
        """In bytes a second, read and written."""
        for row in self.group("copy"):
            if row.traffic and (seconds := row.seconds(COPY)):
                return row.traffic / seconds
        return None

    def share(self, row: RowResult, contender: str) -> float | None:
        """The row's least traffic a second, over that of the copy."""
        seconds, rate = row.seconds(contender), row.copy_rate or self.copy_rate()
        return row.traffic / seconds / rate if row.traffic and seconds and rate else None

    def save(self, path: Path) -> None:
        write_whole(path, json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            data = json.loads(path.read_text())
            rows = [RowResult(**row) for row in data["rows"]]
            for row, fields in zip(rows, data["rows"], strict=True):
                row.measurements = {k: Measurement(**v) for k, v in fields["measurements"].items()}
            return Results(data["environment"], rows)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} does not hold a benchmark's results: {error!r}") from error


def write_whole(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(text)
    partial.replace(path)
