"""The benchmark's tables and pictures, on made-up results. Needs no GPU and no PyTorch."""

import math
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from benchmark.chart import chart
from benchmark.headline import headline
from benchmark.merge import merged
from benchmark.plots import plots
from benchmark.results import ROOT, Measurement, Results, RowResult
from benchmark.tables import document, refreshed, sections
from benchmark.wording import duration

MIB = 2**20
SVG = "{http://www.w3.org/2000/svg}"


def timed(seconds, **more):
    return Measurement(seconds=seconds, **more)


def example():
    """The copy moves 2,000 GB/s, so 1 GB in 1 ms is 50% of it."""
    scale = {
        "Kiln": timed(1e-3),
        "Slow": timed(2e-3),
        "Gone": Measurement("missing", note="no module named 'gone'"),
        "A<B": timed(0.8e-3),
        "Cheat": timed(1e-4, status="wrong", note="9 elements differ"),
    }
    loss = {"Kiln": timed(0.02, peak_bytes=1000 * MIB), "TRL": timed(0.03, peak_bytes=4000 * MIB)}
    launch = {"Kiln": timed(4.5e-6), "bare": timed(3.8e-6)}
    return Results(
        {"GPU": "Some GPU"},
        [
            RowResult("copy", "copy", "", 2 * 10**9, {"copy": timed(1e-3)}),
            RowResult("scale", "kernels", "4 x 8", 10**9, scale),
            RowResult("loss", "operators", "1 x 2 x 3", None, loss),
            RowResult("launch", "latency", "A launch", None, launch),
            RowResult("not yet run", "kernels", "1 x 1", 1),
        ],
    )


def swept():
    """Every point moves 1 GB. Kiln reaches 25%, 100% and 50%; Even refuses the odd width."""

    def point(name, group, shape, **seconds):
        found = {who: timed(time) for who, time in seconds.items()}
        found["Gone"] = Measurement("missing", note="no module named 'gone'")
        return RowResult(name, group, shape, 10**9, found)

    results = example()
    results.rows[1:] = [
        point("logprob.forward", "kernels", "10 x 1000", Kiln=0.5e-3, Even=0.625e-3),
        point("logprob.forward", "widths", "1000 x 10", Kiln=2e-3, Even=1e-3),
        point("logprob.forward", "widths", "10 x 1000", Kiln=0.5e-3, Even=0.625e-3),
        point("logprob.forward", "widths", "1 x 100001", Kiln=1e-3),
        point("pack", "widths", "64 x 16", Kiln=1e-3),
        point("logprob.forward", "rows", "1 x 1000", Kiln=2e-6),
        point("logprob.forward", "rows", "2000 x 1000", Kiln=2e-4),
    ]
    return results


def products(**environment):
    """Another run, whose copy moves 4,000 GB/s."""
    square = {"Kiln": timed(2e-3), "cuBLAS": timed(1.8e-3), "Triton": timed(2.4e-3)}
    return Results(
        {"GPU": "Some GPU", **environment},
        [
            RowResult("copy", "copy", "", 2 * 10**9, {"copy": timed(0.5e-3)}),
            RowResult("square", "dot", "8 x 8 x 8", None, square, baseline="cuBLAS"),
            RowResult("thin", "dot", "1 x 8 x 8", 10**9, {"Kiln": timed(1e-3)}),
        ],
    )


