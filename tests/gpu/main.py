"""Runs all that needs a real GPU, for each vendor whose GPUs this machine has: the conformance of the runtime
and of the back end, the MPI suites, the differential test and `mpimedic check`; on NVIDIA's also the habits
and the benchmark. Exits with 1 if a step fails, outlasts its limit or gets no time, and with 2 if there is no
GPU or nothing could be run."""

import argparse
import fnmatch
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from limited import run_limited
from pack import PLAN, pack, unpacked_env, unpacked_plans
from steps import ROOT, Plan, Step, parts_of, plan_for, registered_tests
from vendors import VENDORS

IS_PACKED = (ROOT / PLAN).exists()
SIMULATED = "SIMULATED driver: this says nothing about a GPU"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/test-gpu", description=__doc__)
    parser.add_argument("--simulated", action="store_true", help="run the same steps on the simulator")
    parser.add_argument("--vendor", nargs="+", choices=VENDORS, default=[],
                        help="only these (default: all that have a GPU here, and else nvidia)")
    parser.add_argument("--pack", type=Path, metavar="FILE",
                        help="run nothing; write a .tar.xz whose own scripts/test-gpu needs no installation")
    parser.add_argument("--list", action="store_true", help="run nothing; print the steps and their limits")
    parser.add_argument("--steps", nargs="+", default=["*"], metavar="PATTERN",
                        help="only these, such as conformance or '*.check'")
    parser.add_argument("--limit", type=float, default=465, metavar="SECONDS",
                        help="for all steps of a vendor together (default: 465)")
    parser.add_argument("--patience", type=float, default=1, metavar="FACTOR",
                        help="multiplies the limit of each step")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the logs (default: build/test-gpu)")
    parser.add_argument("--build", type=Path, metavar="DIR", help="a configured test build to use")
    arguments = parser.parse_args()
    if IS_PACKED and (arguments.pack or arguments.build):
        parser.error("this is a packed copy, so --pack and --build do not apply")
    if not (arguments.limit > 0 and arguments.patience > 0):
        parser.error("--limit and --patience must be positive")
    return arguments


