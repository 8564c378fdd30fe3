"""The benchmark's verdicts, tables and chart, on made-up results. Needs no GPU and no PyTorch."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from benchmark.chart import chart
from benchmark.results import ROOT, Measurement, Results, RowResult, Target
from benchmark.tables import document, refreshed, sections
from benchmark.verdicts import duration, judge

MIB = 2**20
SVG = "{http://www.w3.org/2000/svg}"


def timed(seconds, **more):
    return Measurement(seconds=seconds, **more)


def example():
    """The copy moves 2,000 GB/s, so 1 GB in 1 ms is 50% of it."""
    scale = {
        "Kiln": timed(1e-3),
        "Kiln FAST": timed(0.625e-3),
        "Slow": timed(2e-3),
        "Gone": Measurement("missing", note="no module named 'gone'"),
        "A<B": timed(0.8e-3),
        "Cheat": timed(1e-4, status="wrong", note="9 elements differ"),
    }
    shares = [Target("share", 0.6), Target("share", 0.75, contender="Kiln FAST")]
    loss = {"Kiln": timed(0.02, peak_bytes=1000 * MIB), "TRL": timed(0.03, peak_bytes=4000 * MIB)}
    ratios = [Target("speedup", 1.1, "TRL"), Target("memory", 0.5, "TRL")]
    launch = {"Kiln": timed(4.5e-6), "bare": timed(3.8e-6)}
    return Results(
        {"GPU": "Some GPU"},
        [
            RowResult("copy", "copy", "", 2 * 10**9, [], {"copy": timed(1e-3)}),
            RowResult("scale", "kernels", "4 x 8", 10**9, shares, scale),
            RowResult("loss", "operators", "1 x 2 x 3", None, ratios, loss),
            RowResult(
                "launch", "latency", "A launch", None, [Target("extra", 5e-7, "bare")], launch
            ),
            RowResult("not yet run", "kernels", "1 x 1", 1, shares),
        ],
    )


class VerdictTest(unittest.TestCase):
    def test_each_kind_on_both_sides_of_its_bound(self):
        results = example()
        _, scale, loss, launch, _ = results.rows
        for row, kind, peer, meets, misses in [
            (scale, "share", "", 0.49, 0.51),
            (loss, "speedup", "TRL", 1.49, 1.51),
            (loss, "memory", "TRL", 0.26, 0.24),
            (loss, "seconds", "", 0.021, 0.019),
            (launch, "extra", "bare", 0.71e-6, 0.69e-6),
        ]:
            with self.subTest(kind):
                self.assertIs(judge(results, row, Target(kind, meets, peer)).met, True)
                self.assertIs(judge(results, row, Target(kind, misses, peer)).met, False)

    def test_a_missing_or_wrong_peer_leaves_the_target_open(self):
        results = example()
        for peer in ("Gone", "Cheat", "Left out"):
            self.assertIsNone(judge(results, results.rows[1], Target("speedup", 1, peer)).met)

    def test_a_wrong_result_misses_however_fast(self):
        results = example()
        results.rows[1].measurements["Kiln"] = timed(1e-6, status="wrong")
        self.assertIs(judge(results, results.rows[1], Target("share", 0.1)).met, False)

    def test_durations_keep_three_digits(self):
        found = [duration(seconds) for seconds in (2.051, 0.9996, 0.035, 148.4e-6, 9.996e-6, -2e-7)]
        self.assertEqual(found, ["2.05 s", "1.00 s", "35.0 ms", "148 µs", "10.0 µs", "-0.20 µs"])


class TableTest(unittest.TestCase):
    def test_a_kernel_row(self):
        self.assertEqual(
            sections(example())["kernels"].splitlines()[2:],
            [
                "| `scale` | 4 x 8 | 1.00 ms (50%) | 625 µs (80%) | A<B 800 µs (62%), "
                "Slow 2.00 ms (25%), Gone missing, Cheat wrong result (100 µs) "
                "| 60%: **missed**; FAST 75%: met |"
            ],
        )

    def test_an_operator_row_has_memory_and_no_fast_column(self):
        self.assertEqual(
            sections(example())["operators"].splitlines()[2],
            "| `loss` | 1 x 2 x 3 | 20.0 ms (1,000 MiB) | TRL 30.0 ms (4,000 MiB) "
            "| 1.1x TRL: met (1.50x); 0.5x TRL's memory: met (0.25x) |",
        )

    def test_losses_and_faults_are_named(self):
        text = document(example())
        self.assertIn("Of 5 targets, Kiln meets 3 and misses 2.", text)
        self.assertIn("`scale`: Kiln takes 1.25x the time of A<B, and 0.78x with `FAST`.", text)
        self.assertIn("- Gone, missing: no module named 'gone' (`scale`)", text)
        self.assertIn("Copy bandwidth: 2,000 GB/s", text)

    def test_refreshing_replaces_only_the_marked_text(self):
        page = "before\n<!-- benchmark: environment -->\nold\n<!-- end -->\nafter\n"
        new = "\n- GPU: Some GPU\n- Copy bandwidth: 2,000 GB/s\n\n"
        self.assertEqual(refreshed(page, example()), page.replace("old\n", new))
        with self.assertRaisesRegex(ValueError, "found no section 'nonsense'"):
            refreshed(page.replace("environment", "nonsense"), example())


class ChartTest(unittest.TestCase):
    def test_bars_are_to_scale_and_show_the_fastest_valid_peer(self):
        root = ElementTree.fromstring(chart(example()))
        labels = [text.text for text in root.iter(f"{SVG}text")]
        self.assertEqual(labels[1:5], ["scale", "50% Kiln", "80% Kiln FAST", "62% A<B"])
        self.assertIn("30.0 ms, 3.9 GiB TRL", labels)
        widths = [float(bar.get("width")) for bar in root.iter(f"{SVG}rect")][1:]
        self.assertEqual(len(widths), 5)
        self.assertAlmostEqual(widths[0] / widths[1], 50 / 80, places=2)
        self.assertAlmostEqual(widths[3] / widths[4], 20 / 30, places=2)

    def test_shares_need_the_copy(self):
        results = example()
        results.rows[0].measurements["copy"] = Measurement("failed")
        self.assertNotIn("50%", chart(results) + document(results))


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.saved = self.folder / "saved.json"

    def report(self):
        command = [sys.executable, "-B", ROOT / "tools" / "benchmark", "--report", self.saved]
        return subprocess.run([*command, "--out", self.folder], capture_output=True, text=True)

    def test_saved_results_are_reported_again(self):
        example().save(self.saved)
        self.assertEqual(self.report().returncode, 0)
        self.assertEqual(Results.load(self.folder / "results.json"), example())
        self.assertEqual((self.folder / "results.md").read_text(), document(example()))
        self.assertEqual((self.folder / "results.svg").read_text(), chart(example()))

    def test_other_json_is_refused(self):
        self.saved.write_text('{"rows": [{"colour": 1}]}')
        result = self.report()
        self.assertEqual(result.returncode, 1)
        self.assertIn("saved.json does not hold a benchmark's results", result.stderr)


if __name__ == "__main__":
    unittest.main()
