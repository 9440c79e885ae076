"""WarpX: writing from GPU buffers failed with one I/O component, and creating the file with the other.

Each shared-file-pointer component was then tried by hand.
"""
import array
import os
import unittest

from incident import JOB, MPI, Incident
from report_schema import Report

COUNT = 100000
WRITER = f"{JOB} solver write device {COUNT}"


def results(trial: Report, memory: str) -> set[str]:
    return {cell["result"] for cell in trial["cells"] if cell["memory"] == memory}


class Writes(Incident):
    def is_checkpoint_right(self) -> bool:
        path = self.here / "checkpoint"
        written = path.read_bytes()
        path.unlink()
        return written == array.array("i", range(1, 2 * COUNT + 1)).tobytes()

    def test_run_makes_writes_from_gpu_memory_right(self) -> None:
        self.use_gpu()
        for component in ("ompio", "^ompio") if MPI == "ompi4" else ("",):
            alone = self.shell(WRITER, OMPI_MCA_io=component)
            self.assertFalse(self.is_checkpoint_right())
            # OMPIO reports success as it loses the data.
            self.assertEqual(alone.returncode == 0, component == "ompio")
            self.works(WRITER, "done on 2 ranks", OMPI_MCA_io=component)
            self.assertTrue(self.is_checkpoint_right())


class Search(Incident):
    def setUp(self) -> None:
        super().setUp()
        self.env["CUDA_VISIBLE_DEVICES"] = ""  # hides a real GPU
        (self.here / "a file system").mkdir()

    def check_io(self, **variables: str) -> Report:
        report = self.report_of("check", f"--io 'a file system' -- {WRITER}", **variables)
        self.assertEqual(os.listdir(self.here / "a file system"), [])
        self.assertGreater(len(report["io"]["trials"]), 3)
        return report


class HostBuffers(Search):
    def test_check_times_each_setting_that_works(self) -> None:
        report = self.check_io()
        self.assertEqual(report["findings"], [])
        as_it_is = report["io"]["trials"][0]
        self.assertEqual((as_it_is["settings"], as_it_is["works"]), ([], True))
        self.assertTrue(all(cell["seconds"] > 0 for cell in as_it_is["cells"] if cell["memory"] == "host"))


class GpuBuffers(Search):
    def test_check_finds_that_no_setting_but_the_guard_helps(self) -> None:
        del self.env["CUDA_VISIBLE_DEVICES"]
        self.use_gpu()
        report = self.check_io()
        trials = report["io"]["trials"]
        self.assertEqual((trials[0]["settings"], results(trials[0], "host")), ([], {"ok"}))
        for trial in trials:
            self.assertEqual(results(trial, "device") & {"ok", "not-tested"}, set())
        staged = {cell["staged_result"] for cell in report["cells"]
                  if (cell["operation"], cell["memory"]) == ("file-write", "device")}
        self.assertEqual(staged, {"ok"})
        self.assert_fix(self.first_finding(report, "gpu-buffer-host-mpi"), "mpimedic run", verified=True)


class Components(Search):
    def test_check_tries_them_all_and_gives_one_that_works(self) -> None:
        broken = {"OMPI_MCA_io": "ompio", "OMPI_MCA_sharedfp": "^sm,lockedfile,individual"}
        report = self.check_io(**broken)
        trials = report["io"]["trials"]
        tried = " ".join(setting for trial in trials for setting in trial["settings"])
        for setting in "sharedfp=sm", "=lockedfile", "=individual", "^ompio", "TMPDIR=", "lock_algorithm":
            self.assertIn(setting, tried)
        self.assertFalse(trials[0]["works"])
        self.assertTrue(any(trial["works"] for trial in trials))
        self.assert_fix(report["findings"][0], "OMPI_MCA_", verified=True)
        [line] = report["env"]
        self.succeeds(f"{line}\nmpimedic check --io . -- {WRITER}", **broken)


class FullDisk(Search):
    def test_check_says_when_nothing_works(self) -> None:
        full = """unshare --mount sh -c 'mount -t tmpfs -o size=16K small scratch && exec "$@"' sh"""
        if self.shell(f"mkdir scratch; {full} true").returncode != 0:
            self.skipTest("this user can have no mount namespace")
        done = self.shell(f"{full} mpimedic check --io scratch -- {WRITER}")
        self.assertEqual(done.returncode, 1)
        self.assertIn("None of these works on this file system.", done.stdout)
        self.assertIn("\ndisk-full (", done.stdout)


if __name__ == "__main__":
    unittest.main()