def commit_of_tree() -> str:
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--exclude=*", "--dirty= with changes"]
    try:
        return subprocess.check_output(describe, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def chosen(plans: dict[str, Plan], patterns: list[str]) -> dict[str, Plan]:
    def matches(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)

    for pattern in patterns:
        if not any(fnmatch.fnmatch(step.name, pattern) for plan in plans.values() for step in plan.steps):
            raise LookupError(f"no step for {' or '.join(plans)} matches '{pattern}'; --list shows them")
    return {vendor: Plan([step for step in plan.steps if matches(step.name)],
                         list(filter(matches, plan.left_out)))
            for vendor, plan in plans.items()}


def left_out_lines(plan: Plan) -> list[str]:
    return [f"Left out, since they are for CUDA alone: {', '.join(plan.left_out)}"] if plan.left_out else []


def environment(build: Path, vendor: str, simulated: bool) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items()
           if not re.match("PYTHONPATH$|MPIMEDIC_(?!TEST_)", name)}
    env |= unpacked_env() if IS_PACKED else {}
    env |= {"MPIMEDIC_TEST_GPU": "simulated" if simulated else "real", "MPIMEDIC_TEST_VENDOR": vendor,
            "MPIMEDIC_PROFILES": str(build / "no-profiles")}
    libraries = env.get("LD_LIBRARY_PATH", "")
    folders = (str(build / "sim"), libraries) if simulated else (libraries, VENDORS[vendor].folder)
    return env | {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def run_step(step: Step, limit: float, build: Path, out: Path, vendor: str, simulated: bool) -> str:
    def placed(text: str) -> str:
        return text.replace("@ROOT@", str(ROOT)).replace("@BUILD@", str(build)).replace("@OUT@", str(out))

    own = step.env | ({} if simulated else step.real_env)
    env = environment(build, vendor, simulated) | {name: placed(value) for name, value in own.items()}
    log = out / f"{step.name}.log"
    with tempfile.TemporaryDirectory() as folder:
        status = run_limited(list(map(placed, step.command)), limit, log, env, folder)
    if status == 0:
        return "passed"
    print(f"-- the end of {log}", *log.read_text(errors="replace").splitlines()[-25:], sep="\n")
    return f"FAILED: stopped after {limit:.0f} s" if status is None else f"FAILED: exit status {status}"


def run_plan(vendor: str, plan: Plan, heading: str, build: Path, out: Path,
             arguments: argparse.Namespace) -> bool:
    steps = plan.steps
    out.mkdir(parents=True, exist_ok=True)
    print(heading, flush=True)
    start, rows, passed = time.monotonic(), [], 0
    for step in steps:
        began = time.monotonic()
        limit = min(step.limit * arguments.patience, start + arguments.limit - began)
        verdict = "NOT RUN: no time was left"
        if limit > 0:
            print(f"== {step.name}", flush=True)
            verdict = run_step(step, limit, build, out, vendor, arguments.simulated)
        passed += verdict == "passed"
        rows.append(f"{step.name:<42}{time.monotonic() - began:6.1f} s  {verdict}")
    total = f"{passed} of {len(steps)} steps passed in {time.monotonic() - start:.0f} s"
    if arguments.simulated:
        total += ", on the SIMULATED driver"
    summary = "\n".join([heading, *rows, *left_out_lines(plan), total])
    (out / "summary.txt").write_text(summary + "\n")
    print(f"\n{summary}\nThe logs and results are in {out}")
    return passed == len(steps)


def gpus_by_vendor(arguments: argparse.Namespace) -> dict[str, str]:
    """The vendors to serve, and their real GPUs where those matter."""
    if arguments.pack:
        return dict.fromkeys(arguments.vendor or VENDORS, "")
    if arguments.simulated or (arguments.list and arguments.vendor):
        return dict.fromkeys(arguments.vendor or ["nvidia"], "")
    found = {name: gpus for name in arguments.vendor or VENDORS if (gpus := VENDORS[name].real_gpus())}
    if missing := [name for name in arguments.vendor if name not in found]:
        raise LookupError(f"no real GPU of {missing[0]} was found, so nothing was run")
    if not found and not arguments.list:
        raise LookupError("no real GPU was found, so nothing was run; --simulated uses the simulator")
    return found or {"nvidia": ""}


def plans_for(vendors: list[str], build: Path) -> tuple[str, dict[str, Plan]]:
    if not IS_PACKED:
        tests = registered_tests(build)
        return commit_of_tree(), {vendor: plan_for(vendor, tests) for vendor in vendors}
    commit, plans = unpacked_plans()
    if missing := [vendor for vendor in vendors if vendor not in plans]:
        raise LookupError(f"this copy was packed without {missing[0]}")
    return commit, {vendor: plans[vendor] for vendor in vendors}


def main() -> int:
    arguments = parse_arguments()
    build = (arguments.build or ROOT / "build").resolve()
    gpus = gpus_by_vendor(arguments)
    if not IS_PACKED and not arguments.build:
        subprocess.run(["cmake", "--preset", "test", "--log-level=WARNING"], cwd=ROOT, check=True,
                       stdout=subprocess.DEVNULL)
    commit, plans = plans_for(list(gpus), build)
    plans = chosen(plans, arguments.steps)
    if arguments.list:
        for vendor, plan in plans.items():
            print(f"For {vendor}:", *(f"{step.name:<42}{step.limit:4} s" for step in plan.steps),
                  *left_out_lines(plan), sep="\n")
        return 0
    if not IS_PACKED:
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        subprocess.run(["cmake", "--build", build, "--parallel", jobs, "--target", *parts_of(plans).values()],
                       check=True, stdout=sys.stderr)
    if arguments.pack:
        pack(arguments.pack, build, commit, plans)
        return 0
    out = (arguments.out or build / "test-gpu").resolve()
    passed = True
    for vendor, plan in plans.items():
        found = (f"{VENDORS[vendor].simulated_gpus(build)}\n{SIMULATED}" if arguments.simulated
                 else gpus[vendor])
        passed &= run_plan(vendor, plan, f"Commit: {commit}\nGPU: {found}", build,
                           out / vendor if len(plans) > 1 else out, arguments)
    return 0 if passed else 1


if __name__ == "__main__":
    # An exception ends the running step's processes on its way out.
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except (OSError, LookupError, subprocess.CalledProcessError) as error:
        print(f"test-gpu: {error}", file=sys.stderr)
        sys.exit(2)
