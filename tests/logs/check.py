"""Runs `mpimedic explain` on every log in some casebooks, and compares the findings with its verdict."""
import argparse
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import casebook


def is_met(case: casebook.Case, findings: list[dict[str, str]]) -> bool:
    causes = [finding["cause"] for finding in findings]
    is_first = causes[:1] == [case.cause]
    is_confident = bool(findings) and findings[0]["confidence"] != "possible"
    return {
        "names": is_first and is_confident,
        "guesses": is_first and not is_confident,
        "finds": is_first,
        "lists": case.cause in causes[:3] and (is_first or not is_confident),
        "suspects": case.cause in causes[:3] and not is_confident,
        "unsure": not is_confident,
        "healthy": not findings,
        "cured": not findings and "done" in case.log.splitlines(),
    }[case.verdict]


def failure_of(mpimedic: str, case: casebook.Case) -> str | None:
    done = subprocess.run([mpimedic, "explain", "--json"], input=case.log, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        return f"exit status {done.returncode}: {done.stderr}"
    findings = json.loads(done.stdout)["findings"]
    if not is_met(case, findings):
        return "got " + str([f"{finding['cause']} ({finding['confidence']})" for finding in findings])
    if not all(finding["fixes"] and finding["evidence"] for finding in findings):
        return "a finding lacks a fix or evidence"
    return None


def causes_in(rules: Path) -> set[str]:
    # Only `check` and `run` find the causes of these two files, and no job's log shows them.
    files = [tomllib.loads(file.read_text(encoding="utf-8")) for file in rules.glob("*.toml")
             if file.name not in ("check.toml", "advice.toml")]
    return {cause["id"] for file in files for cause in file.get("cause", [])}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpimedic")
    parser.add_argument("--cover", type=Path, metavar="DIR", help="each cause in this folder needs a case")
    parser.add_argument("casebooks", type=Path, nargs="+")
    arguments = parser.parse_args()

    cases = [(path, case) for path in arguments.casebooks for case in casebook.read(path)]
    failures = [f"{path.name}: {case.name}: {case.verdict} {case.cause}, but {failure}"
                for path, case in cases if (failure := failure_of(arguments.mpimedic, case))]
    if arguments.cover:
        covered = {case.cause for _, case in cases}
        failures += [f"no case has {cause}" for cause in sorted(causes_in(arguments.cover) - covered)]
    print(*failures, f"{len(cases)} logs, {len(failures)} failures", sep="\n")
    return 1 if failures or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
