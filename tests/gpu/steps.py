"""The steps of scripts/test-gpu, and what they need from the build."""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from jobs import UCX_MPI, UCX_SETTINGS

ROOT = Path(__file__).resolve().parents[2]
PLAIN_MPI = "mpich5"
MPIS = (PLAIN_MPI, UCX_MPI)

LAUNCH = "@ROOT@/tests/mpi/support/launch"
LONG_SUITES = ("behaviour", "rma_io")
ONLY_FOR_CUDA = (f"{PLAIN_MPI}.habits", "benchmark", f"{UCX_MPI}.check")


@dataclass
class Step:
    """In the command and the variables, @ROOT@, @BUILD@ and @OUT@ stand for those folders."""

    name: str
    limit: int  # seconds
    command: list[str]
    programs: list[str]  # below the build folder
    env: dict[str, str] = field(default_factory=dict)
    real_env: dict[str, str] = field(default_factory=dict)  # what the simulator cannot serve


@dataclass
class Plan:
    """For one vendor's GPUs."""

    steps: list[Step]
    left_out: list[str]


def on(mpi: str, *command: str) -> list[str]:
    return ["@ROOT@/scripts/mpis", "with", mpi, *command]


def registered_tests(build: Path) -> dict[str, list[str]]:
    # Even a listing replaces the log of the folder that ctest is given.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "CTestTestfile.cmake").write_text(f"subdirs([==[{build}]==])\n")
        listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=folder)
    return {test["name"]: [word.replace(str(build), "@BUILD@").replace(str(ROOT), "@ROOT@")
                           for word in test.get("command", [])] for test in json.loads(listing)["tests"]}


def suites(tests: dict[str, list[str]], mpi: str, setup: str) -> Iterator[Step]:
    """CTest's own jobs, each on its fewest ranks, so that a new suite needs no line here."""
    seen = set()
    for test, command in sorted(tests.items()):
        match = re.fullmatch(rf"{mpi}\.(\w+)\.guarded\.\d", test)
        if not match or match[1] in seen or LAUNCH not in command or "MPIMEDIC_TEST_GUARD" in str(command):
            continue
        suite = match[1]
        seen.add(suite)
        # A suite that CTest runs under the default settings alone holds for no others.
        if setup != "guarded" and not any(other.startswith(f"{mpi}.{suite}.guarded-") for other in tests):
            continue
        at = command.index(LAUNCH) + 2
        yield Step(f"{mpi}.{suite}.{setup}", 60 if suite in (*LONG_SUITES, "team") else 20,
                   [*command[:at], setup, *command[at + 1:]], [f"mpi/{mpi}/{command[at + 2]}"])
    if missing := set(LONG_SUITES) - seen:
        raise LookupError(f"the build has no {min(missing)} suite for {mpi}; `scripts/mpis install` adds it")


def habits(mpi: str) -> Step:
    return Step(f"{mpi}.habits", 60, on(mpi, "@ROOT@/tests/programs/habits/test-habits"),
                [f"mpi/{mpi}/habits"], {"BUILD": "@BUILD@"})


def differential(mpi: str, *setups: str) -> Step:
    return Step(f"{mpi}.differential", 60,
                on(mpi, "@ROOT@/tests/mpi/differential/compare", "@BUILD@", "2", *setups),
                [f"mpi/{mpi}/differential"])


def check(mpi: str, vendor: str, limit: int, real_env: dict[str, str]) -> Step:
    return Step(f"{mpi}.check", limit,
                on(mpi, "python3", "-B", "@ROOT@/tests/gpu/judge_check.py", "@BUILD@", f"@OUT@/{mpi}.check"),
                [], {"MPIMEDIC_GPU_VENDOR": vendor}, real_env)


def benchmark() -> Step:
    # The peers give no answer in some cases, and each of those costs the limit of a case.
    return Step("benchmark", 165,
                ["python3", "-B", "@ROOT@/bench/gpu/main.py", "--build", "@BUILD@",
                 "--out", "@OUT@/benchmark", "--seconds", "0.1", "--limit", "15"],
                [f"mpi/{UCX_MPI}/gpu_exchange"])


def conformance(name: str, limit: int, program: str, *options: str) -> Step:
    path = f"tests/conformance/{program}"
    return Step(name, limit, [f"@BUILD@/{path}", *options], [path])


def plan_for(vendor: str, tests: dict[str, list[str]]) -> Plan:
    """What tells most comes first, in case the time runs out. Two runs of a suite cover both routes and both
    MPIs. Open MPI's own GPU support is on only in the benchmark and in `check`, and is for CUDA alone."""
    runtimes = "Hsa*:Hip*:LevelZero*"
    steps = [
        conformance("conformance", 40, "driver_conformance") if vendor == "nvidia" else
        conformance("conformance", 40, "backend_conformance", f"--gtest_filter={runtimes}"),
        conformance("backend", 60, "backend_conformance", f"--gtest_filter=-{runtimes}"),
        habits(PLAIN_MPI),
        *suites(tests, PLAIN_MPI, "guarded"),
        differential(PLAIN_MPI, "guarded", "guarded-staged"),
        *suites(tests, UCX_MPI, "guarded-staged"),
        differential(UCX_MPI, "guarded-direct", "mixed"),
        benchmark(),
        check(PLAIN_MPI, vendor, 75, {}),
        check(UCX_MPI, vendor, 60, {**UCX_SETTINGS, "MPIMEDIC_TEST_CHECK_SECONDS": "30"}),
    ]
    left_out = [step.name for step in steps if vendor != "nvidia" and step.name in ONLY_FOR_CUDA]
    return Plan([step for step in steps if step.name not in left_out], left_out)


# What all steps may use, by its place below the build folder, and the target that makes it.
COMMON_PARTS = {
    "bin/mpimedic": "mpimedic",
    "lib/libmpimedic.so": "guard",
    "lib/libmpimedic-scout.so": "scout",
    "libexec/mpimedic-probe": "probe",
    "mpi/libhost_speed.so": "host_speed",
    "mpi/libyield_when_idle.so": "yield_when_idle",
    "sim/libcuda.so.1": "cuda_sim",
    "sim/libhsa-runtime64.so.1": "hsa_sim",
    "sim/libamdhip64.so.6": "hip_sim",
    "sim/libze_loader.so.1": "ze_sim",
}


def parts_of(plans: dict[str, Plan]) -> dict[str, str]:
    parts = dict(COMMON_PARTS)
    steps = [step for plan in plans.values() for step in plan.steps]
    for program in (Path(program) for step in steps for program in step.programs):
        parts[str(program)] = program.name + (f".{program.parent.name}" if program.parts[0] == "mpi" else "")
    return parts
