"""What the incidents share. Each runs on the real MPI of `scripts/mpis with`, and the simulated GPU."""
import os

from report_schema import Report, valid_report
from scratch import BUILD, SIMULATOR, SOURCE, Done, ScratchTest

MPI = os.environ["MPI_NAME"]
MPIEXEC = os.environ["MPIEXEC"]
JOB = f"{MPIEXEC} -n 2"
STAND_IN = str(BUILD / "tests/check/libmpi_stand_in.so")


def place_of(file: str, text: str) -> str:
    """FILE:LINE of the first line that holds the text."""
    lines = (SOURCE / "tests/incidents" / file).read_text().splitlines()
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"


class Incident(ScratchTest):
    def setUp(self) -> None:
        super().setUp()
        for program in ("solver", "plasma"):
            (self.here / "bin" / program).symlink_to(BUILD / "mpi" / MPI / program)
        self.script("bin/logged", 'exec "$@" 2>>"$HOME/job.log"')

    def use_gpu(self) -> None:
        self.env.update(SIMULATOR)

    def dies(self, program: str) -> str:
        """Returns what the ranks wrote to job.log. A launcher that ends a job may drop its last output."""
        log = self.write("job.log", "")
        self.fails(f"{JOB} logged {program}")
        return log.read_text()

    def run_job(self, words: str, under: str = "", **variables: str) -> tuple[Done, Report]:
        done = self.shell(f"{under} mpimedic run --report report.json {words}", **variables)
        return done, valid_report((self.here / "report.json").read_text())

    def diagnosed(self, words: str, cause: str, *confidences: str, under: str = "") -> Report:
        """The first finding of a job that fails under `run`."""
        done, report = self.run_job(words, under)
        self.assertNotEqual(done.returncode, 0)
        return self.first_finding(report, cause, *confidences)

    def works(self, words: str, output: str, under: str = "", **variables: str) -> Report:
        done, report = self.run_job(words, under, **variables)
        self.assertEqual((done.returncode, report["findings"]), (0, []))
        self.assertIn(output, done.stdout)
        return report

    def report_of(self, command: str, words: str, **variables: str) -> Report:
        """Of check, explain or test."""
        done = self.shell(f"mpimedic {command} --json {words}", **variables)
        report = valid_report(done.stdout)
        print(report["findings"], report.get("notes", ""))
        self.assertEqual(done.returncode, 1 if report["findings"] else 0)
        return report

    def first_finding(self, report: Report, cause: str, *confidences: str) -> Report:
        self.assertEqual([finding["cause"] for finding in report["findings"][:1]], [cause])
        if confidences:
            self.assertIn(report["findings"][0]["confidence"], confidences)
        return report["findings"][0]

    def assert_fix(self, finding: Report, text: str, verified: bool = False) -> None:
        fixes = [fix["text"] for fix in finding["fixes"] if fix["verified"] or not verified]
        self.assertTrue(any(text in fix for fix in fixes), finding["fixes"])
