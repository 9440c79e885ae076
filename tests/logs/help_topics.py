"""Fails on a topic in the installed help files of Open MPI, PRRTE and PMIx that nothing accounts for.

A topic is accounted for if `mpimedic explain` gives a cause to a job that printed it and failed, or if
help_topics.toml says why it needs none. No harmless one may be blamed with confidence.
"""
import argparse
import json
import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

HERE = Path(__file__).resolve().parent
SKIPPED = 77
FAILURE = "srun: error: cn01: task 0: Exited with exit code 1\n"
LAUNCHERS = re.compile(r"help-(prte|prted|prterun|prun)")
CONVERSION = re.compile(r"%[\d.#-]*[lz]*([a-z])")


def help_files() -> list[Path]:
    mpis = HERE.parents[1] / "scripts" / "mpis"
    root = Path(subprocess.run([mpis, "root"], capture_output=True, text=True, check=True).stdout.strip())
    folders = [*root.glob("ompi*/share"), *Path("/usr/lib").glob("*/pmix*/share"),
               *(Path("/usr/share") / name for name in ("openmpi", "pmix", "prte"))]
    return sorted(file for folder in folders for file in folder.rglob("help-*.txt"))


def topics_in(file: Path) -> dict[str, str]:
    """Each topic as `FILE/TOPIC`, as a job would print it. The launchers' help on options is left out."""
    text = re.sub(r"(?m)^#.*\n", "", file.read_text(encoding="utf-8", errors="replace"))
    parts = re.split(r"(?m)^\[(.+)\]\s*$", text)[1:]
    return {f"{file.stem.removeprefix('help-')}/{topic}":
            CONVERSION.sub(lambda match: "word" if match[1] == "s" else "2", body).strip() + "\n"
            for topic, body in zip(parts[::2], parts[1::2])
            if not (LAUNCHERS.fullmatch(file.stem) and ":" not in topic and "%" not in body)}


def kind_of(name: str, table: dict[str, list[str]]) -> str | None:
    for kind, patterns in table.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            return kind
    return None


def causes_of(mpimedic: str, log: str) -> list[str]:
    done = subprocess.run([mpimedic, "explain", "--json"], input=log, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"exit status {done.returncode}: {done.stderr}")
    findings = json.loads(done.stdout)["findings"]
    return [f"{finding['cause']} ({finding['confidence']})" for finding in findings]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpimedic")
    parser.add_argument("--list", action="store_true", help="print each topic's causes")
    arguments = parser.parse_args()

    table = tomllib.loads((HERE / "help_topics.toml").read_text(encoding="utf-8"))
    topics = [(name, text, kind_of(name, table))
              for file in help_files() for name, text in topics_in(file).items()]
    if not topics:
        print("no help files are installed")
        return SKIPPED

    # Many topics recur in several files, wrapped or not.
    fatal = {" ".join(text.split()): (name, text) for name, text, kind in topics if kind is None}.values()
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        found = list(pool.map(lambda topic: causes_of(arguments.mpimedic, topic[1] + FAILURE), fatal))
    if arguments.list:
        print(*(f"{name}: {', '.join(causes)}" for (name, _), causes in zip(fatal, found)), sep="\n")
    failures = [f"{name} has no cause, and is not in help_topics.toml: {' '.join(text.split())[:100]}"
                for (name, text), causes in zip(fatal, found) if not causes]

    warnings = "".join(text for _, text, kind in topics if kind == "harmless")
    failures += [f"the harmless topics are taken for {cause}"
                 for cause in causes_of(arguments.mpimedic, warnings + FAILURE) if "(possible)" not in cause]
    totals = f"{len(topics)} topics, {len(fatal)} texts that need a cause, {len(failures)} failures"
    print(*failures, totals, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