class TableTest(unittest.TestCase):
    def test_durations_keep_three_digits(self):
        found = [duration(seconds) for seconds in (2.051, 0.9996, 0.035, 148.4e-6, 9.996e-6, 2e-7)]
        self.assertEqual(found, ["2.05 s", "1.00 s", "35.0 ms", "148 µs", "10.0 µs", "0.20 µs"])

    def test_a_kernel_row(self):
        self.assertEqual(
            sections(example(), "r")["kernels"].splitlines()[2:],
            [
                "| `scale` | 4 x 8 | 1.00 ms (50%) | A<B 800 µs (62%), "
                "Slow 2.00 ms (25%), Gone missing, Cheat wrong result (100 µs) |"
            ],
        )

    def test_an_operator_row_has_memory(self):
        self.assertEqual(
            sections(example(), "r")["operators"].splitlines()[2],
            "| `loss` | 1 x 2 x 3 | 20.0 ms (1,000 MiB) | TRL 30.0 ms (4,000 MiB) |",
        )

    def test_a_race_gives_speeds_over_its_baseline(self):
        results = products()
        self.assertEqual(
            sections(results, "r")["dot"].splitlines()[2:],
            [
                "| `square` | 8 x 8 x 8 | 2.00 ms (0.90x cuBLAS) "
                "| cuBLAS 1.80 ms, Triton 2.40 ms (0.75x cuBLAS) |",
                "| `thin` | 1 x 8 x 8 | 1.00 ms (25%) |  |",
            ],
        )
        results.rows[1].measurements["cuBLAS"].status = "wrong"
        self.assertNotIn("x cuBLAS", sections(results, "r")["dot"])

    def test_losses_and_faults_are_named(self):
        text = document(example(), "r")
        self.assertIn("`scale`: Kiln takes 1.25x the time of A<B.", text)
        self.assertIn("- Gone, missing: no module named 'gone' (`scale`)", text)
        self.assertIn("Copy bandwidth: 2,000 GB/s", text)
        self.assertNotIn(".svg", text)

    def test_a_sweep_has_a_table_for_each_set_of_shapes(self):
        texts = sections(swept(), "r")
        self.assertEqual(
            [line for line in texts["widths"].splitlines() if "---" not in line],
            [
                "![Speed against width](r-widths.svg)",
                "",
                "| Row | By | 1000 x 10 | 10 x 1000 | 1 x 100001 |",
                "| `logprob.forward` | Kiln | 25% | 100% | 50% |",
                "|  | Even | 50% | 80% |  |",
                "",
                "| Row | By | 64 x 16 |",
                "| `pack` | Kiln | 50% |",
            ],
        )
        self.assertIn("| `logprob.forward` | Kiln | 2.00 µs | 200 µs |", texts["rows"])
        self.assertIn(
            "on 1 of 2 shapes. At worst Kiln takes 2.00x the time of Even, on 1000 x 10.",
            texts["summary"],
        )

    def test_the_headline_gives_ranges(self):
        self.assertEqual(
            headline(swept()).splitlines()[2:],
            [
                "| Logprob and entropy | 10 to 100,001 wide | 25% to 100% "
                "| Even 50% to 80%, on 2 of 3 shapes |",
                "| The same, by batch | 1 to 2,000 rows of 1,000 | 2.00 µs to 200 µs |  |",
            ],
        )

    def test_a_wrong_result_counts_for_nothing(self):
        results = swept()
        results.rows[2].measurements["Kiln"] = timed(1e-6, status="wrong", note="no")
        self.assertIn("| 50% to 100%, on 2 of 3 shapes |", headline(results))
        self.assertIn("- Kiln, wrong: no (`logprob.forward` on 1000 x 10)", document(results, "r"))

    def test_the_manual_and_the_readme_are_those_of_the_saved_results(self):
        results = Results.load(ROOT / "docs" / "performance.json")
        for page in (ROOT / "docs" / "performance.md", ROOT / "README.md"):
            text = page.read_text(encoding="utf-8")
            self.assertEqual(refreshed(text, results, "performance"), text, page)

    def test_refreshing_replaces_only_the_marked_text(self):
        page = "before\n<!-- benchmark: environment -->\nold\n<!-- end -->\nafter\n"
        new = "\n- GPU: Some GPU\n- Copy bandwidth: 2,000 GB/s\n\n"
        self.assertEqual(refreshed(page, example(), "r"), page.replace("old\n", new))
        with self.assertRaisesRegex(ValueError, "found no section 'nonsense'"):
            refreshed(page.replace("environment", "nonsense"), example(), "r")


