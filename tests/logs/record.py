"""Provokes failures on one real MPI, without the guard, and writes their output as a casebook.

    scripts/mpis with MPI python3 tests/logs/record.py BUILD CASEBOOK [SCENARIO...]
"""
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import casebook
from provoke.scenarios import SCENARIOS, Scenario

SECONDS = 20
ATTEMPTS = 8
SOURCE = Path(__file__).resolve().parents[2]


def run(scenario: Scenario, build: Path, mpi: str, scratch: Path) -> str:
    for program in (build / "mpi" / mpi / "faults", *(build / "tests" / "logs" / "bin").iterdir()):
        (scratch / program.name).symlink_to(program)
    libraries = [str(build / "sim"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    command = ["bash", "-c", "ulimit -c 0 && " + scenario.script]
    if scenario.isolated:
        command = ["unshare", "--map-root-user", "--mount", *command]
    environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(libraries)}
    with tempfile.TemporaryFile() as output:
        job = subprocess.Popen(command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                               env=environment, start_new_session=True)
        try:
            job.wait(SECONDS)
        except subprocess.TimeoutExpired:
            # Some launchers wait for ever after their own error. On SIGTERM they still end their ranks.
            print(f"{scenario.name}: stopped after {SECONDS} s", file=sys.stderr)
            os.killpg(job.pid, signal.SIGTERM)
            try:
                job.wait(SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(job.pid, signal.SIGKILL)
        output.seek(0)
        return output.read().decode(errors="replace").replace("\0", "")


def without_local_names(log: str, build: Path, scratch: Path) -> str:
    mpi_root = subprocess.check_output([SOURCE / "scripts" / "mpis", "root"], text=True).strip()
    stand_ins = {scratch: "/scratch/job", build: "/home/user/build", SOURCE: "/home/user/source",
                 mpi_root: "/software"}
    for path, stand_in in stand_ins.items():
        log = log.replace(str(path), stand_in)
    return re.sub(rf"\b{re.escape(socket.gethostname())}\b", "node01", log)


def lost_its_message(log: str) -> bool:
    """Launchers that end a job sometimes drop what its ranks said."""
    only_labels = not re.sub(r"\[proxy:\S+\]", "", log).strip()
    return only_labels or bool(re.search(r"ORTE_ERROR_LOG: .*show_help\.c", log))


def provoke(scenario: Scenario, build: Path, mpi: str) -> str:
    for _ in range(ATTEMPTS):
        with tempfile.TemporaryDirectory() as folder:
            log = without_local_names(run(scenario, build, mpi, Path(folder)), build, Path(folder))
        if not lost_its_message(log):
            break
    return log


def main() -> None:
    build, target, chosen = Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:]
    mpi = os.environ["MPI_NAME"]
    cases = []
    for scenario in SCENARIOS:
        expected = scenario.unless.get(mpi, scenario.verdict)
        if mpi not in scenario.on or (chosen and scenario.name not in chosen):
            continue
        verdict, _, cause = expected.partition(" ")
        cases.append(casebook.Case(scenario.name, verdict, cause, provoke(scenario, build, mpi)))
    casebook.write(target, f"Real output of {mpi}, written by record.py. The GPU is simulated.", cases)


if __name__ == "__main__":
    main()
