"""Debian's real Tpetra, on its Open MPI, reads the switch of each mode."""
import os
import shutil
import subprocess
import unittest

from support import SuiteCase, environment


class Tpetra(SuiteCase):
    def test_reads_the_switch_under_its_old_name(self) -> None:
        self.build_project("tpetra", "-DMPI_CXX_COMPILER=mpicxx.openmpi",
                           f"-DMPIEXEC_EXECUTABLE={shutil.which(os.environ['MPIEXEC'])}")
        unaided = subprocess.check_output([self.build / "reads_switch"], text=True,
                                          env=environment(TPETRA_ASSUME_GPU_AWARE_MPI="1"))
        self.assertEqual(unaided, "aware=0 names=1\n")

        self.run_suite("--modes", "host,native,staged", status=0, TPETRA_ASSUME_CUDA_AWARE_MPI="1")
        for mode, aware in (("host", 0), ("native", 1), ("staged", 1)):
            line = f"aware={aware} names=1\n"
            self.assertEqual(self.outputs(mode), {"alone": line, "launched": 2 * line, "scripted": 2 * line})


if __name__ == "__main__":
    unittest.main()