class MergeTest(unittest.TestCase):
    def test_each_group_keeps_the_figures_of_its_own_run(self):
        both = merged(example(), products())
        texts = sections(both, "r")
        for name in ("environment", "kernels", "operators", "latency"):
            self.assertEqual(texts[name], sections(example(), "r")[name])
        self.assertEqual(texts["dot"], sections(products(), "r")["dot"])
        self.assertEqual(chart(both), chart(example()))

    def test_a_group_is_replaced_whole_with_what_was_said_of_its_run(self):
        first = merged(example(), products(Driver="2"))
        self.assertEqual(first.environment, {"GPU": "Some GPU", "Driver, for `dot`": "2"})
        shorter = products()
        del shorter.rows[1]
        self.assertEqual(merged(first, shorter), merged(example(), shorter))

    def test_a_run_of_every_group_replaces_everything(self):
        self.assertEqual(merged(products(), products(GPU="Other")), products(GPU="Other"))

    def test_two_models_of_gpu_are_not_mixed(self):
        with self.assertRaisesRegex(ValueError, "from Other, and the published ones from Some GPU"):
            merged(example(), products(GPU="Other"))


class ChartTest(unittest.TestCase):
    def test_bars_are_to_scale_and_show_the_fastest_valid_peer(self):
        root = ElementTree.fromstring(chart(example()))
        labels = [text.text for text in root.iter(f"{SVG}text")]
        self.assertEqual(labels[1:4], ["scale", "50% Kiln", "62% A<B"])
        self.assertIn("30.0 ms, 3.9 GiB TRL", labels)
        widths = [float(bar.get("width")) for bar in root.iter(f"{SVG}rect")][1:]
        self.assertEqual(len(widths), 4)
        self.assertAlmostEqual(widths[0] / widths[1], 50 / 62.5, places=2)
        self.assertAlmostEqual(widths[2] / widths[3], 20 / 30, places=2)

    def test_shares_need_the_copy(self):
        for results in (example(), swept()):
            results.rows[0].measurements["copy"] = Measurement("failed")
            texts = chart(results) + plots(results, "widths") + document(results, "r")
            self.assertNotIn("50%", texts)


class PlotTest(unittest.TestCase):
    def lines(self, sweep):
        """Of the first panel, with Kiln's last."""
        panel = ElementTree.fromstring(plots(swept(), sweep)).find(f"{SVG}g")
        return [
            [tuple(map(float, point.split(","))) for point in line.get("points").split()]
            for line in panel.iter(f"{SVG}polyline")
        ]

    def test_widths_are_logarithmic_and_shares_linear(self):
        even, ((x0, y25), (x1, y100), (x2, y50)) = self.lines("widths")
        self.assertAlmostEqual((x1 - x0) / (x2 - x0), 0.5, places=2)
        self.assertLess(y100, y25)
        self.assertAlmostEqual((y50 - y25) / (y100 - y25), 1 / 3, places=2)
        self.assertEqual([even[0], even[1][0], len(even)], [(x0, y50), x1, 2])

    def test_times_are_logarithmic(self):
        (((_, y2), (_, y200)),) = self.lines("rows")
        # The axis runs from 1 µs to 1 ms, and ends at 0.
        self.assertAlmostEqual(y200 / y2, math.log(1000 / 200) / math.log(1000 / 2), places=2)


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
        swept().save(self.saved)
        self.assertEqual(self.report().returncode, 0)
        self.assertEqual(Results.load(self.folder / "results.json"), swept())
        self.assertEqual((self.folder / "results.md").read_text(), document(swept(), "results"))
        self.assertEqual((self.folder / "results.svg").read_text(), chart(swept()))
        self.assertEqual((self.folder / "results-rows.svg").read_text(), plots(swept(), "rows"))

    def test_other_json_is_refused(self):
        self.saved.write_text('{"rows": [{"colour": 1}]}')
        result = self.report()
        self.assertEqual(result.returncode, 1)
        self.assertIn("saved.json does not hold a benchmark's results", result.stderr)


if __name__ == "__main__":
    unittest.main()
