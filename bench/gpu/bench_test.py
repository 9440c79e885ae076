"""bench_test.py BUILD LOSSY_MPI: the GPU benchmark on the simulator, on the MPI in $MPI_NAME."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from plot import as_svg
from results import Cell, Results, compare
from table import as_markdown

SMALL = ["one-way:8", "one-way:65536", "allreduce:4096", "face:16", "halo:8", "heat:16"]


class OnTheSimulator(unittest.TestCase):
    def bench(self, status: int, *arguments: str, **env: str) -> Any:
        with tempfile.TemporaryDirectory() as out:
            done = subprocess.run(
                [sys.executable, "-B", str(Path(__file__).with_name("main.py")), "--build", BUILD,
                 "--simulator", "--mpi", os.environ["MPI_NAME"], "--seconds", "0", "--out", out, *arguments],
                env={**os.environ, **env}, capture_output=True, encoding="utf-8")
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
            files = {path.suffix: path.read_text(encoding="utf-8") for path in Path(out).iterdir()}
        self.assertEqual(files[".md"], done.stdout)
        self.assertTrue(done.stdout.startswith("# SIMULATED"))
        self.assertIn("SIMULATED", "".join(ElementTree.fromstring(files[".svg"]).itertext()))
        return json.loads(files[".json"])

    def test_every_method_is_right_and_counted_and_no_target_is_judged(self) -> None:
        results = self.bench(0, "--cases", *SMALL)
        cells = results["cells"]
        self.assertEqual({target["verdict"] for target in results["targets"]}, {"not measured"})
        self.assertEqual({cell["status"] for cell in cells["ucx"].values()}, {"unavailable"})
        for method in ("staged", "hand", "through-host"):
            self.assertEqual(cells[method]["one-way:65536"]["counts"],
                             {"copies": 2, "waits": 2, "bytes_to_host": 65536, "allocations": 0}, method)
            self.assertEqual(cells[method]["face:16"]["counts"]["bytes_to_host"], 16 * 16 * 8, method)
            self.assertEqual(round(26 * cells[method]["halo:8"]["counts"]["bytes_to_host"]), (1000 - 512) * 8)
        self.assertEqual(cells["on-device"]["halo:8"]["counts"]["bytes_to_host"], 0)

    def test_one_lost_double_is_wrong_data_and_has_no_time(self) -> None:
        cells = self.bench(1, "--methods", "hand", "--cases", *SMALL, LD_PRELOAD=LOSSY_MPI)["cells"]["hand"]
        self.assertEqual([(cell["status"], cell["microseconds"]) for cell in cells.values()],
                         [("wrong data", None)] * len(SMALL))

    def test_a_case_that_dies_costs_only_its_own_cell(self) -> None:
        cells = self.bench(1, "--methods", "on-device", "--cases", "one-way:2097152", "one-way:8",
                           CUDA_SIM_MEMORY_MIB="1")["cells"]["on-device"]
        self.assertEqual([cell["status"] for cell in cells.values()], ["failed", "ok"])

    def test_a_case_that_hangs_is_given_up(self) -> None:
        cells = self.bench(1, "--methods", "hand", "--cases", "one-way:8", "--limit", "1",
                           LD_PRELOAD=LOSSY_MPI, LOSSY_MPI_HANGS="1")["cells"]["hand"]
        self.assertEqual(cells["one-way:8"]["status"], "over the time limit")


class OnInventedTimes(unittest.TestCase):
    def test_targets_are_met_missed_or_not_measured(self) -> None:
        small, medium = "one-way:8", "one-way:65536"
        results = Results("invented", "none", False, [small, medium], cells={
            "staged": {small: Cell("ok", 100), medium: Cell("ok", 26)},
            "direct": {small: Cell("wrong data"), medium: Cell("ok", 25)},
            "ucx": {small: Cell("over the time limit"), medium: Cell("ok", 100)},
            "hand": {small: Cell("ok", 100), medium: Cell("ok", 23)}})
        self.assertEqual([(found.over, found.verdict) for found in compare(results)], [
            ("ucx", "not measured"), ("ucx", "missed"), ("ucx", "missed"), ("ucx", "met"),
            ("hand", "met"), ("hand", "missed"), ("hand", "missed"), ("hand", "met")])
        self.assertRegex(as_markdown(results), r"0\.25 +\| 0\.26, \*\*missed\*\* +\| 0\.25, met")
        self.assertEqual(as_svg(results).count("<circle"), 6 + 4)  # the times, and the legend


if __name__ == "__main__":
    BUILD, LOSSY_MPI = sys.argv[1:3]
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
