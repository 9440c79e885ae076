"""`run --verify` names each mistake and its line, and finds none in correct programs."""
import os
import unittest
from pathlib import Path

from report_schema import Report, valid_report
from scratch import BUILD, SIMULATOR, SOURCE, ScratchTest

PROGRAMS = BUILD / "mpi" / os.environ["MPI_NAME"]
LAUNCH = '"$MPIEXEC" -n 2'
LINES = Path(__file__).with_name("careless.c").read_text().splitlines()


class VerifyTest(ScratchTest):
    def findings_of(self, job: str, options: str = "--verify", **variables: str) -> list[Report]:
        self.succeeds(f"mpimedic run {options} --report r.json -- {job}", **SIMULATOR, **variables)
        return valid_report((self.here / "r.json").read_text())["findings"]


class Mistakes(VerifyTest):
    """GPU memory is simulated."""

    def expect(self, memory: str, way: str, cause: str, ranks: str, words: str, **variables: str) -> Report:
        finding, = self.findings_of(f"{LAUNCH} {PROGRAMS}/careless {memory} {way}", **variables)
        line, = [number for number, text in enumerate(LINES, 1) if text.endswith(f"  // {way}")]
        self.assertEqual((finding["cause"], finding["ranks"]), (cause, ranks))
        self.assertIn(f"careless.c:{line} ({way})", finding["summary"])
        self.assertRegex(finding["summary"], words)
        return finding

    def expect_none(self, memory: str, way: str, options: str = "--verify") -> None:
        self.assertEqual(self.findings_of(f"{LAUNCH} {PROGRAMS}/careless {memory} {way}", options), [])

    def test_buffers_in_use(self) -> None:
        for memory in "host", "device":
            self.expect(memory, "change_early", "buffer-in-use", "1", "was changed before MPI_Waitall")
            self.expect(memory, "change_started", "buffer-in-use", "0-1", "of MPI_Send_init .* was changed")
            self.expect(memory, "receive_twice", "buffer-in-use", "0-1",
                        "overlaps the buffer of an MPI_Irecv at")
            self.expect_none(memory, "use_rightly")
        for vendor in "amd", "intel":
            self.expect("device", "change_early", "buffer-in-use", "1", "changed",
                        MPIMEDIC_TEST_VENDOR=vendor)
        self.expect_none("host", "send_from_threads")
        self.expect_none("host", "change_early", options="")

    def test_unfinished_work_on_the_gpu(self) -> None:
        finding = self.expect("device", "reduce_early", "gpu-unsynchronised", "0-1",
                              "^sendbuf of MPI_Allreduce")
        self.assertIn("--wait-for-gpu", finding["fixes"][0]["text"])
        self.expect("device", "send_pinned_early", "gpu-unsynchronised", "0-1", "^sendbuf of MPI_Allreduce")
        self.expect_none("device", "write_beside")
        self.expect_none("device", "reduce_early", "--verify --wait-for-gpu")

    def test_collectives_that_do_not_match(self) -> None:
        for way, words in (("other_operation", "operation: rank 0 .* MPI_SUM.* rank 1 .* MPI_MAX"),
                           ("other_root", "root: rank 0 .* root 0 .* rank 1 .* root 1"),
                           ("other_type", "datatype: .* of MPI_INT .* of MPI_FLOAT"),
                           ("other_call", "call: rank 0 called MPI_Scan .* MPI_Exscan")):
            # An MPI may wait for ever after such a call, and the finding does not depend on the end.
            self.shell(f"mpimedic run --verify --hang-after 2 --kill-on-hang --report r.json -- "
                       f"{LAUNCH} {PROGRAMS}/careless host {way}")
            finding = valid_report((self.here / "r.json").read_text())["findings"][0]
            line, = [number for number, text in enumerate(LINES, 1) if text.endswith(f"  // {way}")]
            self.assertEqual((finding["cause"], finding["ranks"]), ("collective-mismatch", "0-1"))
            self.assertRegex(finding["summary"], words)
            self.assertIn(f"careless.c:{line} ({way})", finding["summary"])
        self.expect_none("host", "agree")


class OwnSuites(VerifyTest):
    """Those tests are left out that count the guard's copies, or that break MPI's rules on purpose."""

    def test_they_get_no_finding(self) -> None:
        left_out = ("FreshProcess.*:LowPinnedLimit.*:Threads*:Direct*:Team*:Warm.*:FaultSweep.*:Cost.*:"
                    "NativeMode.*:AtTheEnd.*:"
                    "ShortCollective.*:Truncation.*:ClaimedGpuSupport.*:LazyLock.*:HeldPut.*:NativeOrigin.*")
        for suite in "behaviour", "rma_io":
            with self.subTest(suite):
                done = self.shell(f"mpimedic run --verify --report r.json -- "
                                  f"{SOURCE}/tests/mpi/support/launch {BUILD} guarded 2 {suite} "
                                  f"--gtest_filter='-{left_out}'")
                self.assertGreater((done.stdout + done.stderr).count("\nok  "), 50)
                report = valid_report((self.here / "r.json").read_text())
                causes = {one["cause"] for one in report["findings"]}
                self.assertEqual(causes & {"buffer-in-use", "gpu-unsynchronised", "collective-mismatch"},
                                 set())


class Lammps(VerifyTest):
    def test_it_gets_no_finding(self) -> None:
        job = f'"$MPIEXEC" -n 3 lmp -log none -in {SOURCE}/tests/programs/third_party/argon.lammps'
        self.assertEqual(self.findings_of(job), [])


class IntelBenchmarks(VerifyTest):
    def test_they_get_no_finding(self) -> None:
        for program in "IMB-MPI1", "IMB-NBC", "IMB-RMA":
            with self.subTest(program):
                self.assertEqual(self.findings_of(f"{LAUNCH} {program} -msglog 0:14 -iter 10"), [])


if __name__ == "__main__":
    unittest.main()
