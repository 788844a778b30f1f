"""The benchmarks' arithmetic and reports, on made-up times."""

import io
import tempfile
import unittest
from contextlib import redirect_stdout
from pathlib import Path
from xml.etree import ElementTree

import publish
import report
import targets
from workers import Failure, take_turns


def result(case: str, own: float, **peers: float) -> report.Result:
    found = report.timed_result(case, {"tenon": [own]} | {way: [ms] for way, ms in peers.items()})
    found["goals"] = {
        "ratio": report.at_most(found["ratio"], 0.9),
        "twin_cost": report.at_most(1.1, 1.3),
    }
    return found | {"measure": "time", "setup": ["cpu:0 (a <b> | c)"]}


class Arithmetic(unittest.TestCase):
    def test_a_ratio_is_paired_and_against_the_fastest_peer(self) -> None:
        rounds = {"tenon": [1.0, 4, 4], "fast": [2.0, 8, 2], "slow": [4.0, 16, 16]}
        found = report.timed_result("add", rounds)
        self.assertEqual((found["ratio"], found["fastest_peer"]), (0.5, "fast"))
        self.assertEqual(found["peers_ms"], {"fast": 2, "slow": 16})

    def test_only_a_peer_that_is_always_far_behind_stops(self) -> None:
        lucky = iter([9, 3.9, 9, 9, 9])
        peers = {"slow": lambda: 4.1, "lucky": lambda: next(lucky), "fast": lambda: 2.0}
        rounds = take_turns({"tenon": lambda: 50}, peers, 5)
        counts = {side: len(times) for side, times in rounds.items()}
        self.assertEqual(counts, {"tenon": 5, "slow": 3, "lucky": 5, "fast": 5})

    def test_work_is_the_multiply_adds_of_the_forward_pass(self) -> None:
        self.assertEqual(targets.units_of_work("matmul", [2, 3, 5, 0, 0, 0, 0]), 30)
        self.assertEqual(targets.units_of_work("mlp", [1, 784, 256, 128, 10, 0, 0]), 234_752)
        layers = [225_792, 3_612_672, 401_408, 1280]
        self.assertEqual(targets.units_of_work("cnn", [1, 28, 32, 64, 128, 0, 0]), sum(layers))
        weights = 12 * 7_077_888 + 38_597_376  # of GPT-2's blocks, and of its head
        sizes = [1, 0, 50257, 1024, 12, 12, 768]
        self.assertEqual(targets.units_of_work("gpt2_decode", sizes), weights)


class Publishing(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.page = self.folder / "performance.md"
        self.old = f"before\n{publish.BEGIN}\nstale\n{publish.END}\nafter\n"
        self.page.write_text(self.old)

    def test_a_later_file_counts_and_a_miss_is_bold(self) -> None:
        first, later = self.folder / "first.json", self.folder / "later.json"
        report.write_results(first, [result("chain", 9, jax=1), result("chain_odd", 3, jax=2)])
        report.write_results(later, [result("chain", 1, jax=4, jax_out=2, pytorch=8)])
        with redirect_stdout(io.StringIO()):
            publish.publish([first, later], self.folder)
        page = self.page.read_text()
        self.assertIn(
            "| `chain` | 1.00 | 8.00 | 2.00 |  | 0.50 ±0% | 0.9 | **1.50** | 1.10 |", page
        )
        self.assertIn(r"a \<b\> \| c", page)
        self.assertRegex(page, r"(?s)\Abefore\n(?!.*stale).*\nafter\n\Z")
        chart = ElementTree.parse(self.folder / "performance.svg")
        case, twin = (
            float(chart.findall(f"{{*}}rect[@class='{kind}']")[-1].attrib["width"])
            for kind in ("case", "twin")
        )
        self.assertAlmostEqual(twin / case, 3, places=2)

    def test_a_bad_file_leaves_the_page_alone(self) -> None:
        bad = self.folder / "bad.json"
        for text in ["", "[]", "{}", "[1]", '[{"measure": "time", "case": "add"}]']:
            bad.write_text(text)
            with self.subTest(text), self.assertRaises(Failure):
                publish.publish([bad], self.folder)
        self.assertEqual(self.page.read_text(), self.old)


if __name__ == "__main__":
    unittest.main()
