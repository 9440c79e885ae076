"""The cases and methods of the GPU benchmark, what a run found, and how it compares with the targets."""

from dataclasses import dataclass, field
from typing import Literal

KIB, MIB = 1 << 10, 1 << 20

METHODS = {
    "staged": "Guard, staged",
    "direct": "Guard, direct",
    "ucx": "Open MPI + UCX",
    "hand": "By hand",
    "through-host": "Bare, through host",
    "on-device": "Bare, on device",
}
GUARDED = ("staged", "direct")

SWEEP = [f"one-way:{size}" for size in
         (8, 64, 512, 4 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB, 64 * MIB)]
CASES = [*SWEEP, f"allreduce:{16 * MIB}", "face:192", "halo:64", "heat:512"]

# The most that the guard's time may be, over Open MPI + UCX's and over that of staging by hand.
TARGETS_OVER_UCX = {"one-way:8": 1.0, f"one-way:{64 * KIB}": 0.25, f"one-way:{MIB}": 0.6,
                    f"one-way:{64 * MIB}": 1.1, f"allreduce:{16 * MIB}": 0.2, "face:192": 0.0001}
TARGET_OVER_HAND = 1.1

Status = Literal["ok", "wrong data", "failed", "over the time limit", "unavailable"]


@dataclass
class Cell:
    status: Status
    microseconds: float | None = None  # only where the data were right
    steps: int = 0
    counts: dict[str, float] = field(default_factory=dict)  # per message, from the simulator
    reason: str = ""


@dataclass
class Results:
    command: str
    mpi: str
    simulated: bool
    cases: list[str]
    hardware: str = "an unknown GPU"
    cells: dict[str, dict[str, Cell]] = field(default_factory=dict)  # by method, then by case

    def time(self, method: str, case: str) -> float | None:
        return self.cells[method][case].microseconds if method in self.cells else None


@dataclass
class Comparison:
    case: str
    method: str
    over: str
    at_most: float
    ratio: float | None
    verdict: Literal["met", "missed", "not measured"]


def compare(results: Results) -> list[Comparison]:
    """A guard that gave no right answer has missed. The simulator's times decide nothing."""
    targets = [(case, "ucx", most) for case, most in TARGETS_OVER_UCX.items() if case in results.cases]
    targets += [(case, "hand", TARGET_OVER_HAND) for case in results.cases]
    comparisons = []
    for case, over, most in targets:
        for method in (method for method in GUARDED if method in results.cells):
            ours, theirs = results.time(method, case), results.time(over, case)
            found = Comparison(case, method, over, most, None, "not measured")
            if not results.simulated and ours is None:
                found.verdict = "missed"
            elif not results.simulated and ours and theirs:
                found.ratio = ours / theirs
                found.verdict = "met" if found.ratio <= most else "missed"
            comparisons.append(found)
    return comparisons


def size_of(case: str) -> int:
    return int(case.partition(":")[2])


def in_bytes(size: float) -> str:
    unit, name = (MIB, "MiB") if size >= MIB else (KIB, "KiB") if size >= KIB else (1, "B")
    return f"{size / unit:.4g} {name}"


def title_of(case: str) -> str:
    size = size_of(case)
    return {
        "one-way": f"one way, {in_bytes(size)}",
        "allreduce": f"allreduce, {in_bytes(size)}",
        "face": f"strided face of {size}³",
        "halo": f"26 halo messages, {size}³",
        "heat": f"solver step, {size}²",
    }[case.partition(":")[0]]
