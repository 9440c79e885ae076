"""A log as people have it gives the verdict of the clean log.

wrapped_test.py MPIMEDIC EVERY_NTH CASEBOOK...
"""
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "logs"))
import casebook  # noqa: E402


def each_line(wrap: Callable[[int, str], str]) -> Callable[[str], str]:
    return lambda log: "".join(wrap(number, line) + "\n" for number, line in enumerate(log.splitlines(), 1))


def time_of(number: int) -> str:
    return f"2025-03-01T12:{number // 60 % 60:02}:{number % 60:02}.{number * 7919 % 10**6:06}Z"


def level_of(line: str) -> str:
    return "ERROR" if "error" in line.lower() else "INFO"


WRAPPERS = {
    "Docker": each_line(
        lambda n, line: json.dumps({"log": line + "\n", "stream": "stderr", "time": time_of(n)})),
    "a collector": each_line(lambda n, line: json.dumps({"@t": time_of(n), "message": line})),
    "one string": lambda log: json.dumps({"exit": 1, "output": log}, indent=2),
    "Kubernetes": each_line(lambda n, line: f"{time_of(n)} {'stderr' if n % 3 else 'stdout'} F {line}"),
    "kubectl": each_line(lambda n, line: f"[pod/solver-launcher-x7k2p/mpi] {line}"),
    "GitLab": each_line(lambda n, line: f"{time_of(n)} 01E \x1b[0K{line}"),
    "docker build": each_line(lambda n, line: f"#12 {0.3 * n:.3f} {line}"),
    "pytest": lambda log: ("    def test_job():\n>       run()\n"
                           + each_line(lambda n, line: f"E       {line}")(log)),
    "logging": each_line(
        lambda n, line: f"2025-03-01 12:00:{n % 60:02},123 - app.job - {level_of(line)} - {line}"),
    "basicConfig": each_line(lambda n, line: f"{level_of(line)}:root:{line}"),
    "grep": each_line(lambda n, line: f"runs/case_a/out.txt:{line}"),
    "grep -n": each_line(lambda n, line: f"out.txt:{n}:{line}"),
}


def verdict(mpimedic: str, log: str) -> list[tuple[str, str]]:
    done = subprocess.run([mpimedic, "explain", "--json"], input=log, capture_output=True, text=True)
    return [(one["cause"], one["confidence"]) for one in json.loads(done.stdout)["findings"][:1]]


def differences(mpimedic: str, logs: dict[str, str]) -> list[str]:
    found = []
    for name, log in logs.items():
        clean = verdict(mpimedic, log)
        found += [f"{name}, under {wrapper}: {wrapped}, and not {clean}" for wrapper, wrap in WRAPPERS.items()
                  if (wrapped := verdict(mpimedic, wrap(log))) != clean]
    return found


if __name__ == "__main__":
    program, step, *books = sys.argv[1:]
    cases = [case for book in books for case in casebook.read(Path(book))]
    # One or two lines cannot tell their prefix from their message.
    chosen = {case.name: case.log for case in cases[::int(step)] if len(case.log.split("\n")) > 3}
    faults = differences(program, chosen)
    print(*faults, f"{len(chosen)} logs in {len(WRAPPERS)} forms, {len(faults)} differences", sep="\n")
    sys.exit(bool(faults) or not chosen)
