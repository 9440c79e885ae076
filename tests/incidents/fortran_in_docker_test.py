"""A Fortran code on Intel MPI in Docker: signal 11 on larger grids was a stack overflow.

A bus error in MPI_Init had another cause, a small /dev/shm.
"""
import sys
import unittest

from incident import JOB, MPI, Incident, place_of
from scratch import SOURCE

sys.path.append(str(SOURCE / "tests/logs"))
import casebook  # noqa: E402

SMALL_SHM = """unshare --mount sh -c 'mount -t tmpfs -o size=64K shm /dev/shm && exec "$@"' sh"""


class FortranInDocker(Incident):
    def test_run_names_the_stack_overflow_and_fix_cures_it(self) -> None:
        self.assertNotIn("pushed", self.fails(f"{JOB} plasma").stdout)
        finding = self.diagnosed(f"{JOB} plasma", "stack-overflow", "certain")
        self.assertIn(f"{place_of('push.f90', 'charge = 1')} (push_particles)", finding["summary"])
        self.assertIn("at least 32 MiB, and the limit is 8 MiB", finding["summary"])
        self.assert_fix(finding, "ulimit -s")
        self.assert_fix(finding, "-heap-arrays")
        self.works(f"--fix -- {JOB} plasma", "pushed 4194304 particles")

    def test_the_small_dev_shm_is_told_apart(self) -> None:
        if self.shell(f"{SMALL_SHM} true").returncode != 0:
            self.skipTest("this user can have no mount namespace")
        job = f"{JOB} solver halo host 100"
        self.fails(f"{SMALL_SHM} {job}")
        finding = self.diagnosed(job, "shm-too-small", "certain", "likely", under=SMALL_SHM)
        self.assertIn("/dev/shm is full, at a size of 64 KiB", finding["summary"])
        self.works(f"--fix -- {job}", "done on 2 ranks", under=SMALL_SHM)

    def test_the_log_alone_allows_only_a_guess(self) -> None:
        """These logs are the launcher's banner, which it now and then loses. So they are recorded ones."""
        logs = {case.name: case.log for case in casebook.read(SOURCE / f"tests/logs/recorded/{MPI}.txt")}
        for name, cause in ("deep stack in Fortran", "stack-overflow"), ("small /dev/shm", "shm-too-small"):
            self.assertIn("BAD TERMINATION", logs[name])
            self.write("job.log", logs[name])
            report = self.report_of("explain", "job.log")
            self.assertIn("mpimedic", self.first_finding(report, cause)["confirm"])
            self.assertEqual({finding["confidence"] for finding in report["findings"]}, {"possible"})


if __name__ == "__main__":
    unittest.main()
