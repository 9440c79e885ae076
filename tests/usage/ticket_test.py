"""The report is enough for a ticket, and a finding says only what applies here."""
import json
import os
import unittest

from report_schema import Report, valid_report
from scratch import BUILD, SOURCE, ScratchTest

PROGRAMS = BUILD / "mpi" / os.environ["MPI_NAME"]
LAUNCH = '"$MPIEXEC" -n 2'


class Ticket(ScratchTest):
    def setUp(self) -> None:
        super().setUp()
        self.env = {name: value for name,
                    value in self.env.items() if not name.startswith(("SLURM_", "PBS_"))}

    def report(self) -> Report:
        return valid_report((self.here / "r.json").read_text())

    def failure_of(self, script: str, options: str = "", **variables: str) -> str:
        self.script("job", script)
        return self.fails(f"mpimedic run {options} --report r.json -- ./job", **variables).stderr

    def test_it_holds_the_set_up_and_no_other_variable(self) -> None:
        job = f"{LAUNCH} env MPIR_CVAR_CH4_NUM_VCIS=1 {PROGRAMS}/busy even 0 /home/ada/input"
        self.succeeds(f"mpimedic run --report r.json -- {job}", LOADEDMODULES="gcc/12:mpich/4",
                      UCX_LOG_LEVEL="error",
                      PASSWORD="hunter2", FI_CXI_AUTH_KEY="hunter2")
        job_facts = self.report()["job"]
        self.assertEqual(job_facts["command"][:3], [os.environ["MPIEXEC"], "-n", "2"])
        self.assertEqual((job_facts["exit_status"], job_facts["ranks"], job_facts["nodes"]), (0, 2, 1))
        self.assertEqual((job_facts["modules"], job_facts["limits"]["ulimit -s"]),
                         (["gcc/12", "mpich/4"], "8 MiB"))
        self.assertIn("MPICH", job_facts["mpi"])
        self.assertIn(os.environ["MPIEXEC"], job_facts["launcher"])
        self.assertLessEqual({"MPIR_CVAR_CH4_NUM_VCIS": "1", "UCX_LOG_LEVEL": "error"}.items(),
                             job_facts["variables"].items())
        self.assertNotRegex(str(self.report()), "hunter2|'PATH'|'HOME'")

        text = self.succeeds("mpimedic explain r.json").stdout
        for part in ("no finding", job_facts["summary"][0], "gcc/12 mpich/4", "UCX_LOG_LEVEL=error",
                     "/home/ada/"):
            self.assertIn(part, text)
        self.assertIn("/home/USER/input", self.succeeds("mpimedic explain --markdown r.json").stdout)
        self.assertEqual(json.loads(self.succeeds("gzip <r.json | mpimedic explain --json").stdout),
                         self.report())

    def test_a_crash_is_printed_again_and_its_counts_are_unknown(self) -> None:
        text = self.fails(f"mpimedic run --report r.json -- {LAUNCH} {PROGRAMS}/crash store_nowhere").stderr
        self.assertNotRegex(text, "did not report|GPU")
        report = self.report()
        self.assertEqual((report["gpu"]["staged_calls"], report["gpu"]["incomplete"]), (None, True))
        self.assertEqual(report["time"]["mpi_s"], None)
        again = self.shell("mpimedic explain r.json")
        self.assertEqual(again.returncode, 1)
        for line in again.stdout.split("\n\n")[0].splitlines():
            self.assertIn(f"mpimedic: {line}\n", text)

    def test_reports_as_they_are_stored(self) -> None:
        stored = SOURCE / "tests/stored/report-1.json"
        clean = self.shell(f"mpimedic explain {stored}").stdout
        self.assertIn(json.loads(stored.read_text())["findings"][0]["summary"], clean)
        self.write("edited.json", "\ufeff" + stored.read_text().replace("\n", "\r\n"))
        self.assertEqual(self.shell("mpimedic explain edited.json").stdout, clean)
        for text, cause in ((stored.read_text()[:-40], "cut short"),
                            ('{"schema": 2, "findings": []}', "later"),
                            ('{"schema": 1, "findings": [7]}', "cannot be read")):
            self.write("bad.json", text)
            done = self.shell("mpimedic explain bad.json")
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(cause, done.stderr)

    def test_it_looks_at_the_disk_itself(self) -> None:
        text = self.failure_of("echo 'cannot write out.dat: No space left on device' >&2; exit 1")
        self.assertRegex(text, f"checked here: {self.here} has .* free of ")
        self.assertNotIn("df -h", text)

    def test_it_shows_the_fixes_for_this_scheduler_alone(self) -> None:
        script = "echo 'There are not enough slots available in the system' >&2; exit 1"
        self.assertNotRegex(self.failure_of(script), "Slurm|PBS|mpiprocs")
        text = self.failure_of(script, PBS_JOBID="7.server")
        self.assertRegex(text, "(?m)^mpimedic: +(fix: +)?add `mpiprocs=N`")
        self.assertNotIn("ntasks", text)

    def test_it_does_not_advise_itself(self) -> None:
        job = f"{LAUNCH} {PROGRAMS}/plasma"
        text = self.fails(f"mpimedic run -- {job}").stderr
        self.assertIn("add the option `--fix`, which raises", text)
        self.assertNotIn("mpimedic run", text)
        text = self.fails(f"ulimit -s 8192; mpimedic run --fix -- {job}").stderr
        self.assertNotIn("--fix", text.split("fix:", 1)[1])


if __name__ == "__main__":
    unittest.main()
