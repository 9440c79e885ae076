"""Oceananigans: Julia loaded its bundled MPICH, which has no GPU support, and a halo exchange crashed.

The MPI on PATH was another, and the GPU tests had been passing on the CPU.
"""
import os
import shutil
import unittest

from incident import JOB, MPI, Incident
from scratch import BUILD, SOURCE


class Oceananigans(Incident):
    """The solver stands in for Julia, under that name."""

    program = "julia halo device 100"
    output = "done on 2 ranks"

    def setUp(self) -> None:
        super().setUp()
        self.install_julia()
        (self.here / "bin/mpiexec").symlink_to(str(shutil.which("mpiexec.openmpi")))

    def install_julia(self) -> None:
        shutil.copy(BUILD / "mpi" / MPI / "solver", self.here / "bin/julia")

    def test_run_makes_the_halo_exchange_work(self) -> None:
        self.use_gpu()
        self.assertRegex(self.dies(self.program), "Segmentation fault")
        report = self.works(f"--require-gpu -- {JOB} {self.program}", self.output)
        self.assertGreaterEqual(report["gpu"]["staged_calls"], 4)

    def test_check_names_the_library_and_how_to_choose_another(self) -> None:
        report = self.report_of("check", f"-- {JOB} {self.program}", CUDA_VISIBLE_DEVICES="")
        self.assertIn("libmpich.so", report["mpi"]["library"])
        self.assertIn("libmpi.so.40", report["mpi_on_path"]["library"])
        [note] = [note for note in report["notes"] if "on PATH" in note]
        self.assertIn("is not the one that the program loads", note)
        self.assertIn("MPIPreferences.use_system_binary()", note)


class Surroundings(Incident):
    def test_the_other_mpis_launcher_is_named(self) -> None:
        job = "mpiexec.openmpi -n 2 solver halo host 100"
        self.assertEqual(self.succeeds(job).stdout.count("done on 1 ranks"), 2)
        self.assertIn("libmpich.so", self.diagnosed(job, "launcher-mismatch", "certain")["summary"])

    def test_gpu_tests_that_pass_on_the_cpu_are_caught(self) -> None:
        fallback = f"{JOB} solver halo host 100"
        self.use_gpu()
        self.write_suite({"fallback": fallback, "real": f"{JOB} solver halo managed 100"}, "fallback real")
        self.succeeds("ctest --test-dir build")

        done, report = self.run_job(f"--require-gpu -- {fallback}")
        self.assertEqual(done.returncode, 1)
        self.first_finding(report, "gpu-not-used", "certain")

        report = self.report_of("test", "--test-dir build --modes staged")
        self.first_finding(report, "gpu-not-used", "certain")
        self.assertEqual({test["name"]: test["results"]["staged"]["status"] for test in report["tests"]},
                         {"fallback": "failed", "real": "passed"})


class InJulia(Oceananigans):
    """$JULIA is the real one. Its program loads the MPI late, as MPI.jl does."""

    program = f"julia --startup-file=no --threads=2 -O0 '{SOURCE}/tests/programs/julia/exchange.jl'"
    output = "PASSED"

    def install_julia(self) -> None:
        (self.here / "bin/julia").symlink_to(os.environ["JULIA"])
        self.env["UCX_ERROR_SIGNALS"] = "SIGILL,SIGBUS,SIGFPE"

    def test_check_names_the_library_and_how_to_choose_another(self) -> None:
        self.use_gpu()
        super().test_check_names_the_library_and_how_to_choose_another()


if __name__ == "__main__":
    unittest.main()
