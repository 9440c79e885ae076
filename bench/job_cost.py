"""job_cost.py BUILD: what the closing summary and --verify cost real jobs.

Run it by `scripts/mpis with ompi4`.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

SETUP = (Path(__file__).resolve().parents[1] / "tests/programs/third_party/argon.lammps").read_text()
ROUNDS = 9


def watchdog_share(job: subprocess.Popen[str]) -> float:
    """The processor time of a rank's sampling thread, over the time that passes meanwhile."""
    def of_watchdogs(process: int) -> list[int]:
        found = []
        for thread in Path(f"/proc/{process}/task").iterdir():
            if (thread / "comm").read_text() == "mpimedic\n" and thread.name != str(process):
                found.append(int((thread / "schedstat").read_text().split()[0]))
            for child in (thread / "children").read_text().split():
                found += of_watchdogs(int(child))
        return found

    time.sleep(0.8)
    start, before = time.perf_counter_ns(), of_watchdogs(job.pid)
    time.sleep(1)
    return (sum(of_watchdogs(job.pid)) - sum(before)) / len(before) / (time.perf_counter_ns() - start)


def loop_seconds(before: list[str], shares: list[float] | None = None) -> float:
    """LAMMPS's own time for its steps."""
    command = [*before, os.environ["MPIEXEC"], "-n", "2", "lmp", "-log", "none"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdin is not None and job.stdout is not None
        job.stdin.write(f"{SETUP}thermo 0\nrun 12000\nquit\n")
        job.stdin.close()
        if shares is not None:
            shares.append(watchdog_share(job))
        return float(re.findall(r"Loop time of ([\d.]+)", job.stdout.read())[-1])


def main(build: str) -> None:
    run = [f"{build}/bin/mpimedic", "run", "--quiet"]
    shares: list[float] = []
    rounds = [(loop_seconds([]), loop_seconds([*run, "--"], shares), loop_seconds([*run, "--verify", "--"]))
              for _ in range(ROUNDS)]
    print(f"LAMMPS alone: {statistics.median(alone for alone, _, _ in rounds):.2f} s")
    print(f"The sampling thread takes {100 * statistics.median(shares):.2f}% of a CPU")
    for name, column in ("run", 1), ("run --verify", 2):
        ratios = sorted(one[column] / one[0] for one in rounds)
        print(f"{name}: {statistics.median(ratios):.3f} times as long, "
              f"from {ratios[0]:.3f} to {ratios[-1]:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
