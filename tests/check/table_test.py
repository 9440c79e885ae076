"""The table on each real MPI: healthy, and with a simulated GPU that it cannot read."""

import os
import pty
import signal
import subprocess
import time
import unittest
from pathlib import Path

from support import JOB, MPI, MPIEXEC, MPIMEDIC, WORKER, CheckTest, causes, results, verified_fixes

NAME = {"ompi4": "Open MPI 4", "ompi5": "Open MPI 5", "mpich4": "MPICH 4", "impi": "Intel MPI 20",
        "mvapich": "MVAPICH 4"}.get(MPI, "MPICH 5")


class Healthy(CheckTest):
    def test_gives_no_finding_and_lets_the_program_do_nothing(self) -> None:
        report = self.check()
        self.assertEqual(causes(report), [])
        self.assertEqual(results(report, memory="host"), {"ok"})
        for memory in ("device", "pool", "mapped", "managed"):
            self.assertEqual(results(report, memory=memory), {"not-tested"})
        self.assertEqual(self.stages(), [])
        self.assertEqual(report["launches"], 2)
        self.assertIn(report["mpi"]["library"], self.execute("ldd", WORKER).stdout)
        self.assertRegex(report["mpi"]["name"], f"^{NAME}")
        self.assertTrue(report["mpi"]["transports"])
        self.assertEqual(os.listdir(self.folder), [])


class OwnMpi(CheckTest):
    def test_without_a_program_the_launchers_own_is_checked(self) -> None:
        report = self.check(job=(MPIEXEC, "-n", "2"))
        self.assertEqual(causes(report), [])
        self.assertEqual(results(report, memory="host"), {"ok"})
        self.assertTrue(os.path.samefile(report["mpi"]["library"], report["launcher"]["library"]))
        linked = next(
            line.split()[2] for line in self.execute("ldd", WORKER).stdout.splitlines() if "libmpi" in line
        )
        self.assertTrue(os.path.samefile(report["mpi"]["library"], linked))
        self.assertRegex(report["mpi"]["name"], f"^{NAME}")


class NoGpuSupport(CheckTest):
    def test_every_device_cell_fails_and_the_guard_is_the_fix(self) -> None:
        self.use_simulator()
        self.assertNotEqual(self.execute(*JOB, "device", "isend").returncode, 0)
        report = self.check(MPIMEDIC_TIMEOUT="")  # some of these cells do hang
        for memory in ("device", "pool", "mapped"):
            self.assertEqual(results(report, memory=memory) & {"ok", "not-tested"}, set())
            self.assertEqual(
                results(report, memory=memory, staged_result="ok"), results(report, memory=memory)
            )
        self.assertEqual(results(report, memory="managed") | results(report, memory="host"), {"ok"})
        switched_off = MPI in ("ompi5", "impi")
        finding = self.finding(report, "gpu-support-disabled" if switched_off else "gpu-buffer-host-mpi")
        self.assertEqual(len(report["findings"]), 1)
        self.assertIn("mpimedic run", verified_fixes(finding)[0])
        if MPI == "impi":
            self.assertTrue(any(fix["text"].endswith("(did not help here)") for fix in finding["fixes"]))
        if MPI == "ompi4":
            self.assertEqual(results(report, memory="device", operation="file-write"), {"wrong-data"})
        self.assertEqual(self.execute(MPIMEDIC, "run", "--", *JOB, "device", "isend", "sum").returncode, 0)


class Faults(CheckTest):
    def test_each_way_of_failing_costs_no_other_cell(self) -> None:
        self.use_stand_in(wrong="Sendrecv", error="Bcast", hang="Send")
        self.only_managed()
        report = self.check("--timeout", "2")
        expected = {"sendrecv": "wrong-data", "bcast": "error", "send": "timeout"}
        for cell in report["cells"]:
            if cell["memory"] == "managed" and cell["operation"] in expected:
                self.assertEqual(cell["result"], expected[cell["operation"]], cell)
            elif cell["memory"] in ("host", "managed"):
                self.assertEqual(cell["result"], "ok", cell)


class Terminal(CheckTest):
    def on_terminal(self, **variables: str) -> str:
        reader, writer = pty.openpty()
        command = (MPIMEDIC, "check", "--", *JOB)
        with subprocess.Popen(
            command, env={**self.env, "TERM": "xterm", **variables}, stdout=writer, stderr=writer
        ):
            os.close(writer)
            text = b""
            try:
                while block := os.read(reader, 4096):
                    text += block
            except OSError:
                os.close(reader)
        return text.decode()

    def test_fits_80_columns_with_and_without_colour(self) -> None:
        self.use_stand_in(wrong="Sendrecv")
        self.only_managed()
        coloured = self.on_terminal(NO_COLOR="")
        self.assertIn("\x1b[1;31mWRONG\x1b[0m", coloured)
        self.assertRegex(coloured, r"running the cells: \d+ of 150")
        plain = self.on_terminal(NO_COLOR="1").rsplit("\x1b[K", 1)[1]
        self.assertNotIn("\x1b", plain)
        self.assertRegex(plain, r"(?s)\n  sendrecv +ok +ok .*managed.*\n  sendrecv +WRONG +WRONG +-\r")
        self.assertIn("time limit of a cell is 60 s", plain)
        for line in plain.splitlines():
            self.assertTrue(len(line) <= 80 or len(line.split()) == 1, line)


class Interrupt(CheckTest):
    def processes(self) -> list[str]:
        """The command lines of those that have this test's folder in their environment."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if str(self.log).encode() in (process / "environ").read_bytes():
                    found.append((process / "cmdline").read_text())
            except OSError:
                continue
        return found

    def test_leaves_no_process_and_no_file(self) -> None:
        hanging = self.folder / "hanging"
        self.use_stand_in(hang="Send", hanging=str(hanging))
        self.only_managed()
        places = [self.folder / name for name in ("tmp", "io", "shm")]
        for place in places:
            place.mkdir()
        self.env["TMPDIR"] = str(places[0])
        under = self.in_namespace(f"mount --bind {places[2]} /dev/shm")
        command = (*under, MPIMEDIC, "check", "--timeout", "100", "--io", str(places[1]), "--", *JOB)
        with subprocess.Popen(command, env=self.env, start_new_session=True) as check:
            while not hanging.exists():
                self.assertIsNone(check.poll())
                time.sleep(0.02)
            self.assertTrue(list(places[1].glob("*/data*")))
            self.assertTrue(any("mpimedic-probe" in line for line in self.processes()))
            os.killpg(check.pid, signal.SIGINT)
        self.assertEqual(check.returncode, -signal.SIGINT)
        self.assertEqual(self.processes(), [])
        self.assertEqual([file for place in places for file in place.iterdir()], [])


if __name__ == "__main__":
    unittest.main()
