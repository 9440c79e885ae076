"""A job that runs while a test looks at it."""
import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from report_schema import Report, valid_report
from scratch import BUILD, ScratchTest

HERE = Path(__file__).resolve().parent
PROGRAMS = BUILD / "mpi" / os.environ["MPI_NAME"]
LAUNCH = '"$MPIEXEC" -n 2'
WATCHFUL = "--hang-after 2 --kill-on-hang"


def place(source: str, function: str, mark: str = "") -> tuple[str, str, int]:
    """Of the line that ends in a comment with this word."""
    lines = (HERE / source).read_text().splitlines()
    ends = tuple(f"  {comment} {mark or function}" for comment in ("//", "#", "!"))
    number, = [index + 1 for index, line in enumerate(lines) if line.endswith(ends)]
    return function, source, number


def stack_of(report: Report, rank: int) -> list[tuple[str, str, int]]:
    def holds_rank(ranges: str) -> bool:
        ends = [part.split("-") for part in ranges.split(",")]
        return any(int(pair[0]) <= rank <= int(pair[-1]) for pair in ends)

    frames, = [stack["frames"] for stack in report["stacks"] if holds_rank(stack["ranks"])]
    return [(frame["function"], Path(frame["file"]).name, frame["line"]) for frame in frames]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)


class LiveJobTest(ScratchTest):
    def pid_of(self, rank: int) -> int:
        path = self.here / f"pid.{rank}"
        return int(path.read_text() or 0) if path.exists() else 0

    def clear(self) -> None:
        for pattern in "pid.*", "go", "pipe", "report.json":
            for old in self.here.glob(pattern):
                old.unlink()

    @contextlib.contextmanager
    def job(self, script: str, ranks: int = 2) -> Iterator[subprocess.Popen[bytes]]:
        """Once each of `ranks` has written its pid. The job's output is in the file log."""
        self.clear()
        with (self.here / "log").open("w") as log, subprocess.Popen(
                ["bash", "-c", script], cwd=self.here, env=self.env, stdin=subprocess.PIPE, stdout=log,
                stderr=log, start_new_session=True) as process:
            handles = []
            try:
                wait_until(lambda: all(map(self.pid_of, range(ranks))) or process.poll() is not None,
                           "the ranks")
                self.assertIsNone(process.poll())
                handles = [os.pidfd_open(self.pid_of(rank)) for rank in range(ranks)]
                yield process
            finally:
                for handle in handles:
                    with contextlib.suppress(ProcessLookupError):
                        signal.pidfd_send_signal(handle, signal.SIGKILL)
                    os.close(handle)
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGTERM)
                process.wait(120)
                print(f"The job's log:\n{self.log()[-3000:]}")

    def log(self) -> str:
        return (self.here / "log").read_text(errors="replace")

    def release(self, job: subprocess.Popen[bytes], ranks: int = 2) -> None:
        (self.here / "go").touch()
        self.assertEqual(job.wait(120), 0)
        self.assertEqual(self.log().count("PASSED"), ranks)

    def inspect(self, pid: int, status: int, before: str = "") -> Report:
        done = self.shell(f"{before} mpimedic inspect --json --watch 2 {pid}")
        self.assertEqual(done.returncode, status)
        report = valid_report(done.stdout)
        self.assertEqual(bool(report["findings"]), status == 1)
        return report

    def report(self) -> Report:
        return valid_report((self.here / "report.json").read_text())

    def run_to_its_end(self, job: str) -> Report:
        self.clear()
        self.assertEqual(self.shell(f"mpimedic run {WATCHFUL} --report report.json -- {job}").returncode, 124)
        return self.report()

    def assert_suspect(self, report: Report, rank: int, state: str, at: tuple[str, str, int]) -> None:
        suspect, = report["suspects"]
        self.assertEqual((suspect["rank"], suspect["pid"]), (rank, self.pid_of(rank)))
        self.assertRegex(suspect["state"], state)
        self.assertEqual(report["stacks"][0]["ranks"], str(rank))
        self.assertIn(at, stack_of(report, rank)[:2])

    def assert_all_find(self, job: str, rank: int, state: str, at: tuple[str, str, int]) -> None:
        """`run`, and `inspect` with the guard and without it."""
        self.assert_suspect(self.run_to_its_end(job), rank, state, at)
        for before in "", "mpimedic run --":
            with self.job(f"{before} {job}; exit") as script:
                self.assert_suspect(self.inspect(script.pid, 1), rank, state, at)

    def assert_healthy(self, job: str) -> None:
        for before in "", "mpimedic run --":
            with self.job(f"{before} {job}") as launcher:
                self.assertEqual(self.inspect(launcher.pid, 0)["suspects"], [])
                self.release(launcher)
