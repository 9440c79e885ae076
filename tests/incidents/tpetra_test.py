"""Tpetra on Spectrum MPI: the tests assumed a GPU-aware MPI, which Spectrum is only with `jsrun -M -gpu`.

Its CUDA hooks also broke the one-rank tests that never call MPI_Init. jsrun and Spectrum are stand-ins.
"""
import unittest
import xml.etree.ElementTree as xml

from incident import Incident, place_of
from scratch import SOURCE

HALO = "-p 2 solver halo device 100"
MANAGED = "-p 2 solver halo managed 100"
SERIAL = "-p 1 solver serial device 100"


class Tpetra(Incident):
    def setUp(self) -> None:
        super().setUp()
        self.use_gpu()
        (self.here / "bin/jsrun").symlink_to(SOURCE / "tests/incidents/jsrun")

    def launches(self) -> list[str]:
        """The ranks and flags of each."""
        return [line.strip() for line in (self.here / "jsrun.log").read_text().splitlines()]

    def test_run_sets_the_flags_by_mode_and_ranks(self) -> None:
        self.fails(f"jsrun -M -async {HALO}")
        self.assertIn("without MPI_Init", self.fails(f"jsrun {SERIAL}").stderr)

        gpu = self.works(f"--gpu=native -- jsrun -M -async {HALO}", "done on 2 ranks")["gpu"]
        self.assertEqual((gpu["native_calls"], gpu["staged_calls"]), (4, 0))
        self.assertEqual(self.works(f"jsrun -M -async {HALO}", "done on 2 ranks")["gpu"]["staged_calls"], 4)
        self.works(f"--gpu=native -- jsrun {SERIAL}", "PASSED")
        self.assertEqual(self.launches()[2:],
                         ["2 -gpu -async", "2 -disable_gpu_hooks -async", "1 -disable_gpu_hooks"])

    def test_strict_names_every_gpu_buffer(self) -> None:
        self.succeeds(f"jsrun {MANAGED}")
        for memory, job in ("managed", MANAGED), ("device", HALO):
            done, report = self.run_job(f"--gpu=strict -- jsrun {job}")
            self.assertNotEqual(done.returncode, 0)
            self.first_finding(report, "gpu-buffer-strict", "certain")
            for call in "MPI_Irecv", "MPI_Isend":
                place = place_of("solver.c", call)
                self.assertRegex(done.stderr, rf"{call} at \S*{place} .* {memory} memory")

    def test_both_modes_come_from_one_build(self) -> None:
        self.write_suite({"halo": f"jsrun {HALO}", "managed": f"jsrun {MANAGED}",
                          "serial": f"jsrun {SERIAL}"})
        self.assertIn("2 tests failed out of 3", self.fails("ctest --test-dir build").stdout)

        report = self.report_of("test", "--test-dir build --build-name tpetra")
        self.assertEqual([(mode["mode"], mode["passed"], mode["failed"]) for mode in report["modes"]],
                         [("host", 3, 0), ("native", 3, 0)])
        self.assertEqual(self.launches()[3:], ["2", "2", "1 -disable_gpu_hooks",
                                               "2 -gpu", "2 -gpu", "1 -disable_gpu_hooks"])
        # The application's own switch decides what reaches MPI.
        [halo] = [test["results"] for test in report["tests"] if test["name"] == "halo"]
        self.assertEqual([halo[mode].get("native_calls", 0) for mode in ("host", "native")], [0, 4])

        for mode in "host", "native":
            site = xml.parse(self.here / "mpimedic-test" / mode / "Test.xml").getroot()
            self.assertEqual(site.get("BuildName"), f"tpetra-{mode}")
        [speed] = report["speed"]
        self.assertEqual((speed["modes"], speed["tests"]), (["host", "native"], 3))
        self.assertGreater(min(speed["seconds"]), 0)

        self.first_finding(report, "gpu-buffer-in-host-mode", "certain")
        leaks = {(leak["call"], leak["memory"], *leak["tests"])
                 for leak in report["gpu_buffers_in_host_mode"]}
        self.assertEqual(leaks, {("MPI_Irecv", "managed", "managed"), ("MPI_Isend", "managed", "managed")})


if __name__ == "__main__":
    unittest.main()
